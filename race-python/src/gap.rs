//! A gap, as Python sees it.

use std::sync::Arc;

use pyo3::prelude::*;
use racelog::{Gap, Time};

use crate::value::datetime;

/// Entries that the log lacks. `str` says which and why.
#[pyclass(frozen, module = "racelog", name = "Gap")]
pub struct PyGap {
    pub log: Arc<str>,
    pub gap: Gap,
    pub is_in_state: bool,
}

#[pymethods]
impl PyGap {
    /// The log's path, as it was given.
    #[getter]
    fn log(&self) -> &str {
        &self.log
    }

    /// Whether the log is damaged here, or the state that has the gap may be wrong.
    #[getter]
    fn is_damage(&self) -> bool {
        self.gap.is_damage() || self.is_in_state && self.gap.casts_doubt()
    }

    /// The offset at which it begins, if that is known.
    #[getter]
    fn start(&self) -> Option<String> {
        self.gap.from.map(|offset| offset.to_string())
    }

    /// The offset at which the log goes on, if that is known.
    #[getter]
    fn end(&self) -> Option<String> {
        self.gap.to.map(|offset| offset.to_string())
    }

    /// How many entries it held, if that is known.
    #[getter]
    fn entries(&self) -> Option<u64> {
        self.gap.entries
    }

    /// The least and the greatest of their stamps, if those are known.
    #[getter]
    fn times<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Option<(Bound<'py, PyAny>, Bound<'py, PyAny>)>> {
        let at = |time: Time| datetime(py, time.0.into());
        self.gap.times.map(|(first, last)| Ok((at(first)?, at(last)?))).transpose()
    }

    fn __str__(&self) -> String {
        let doubt =
            if self.is_in_state && self.is_damage() { "; the state may be wrong" } else { "" };
        format!("{}: {}{doubt}", self.log, self.gap)
    }

    fn __repr__(&self) -> String {
        format!("<Gap {}>", self.__str__())
    }
}
