//! The writer of a log.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyString};
use racelog::schema::{Argument, CallSite, Encoding, KeyShape, Level, MAX_NAME_BYTES, Shape, Site};
use racelog::search::parse_time;
use racelog::statement::register;
use racelog::{AppendError, Declaration, ErrorKind, Logger, Options, Time, Type};

use crate::error::OrRaise;

#[pyclass(frozen, module = "racelog._native", name = "Writer")]
pub struct PyWriter(Logger);

#[derive(FromPyObject)]
enum PyKey<'py> {
    Bytes(Bound<'py, PyBytes>),
    Text(Bound<'py, PyString>),
    Number(i128),
}

impl PyKey<'_> {
    /// Text is a number's digits to a type whose keys are numbers, and a number is its digits to any other.
    fn stored(self, shape: Option<KeyShape>) -> PyResult<Vec<u8>> {
        let (number, shape) = match (self, shape) {
            (Self::Bytes(bytes), _) => return Ok(bytes.as_bytes().into()),
            (Self::Text(text), None) => {
                return text.call_method1("encode", ("utf-8", "surrogateescape"))?.extract();
            }
            (Self::Number(number), None) => return Ok(number.to_string().into()),
            (Self::Text(digits), Some(shape)) => (digits.to_str()?.parse().ok(), shape),
            (Self::Number(number), Some(shape)) => (Some(number), shape),
        };
        let key = number.and_then(|number| shape.encode(number));
        Ok(key.ok_or(AppendError::KeyMisfit).or_raise()?.to_vec())
    }
}

/// A statement's level, category, file, line and function.
type PyPlace<'a> = (u8, &'a [u8], &'a [u8], u32, &'a [u8]);

#[pymethods]
impl PyWriter {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, settings: Vec<(String, String)>) -> PyResult<Self> {
        let mut options = Options::new();
        for (name, value) in &settings {
            options.set(name, value).or_raise()?;
        }
        py.detach(|| options.open(path)).map(Self).or_raise()
    }

    /// The number and the encoding of the type that has this name.
    fn type_named(&self, name: &str) -> PyResult<Option<(u32, &'static str)>> {
        Ok(self.0.type_named(name).or_raise()?.map(|(kind, it)| (kind.0, it.encoding().as_str())))
    }

    /// Declares a new name, and returns its number.
    fn declare_name(&self, py: Python<'_>, name: &str, encoding: &str) -> PyResult<u32> {
        let encoding = match encoding {
            "text" => Encoding::Text,
            "json" => Encoding::Json,
            _ => Encoding::Bytes,
        };
        Ok(py.detach(|| self.0.declare_new(&Declaration::new(name, encoding)?)).or_raise()?.0)
    }

    fn encoding_of(&self, number: u32) -> PyResult<Option<&'static str>> {
        Ok(self.0.declaration(Type(number)).or_raise()?.map(|it| it.encoding().as_str()))
    }

    fn declare(&self, py: Python<'_>, number: u32, json: &str) -> PyResult<()> {
        let declaration: Declaration = serde_json::from_str(json)
            .map_err(|why| PyValueError::new_err(format!("that is no declaration: {why}")))?;
        py.detach(|| self.0.declare(Type(number), &declaration)).or_raise()
    }

    /// Without a payload it is a delete.
    fn append(
        &self,
        py: Python<'_>,
        number: u32,
        key: Option<PyKey<'_>>,
        payload: Option<&[u8]>,
        time: Option<&str>,
    ) -> PyResult<()> {
        let (kind, time) = (Type(number), time.map(parse_time).transpose().or_raise()?);
        let key = key.map(|key| key.stored(self.0.key_shape(kind))).transpose()?;
        let size_bytes = payload.map_or(0, <[u8]>::len) + key.as_ref().map_or(0, Vec::len);
        self.without_blocking(py, size_bytes, || {
            let draft = match &key {
                Some(key) if payload.is_none() => self.0.entry(kind).delete(key),
                Some(key) => self.0.entry(kind).key(key),
                None => self.0.entry(kind),
            };
            time.map_or(draft, |time| draft.time(time.first))
                .copy(payload.unwrap_or_default())
                .map(drop)
        })
        .or_raise()
    }

    /// Records a message that Python has formatted, and after it each of `extras` as an argument with its own type.
    fn statement(
        &self,
        py: Python<'_>,
        place: PyPlace<'_>,
        time_ns: i64,
        message: &[u8],
        extras: Vec<(String, Bound<'_, PyAny>)>,
    ) -> PyResult<()> {
        let (level, category, file, line, function) = place;
        let mut site = CallSite {
            function: function.into(),
            ..CallSite::of_text(Level(level), category, file, line)
        };
        let mut payload = self.0.thread_id().to_le_bytes().to_vec();
        put_text(&mut payload, message);
        for (name, value) in extras {
            site.format
                .extend(format!(" {}={{}}", name.replace('{', "{{").replace('}', "}}")).as_bytes());
            let is_fit = name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control);
            let shape = put_argument(&mut payload, &value)?;
            site.arguments
                .push(Argument { name: if is_fit { name } else { String::new() }, shape });
        }
        let site = Site::new(site).and_then(|site| register(&site)).or_raise()?;
        self.without_blocking(py, payload.len(), || {
            self.0.statement(site)?.time(Time(time_ns)).copy(&payload).map(drop)
        })
        .or_else(|error| if error == AppendError::Discarded { Ok(()) } else { Err(error) })
        .or_raise()
    }

    /// Leaves a gap for a statement that could not be recorded.
    fn note_lost_statement(&self) {
        self.0.note_lost_statement(AppendError::Full);
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.flush()).or_raise()
    }

    fn sync(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.sync()).or_raise()
    }

    /// In a forked child it does nothing, since the log is the parent's to close.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        match py.detach(|| self.0.close()) {
            Err(error) if error.kind() == ErrorKind::Forked => Ok(()),
            outcome => outcome.or_raise(),
        }
    }
}

impl PyWriter {
    /// Releases the GIL only if the append may wait: beside a busy thread, getting it back takes 5 ms.
    fn without_blocking<T: Send>(
        &self,
        py: Python<'_>,
        size_bytes: usize,
        append: impl FnOnce() -> T + Send,
    ) -> T {
        if self.0.has_ample_room(size_bytes) { append() } else { py.detach(append) }
    }
}

fn put_text(payload: &mut Vec<u8>, text: &[u8]) {
    payload.extend((text.len() as u32).to_le_bytes());
    payload.extend(text);
}

/// The value is a `bool`, a `float`, an `int` of up to 64 bits, or text as `bytes`.
fn put_argument(payload: &mut Vec<u8>, value: &Bound<'_, PyAny>) -> PyResult<Shape> {
    let mut put = |bytes: &[u8], shape| {
        payload.extend(bytes);
        Ok(shape)
    };
    if let Ok(truth) = value.cast::<PyBool>() {
        put(&[truth.is_true().into()], Shape::Bool)
    } else if let Ok(number) = value.cast::<PyFloat>() {
        put(&number.value().to_le_bytes(), Shape::F64)
    } else if let Ok(text) = value.cast::<PyBytes>() {
        put_text(payload, text.as_bytes());
        Ok(Shape::Text)
    } else if let Ok(number) = value.extract::<i32>() {
        // Unlike a wider one, it can share a column with floats.
        put(&number.to_le_bytes(), Shape::I32)
    } else if let Ok(number) = value.extract::<i64>() {
        put(&number.to_le_bytes(), Shape::I64)
    } else {
        put(&value.extract::<u64>()?.to_le_bytes(), Shape::U64)
    }
}
