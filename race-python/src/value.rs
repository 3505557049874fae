//! The values of fields as Python's objects.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDateTime, PyDelta, PyDict, PyList, PyString, PyType, PyTzInfo};
use racelog::schema::{EnumValue, Value};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

pub fn object<'py>(py: Python<'py>, value: Value<'_>) -> Object<'py> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Signed(number) => number.into_bound_py_any(py),
        Value::Unsigned(number) | Value::Address(number) => number.into_bound_py_any(py),
        Value::I128(number) | Value::Enum(EnumValue { number, name: None }) => {
            number.into_bound_py_any(py)
        }
        Value::U128(number) => number.into_bound_py_any(py),
        Value::F32(number) => number.into_bound_py_any(py),
        Value::F64(number) => number.into_bound_py_any(py),
        Value::Char(character) => character.into_bound_py_any(py),
        Value::Text(bytes) => Ok(text(py, bytes).into_any()),
        Value::Enum(EnumValue { name: Some(name), .. }) => name.into_bound_py_any(py),
        Value::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Value::Duration(ticks) => ticks.nanoseconds().into_bound_py_any(py),
        Value::Time(ticks) => datetime(py, ticks.nanoseconds()),
        Value::Decimal { .. } => {
            DECIMAL.import(py, "decimal", "Decimal")?.call1((value.to_string(),))
        }
        Value::Array(array) => {
            let elements = array.iter().map(|it| object(py, it)).collect::<PyResult<Vec<_>>>()?;
            Ok(PyList::new(py, elements)?.into_any())
        }
        Value::Record(fields) => {
            Ok(dict(py, fields.iter().map(|(field, it)| (&*field.name, it)))?.into_any())
        }
    }
}

pub fn dict<'py, 'a>(
    py: Python<'py>,
    fields: impl IntoIterator<Item = (&'a str, Value<'a>)>,
) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    fields.into_iter().try_for_each(|(name, value)| dict.set_item(name, object(py, value)?))?;
    Ok(dict)
}

/// With U+FFFD for what is not UTF-8.
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> Bound<'py, PyString> {
    PyString::new(py, &String::from_utf8_lossy(bytes))
}

/// The time in UTC, or `None` if it lies outside the years 1 to 9999.
pub fn datetime(py: Python<'_>, nanoseconds: i128) -> Object<'_> {
    const DAY: i128 = 86_400;
    static EPOCH: PyOnceLock<Py<PyDateTime>> = PyOnceLock::new();
    let seconds = nanoseconds.div_euclid(1_000_000_000);
    let (days @ -719_162..=2_932_896, second) = (seconds.div_euclid(DAY), seconds.rem_euclid(DAY))
    else {
        return Ok(py.None().into_bound(py));
    };
    let epoch = EPOCH.get_or_try_init(py, || {
        let utc = PyTzInfo::utc(py)?;
        PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, Some(&utc)).map(Bound::unbind)
    })?;
    let microsecond = nanoseconds.rem_euclid(1_000_000_000) / 1000;
    epoch.bind(py).add(PyDelta::new(py, days as i32, second as i32, microsecond as i32, false)?)
}
