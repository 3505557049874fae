//! An entry that owns its bytes. It is decoded only as far as Python asks.

use std::sync::Arc;

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use racelog::schema::{Decoded, Encoding, Level, Value};
use racelog::{Declaration, Entry, Offset, Time, Type};
use serde_json::value::RawValue;

use crate::value::{datetime, dict, object, text};

/// One entry of a log. `entry["price"]` is a field, or an argument of a statement.
#[pyclass(frozen, mapping, module = "racelog", name = "Entry")]
pub struct PyEntry {
    log: Arc<str>,
    offset: Option<Offset>,
    time: Time,
    kind: Type,
    declaration: Option<Arc<Declaration>>,
    key: Option<Box<[u8]>>,
    payload: Box<[u8]>,
    level: Option<Level>,
    /// Whether it removes its key from the state.
    #[pyo3(get)]
    deleted: bool,
    /// False if the next entry belongs to the same batch.
    #[pyo3(get)]
    ends_batch: bool,
}

impl PyEntry {
    pub fn new(log: Arc<str>, entry: Entry<'_>, declaration: Option<Arc<Declaration>>) -> Self {
        Self {
            log,
            offset: entry.offset(),
            time: entry.time(),
            kind: entry.kind(),
            declaration,
            key: entry.key().map(Box::from),
            payload: entry.payload().into(),
            level: entry.level(),
            deleted: entry.is_delete(),
            ends_batch: entry.ends_batch(),
        }
    }

    pub fn size_bytes(&self) -> usize {
        size_of::<Self>() + self.payload.len() + self.key.as_ref().map_or(0, |key| key.len())
    }

    /// `None` for a delete or a misfit. An undeclared payload is text if it is UTF-8.
    fn decoded(&self) -> Option<Decoded<'_>> {
        let decoded = match &self.declaration {
            _ if self.deleted => return None,
            Some(declaration) => declaration.read(&self.payload)?,
            None if str::from_utf8(&self.payload).is_ok() => Decoded::Text(&self.payload),
            None => Decoded::Bytes(&self.payload),
        };
        (!matches!(decoded, Decoded::Json(text) if !is_json(text.as_bytes()))).then_some(decoded)
    }
}

fn is_json(text: &[u8]) -> bool {
    serde_json::from_slice::<&RawValue>(text).is_ok()
}

#[pymethods]
impl PyEntry {
    /// Its log's path, as it was given.
    #[getter]
    fn log(&self) -> &str {
        &self.log
    }

    /// Its place, such as `3:4096`, or `None` if it is still in the queue of a writer that died.
    #[getter]
    fn offset(&self) -> Option<String> {
        self.offset.map(|offset| offset.to_string())
    }

    /// Its stamp in UTC, to the microsecond.
    #[getter]
    fn time<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        datetime(py, self.time.0.into())
    }

    /// Its stamp in nanoseconds since 1970.
    #[getter]
    fn time_ns(&self) -> i64 {
        self.time.0
    }

    /// The number of its type.
    #[getter]
    fn r#type(&self) -> u32 {
        self.kind.0
    }

    /// The declared name of its type.
    #[getter]
    fn type_name(&self) -> Option<&str> {
        self.declaration.as_deref().map(Declaration::name)
    }

    /// Its key: a number if its type declares so, or else text, or bytes if it is not UTF-8.
    #[getter]
    fn key<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let shape = self.declaration.as_deref().and_then(Declaration::key);
        let value = self.key.as_deref().map(|key| match shape.and_then(|it| it.decode(key)) {
            Some(number) => Value::I128(number),
            None if str::from_utf8(key).is_ok() => Value::Text(key),
            None => Value::Bytes(key),
        });
        object(py, value.unwrap_or(Value::Null))
    }

    /// Its exact payload.
    #[getter]
    fn data(&self) -> &[u8] {
        &self.payload
    }

    /// Whether its payload does not fit its declaration. It then has no fields and no text.
    #[getter]
    fn misfit(&self) -> bool {
        !self.deleted && self.decoded().is_none()
    }

    /// The level, such as `ERROR`, of a statement, a message, an imported line or a JSON object that has one.
    #[getter]
    fn level(&self) -> Option<String> {
        self.level.map(|level| level.to_string())
    }

    /// What a statement, a message or an event says, or a payload that is text.
    #[getter]
    fn text<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyString>> {
        if let Some(event) = self.declaration.as_ref().and_then(|it| it.read_event(&self.payload)) {
            return Some(PyString::new(py, &event.text));
        }
        match self.decoded()? {
            Decoded::Statement(statement) => Some(PyString::new(py, &statement.text())),
            Decoded::Message(message) => Some(text(py, message.text)),
            Decoded::Text(_) | Decoded::Json(_) => Some(text(py, &self.payload)),
            _ => None,
        }
    }

    /// Its payload decoded, as in `race cat --format jsonl`, or `None` if it has no fields. Each use decodes it anew.
    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let loads = || LOADS.import(py, "json", "loads")?.call1((text(py, &self.payload),));
        let number = |number: u32| Value::Unsigned(number.into());
        let level = self.level().unwrap_or_default();
        let level = ("level", Value::Text(level.as_bytes()));
        let fields = match self.decoded() {
            Some(Decoded::Struct(fields)) => return object(py, Value::Record(fields)),
            Some(Decoded::Json(_)) => return loads(),
            Some(Decoded::Text(line))
                if line.trim_ascii_start().starts_with(b"{") && is_json(line) =>
            {
                return loads();
            }
            Some(Decoded::Statement(statement)) => {
                let (site, said) = (statement.site, statement.text());
                let fields = [
                    ("thread", number(statement.thread)),
                    level,
                    ("category", Value::Text(&site.category)),
                    ("text", Value::Text(said.as_bytes())),
                    ("file", Value::Text(&site.file)),
                    ("line", number(site.line)),
                    ("function", Value::Text(&site.function)),
                    ("left_out", Value::Unsigned(statement.left_out)),
                ];
                let fields = dict(py, fields)?;
                fields.set_item("arguments", dict(py, statement.fields())?)?;
                fields
            }
            Some(Decoded::Message(it)) => {
                let (pid, thread) = (("pid", number(it.pid)), ("thread", number(it.thread)));
                let category = ("category", Value::Text(it.category));
                dict(py, [pid, thread, level, category, ("text", Value::Text(it.text))])?
            }
            Some(Decoded::Packet(packet))
                if let Some(&Encoding::Packet { link_type, .. }) =
                    self.declaration.as_deref().map(Declaration::encoding) =>
            {
                let original = ("original_bytes", number(packet.original_bytes));
                dict(
                    py,
                    [
                        ("link_type", number(link_type)),
                        original,
                        ("captured", Value::Bytes(packet.data)),
                    ],
                )?
            }
            _ => return Ok(py.None().into_bound(py)),
        };
        Ok(fields.into_any())
    }

    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let direct = match self.declaration.as_ref().and_then(|it| it.read(&self.payload)) {
            Some(Decoded::Struct(fields)) => fields.get(name),
            Some(Decoded::Statement(statement)) => statement.get(name),
            _ => None,
        };
        match direct {
            Some(value) => object(py, value),
            None => match self.fields(py)?.cast::<PyDict>() {
                Ok(fields) => fields.as_any().get_item(name),
                Err(_) => Err(PyKeyError::new_err(name.to_owned())),
            },
        }
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let kind = self.type_name().map_or(self.kind.to_string(), String::from);
        let key = match self.key {
            Some(_) => format!(" key={}", self.key(py)?.repr()?),
            None => String::new(),
        };
        let content = match self.text(py) {
            _ if self.deleted => "deleted".into(),
            Some(text) => text.repr()?.to_string(),
            None => match self.fields(py)? {
                fields if fields.is_none() => {
                    object(py, Value::Bytes(&self.payload))?.repr()?.to_string()
                }
                fields => fields.repr()?.to_string(),
            },
        };
        Ok(format!("<Entry {} {kind}{key}: {content}>", self.time))
    }
}
