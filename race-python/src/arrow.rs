//! A selection through Arrow's PyCapsule interface: as a stream of pieces, or as one array.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, RecordBatchReader, StructArray};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use race_arrow::{TableBuilder, TableForm};

use crate::selection::Selected;
use crate::source::{Halt, Lookout, Source, check_process};

type Capsule<'py> = Bound<'py, PyCapsule>;

pub fn schema<'py>(py: Python<'py>, selected: &Selected) -> PyResult<Capsule<'py>> {
    schema_capsule(py, TableBuilder::new(selected.plan(py)?, TableForm::Pieces).schema())
}

fn schema_capsule<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Capsule<'py>> {
    let schema =
        FFI_ArrowSchema::try_from(schema).map_err(|it| PyValueError::new_err(it.to_string()))?;
    PyCapsule::new_with_value(py, schema, c"arrow_schema")
}

pub fn array<'py>(py: Python<'py>, selected: &Selected) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
    let mut table = TableBuilder::new(selected.plan(py)?, TableForm::Whole);
    let mut source = py.detach(|| selected.source(Lookout::new()))?;
    loop {
        match py.detach(|| source.feed(|log, entry| table.push(log, entry).map(|()| true)))? {
            Halt::End => break,
            halt => selected.attend(py, halt)?,
        }
    }
    let array = py.detach(|| FFI_ArrowArray::new(&StructArray::from(table.take()).into_data()));
    Ok((schema_capsule(py, table.schema())?, PyCapsule::new_with_value(py, array, c"arrow_array")?))
}

pub fn stream<'py>(py: Python<'py>, selected: &Arc<Selected>) -> PyResult<Capsule<'py>> {
    let table = TableBuilder::new(selected.plan(py)?, TableForm::Pieces);
    let pieces = Pieces {
        selected: selected.clone(),
        lookout: Lookout::new(),
        source: None,
        table,
        outcome: None,
    };
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(pieces)),
        c"arrow_array_stream",
    )
}

/// Its consumer may call from any thread, with or without the GIL.
struct Pieces {
    selected: Arc<Selected>,
    lookout: Arc<Lookout>,
    /// Opened for the first piece, as some consumers make streams that they never read.
    source: Option<Source>,
    table: TableBuilder,
    /// How it has ended. An error stays, so that no consumer takes what came before for all.
    outcome: Option<Result<(), String>>,
}

impl Pieces {
    /// Fills the table, or some of it if that takes long. False at the end.
    fn fill(&mut self) -> PyResult<bool> {
        let Self { selected, lookout, source, table, .. } = self;
        let source = match source {
            Some(source) => source,
            None => source.insert(selected.source(lookout.clone())?),
        };
        check_process(source.pid)?;
        loop {
            match source.feed(|log, entry| table.push(log, entry).map(|()| !table.is_full()))? {
                Halt::End => return Ok(false),
                Halt::Enough => return Ok(true),
                Halt::Pause => return lookout.check_signals().map(|()| true),
                halt => Python::try_attach(|py| selected.attend(py, halt))
                    .unwrap_or_else(|| Err(PyValueError::new_err("Python is shutting down")))?,
            }
        }
    }
}

/// A stream can pass on only the text of an exception. So one that is to end the program, as Ctrl-C
/// and `sys.exit` are, is raised again once Python runs.
fn describe(error: PyErr) -> String {
    let described = Python::try_attach(|py| {
        let text = error.to_string().replace('\0', "\\0");
        if !error.is_instance_of::<PyException>(py) {
            raise_later(error);
        }
        text
    });
    described.unwrap_or_else(|| "Python is shutting down".into())
}

#[allow(unsafe_code, reason = "PyO3 does not wrap pending calls")]
fn raise_later(error: PyErr) {
    extern "C" fn raise(error: *mut c_void) -> c_int {
        // SAFETY: it is the box that was made below, and Python makes this call once.
        let error = unsafe { Box::from_raw(error.cast::<PyErr>()) };
        Python::try_attach(|py| error.restore(py)).map_or(0, |()| -1)
    }
    // SAFETY: any thread may add a pending call, and `raise` takes this argument.
    unsafe { pyo3::ffi::Py_AddPendingCall(Some(raise), Box::into_raw(Box::new(error)).cast()) };
}

impl Iterator for Pieces {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.outcome.is_none() {
            self.outcome = match self.fill() {
                Ok(true) => return Some(Ok(self.table.take())),
                Ok(false) => Some(Ok(())),
                Err(error) => Some(Err(describe(error))),
            };
            self.source = None;
        }
        match &self.outcome {
            Some(Err(message)) => Some(Err(ArrowError::ExternalError(message.as_str().into()))),
            _ => (!self.table.is_empty()).then(|| Ok(self.table.take())),
        }
    }
}

impl RecordBatchReader for Pieces {
    fn schema(&self) -> SchemaRef {
        self.table.schema().clone()
    }
}
