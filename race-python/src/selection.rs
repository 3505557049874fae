//! What a call of `read`, `state`, `follow` or `cursor` has chosen, in the logs as they were then.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use race_arrow::{ColumnPlan, JsonFields};
use racelog::search::{Search, Sieve, parse_level, parse_moment, parse_time, window};
use racelog::{At, Log, Reach};

use crate::arrow;
use crate::error::OrRaise;
use crate::reader::PyReader;
use crate::source::{Halt, Lookout, Source};

/// The arguments of a call, as `_log.py` has spelled them.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PyRequest {
    /// Each log's name and path.
    logs: Vec<(String, PathBuf)>,
    types: Vec<String>,
    keys: Vec<Vec<u8>>,
    level: Option<String>,
    grep: Option<String>,
    conditions: Vec<String>,
    since: Option<String>,
    until: Option<String>,
    start: Option<String>,
    last: Option<u64>,
    reverse: bool,
    with_state: bool,
    json_fields: bool,
    is_state: bool,
    at: Option<String>,
    needs_offsets: bool,
}

pub struct Selected {
    pub names: Vec<Arc<str>>,
    pub search: Search,
    pub sieves: Vec<Sieve>,
    pub state_at: Option<At>,
    pub with_state: bool,
    json_fields: bool,
    /// Is called with each gap, and with each notice as a string.
    tell: Py<PyAny>,
    plan: OnceLock<ColumnPlan>,
}

#[pyclass(frozen, module = "racelog._native", name = "Selection")]
pub struct PySelection(Arc<Selected>);

impl PyRequest {
    fn search(&self) -> racelog::Result<Search> {
        let time = |text: &Option<String>| text.as_deref().map(parse_time).transpose();
        let (since, until) = window(time(&self.since)?, time(&self.until)?)?;
        Ok(Search {
            types: self.types.iter().map(|choice| choice.parse()).collect::<Result<_, _>>()?,
            keys: self.keys.clone(),
            level: self.level.as_deref().map(parse_level).transpose()?,
            grep: self.grep.clone(),
            conditions: self.conditions.clone(),
            since,
            until,
            from: self.start.as_deref().map(str::parse).transpose()?,
            last: self.last,
            reverse: self.reverse,
            reach: if self.needs_offsets { Reach::Written } else { Reach::All },
            ..Search::default()
        })
    }
}

#[pymethods]
impl PySelection {
    #[new]
    fn new(py: Python<'_>, request: PyRequest, tell: Py<PyAny>) -> PyResult<Self> {
        let search = request.search().or_raise()?;
        let at = request.at.as_deref().map(parse_moment).transpose().or_raise()?;
        let sieves = py.detach(|| {
            Lookout::new().during(&search, |search| {
                let logs = request.logs.iter().map(|(_, path)| Log::open(path));
                search.sieves(&logs.collect::<Result<Vec<_>, _>>()?)
            })
        })?;
        Ok(Self(Arc::new(Selected {
            names: request.logs.iter().map(|(name, _)| name.as_str().into()).collect(),
            search,
            sieves,
            state_at: request.is_state.then(|| at.unwrap_or(At::End)),
            with_state: request.with_state,
            json_fields: request.json_fields,
            tell,
            plan: OnceLock::new(),
        })))
    }

    #[pyo3(signature = (cursor = None, follow = false, timeout = None))]
    fn reader(
        &self,
        py: Python<'_>,
        cursor: Option<&str>,
        follow: bool,
        timeout: Option<f64>,
    ) -> PyResult<PyReader> {
        let timeout =
            timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        py.detach(|| {
            PyReader::open(
                self.0.clone(),
                cursor,
                follow.then_some(timeout.unwrap_or(Duration::MAX)),
            )
        })
    }

    fn arrow_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        arrow::schema(py, &self.0)
    }

    fn arrow_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        arrow::stream(py, &self.0)
    }

    fn arrow_array<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        arrow::array(py, &self.0)
    }
}

impl Selected {
    /// Begins a pass from the selection's start.
    pub fn source(&self, lookout: Arc<Lookout>) -> PyResult<Source> {
        let with_state = Vec::from_iter((0..self.sieves.len()).filter(|_| self.with_state));
        Source::open(self, self.sieves.clone(), &with_state, lookout)
    }

    /// Does what Python has to, before the source goes on.
    pub fn attend(&self, py: Python<'_>, halt: Halt) -> PyResult<()> {
        match halt {
            Halt::Gap(gap) => self.tell.call1(py, (gap,)).map(drop),
            Halt::Notice(notice) => self.tell.call1(py, (notice,)).map(drop),
            Halt::Enough | Halt::Pause | Halt::End => py.check_signals(),
        }
    }

    /// The columns. They are worked out once, as DuckDB asks for them several times.
    pub fn plan(&self, py: Python<'_>) -> PyResult<ColumnPlan> {
        if let Some(plan) = self.plan.get() {
            return Ok(plan.clone());
        }
        let plan = py.detach(|| self.make_plan())?;
        plan.notices().iter().try_for_each(|it| self.attend(py, Halt::Notice(it.clone())))?;
        Ok(self.plan.get_or_init(|| plan).clone())
    }

    fn make_plan(&self) -> PyResult<ColumnPlan> {
        let mut declarations = Vec::new();
        for sieve in &self.sieves {
            let all = sieve.log().declarations().or_raise()?.into_iter();
            declarations
                .extend(all.filter(|(kind, it)| sieve.includes(*kind, it)).map(|(_, it)| it));
        }
        let names = Vec::from_iter(self.names.iter().map(|name| name.to_string()));
        let (plan, lookout) = (ColumnPlan::new(&names, declarations), Lookout::new());
        if !self.json_fields {
            return Ok(plan);
        }
        let (mut fields, mut source) = (JsonFields::default(), self.source(lookout.clone())?);
        let mut observe = |_, entry: racelog::Entry<'_>| {
            fields.observe(entry);
            Ok(true)
        };
        // The gaps are told in the pass that makes the rows.
        while !matches!(source.feed(&mut observe)?, Halt::End) {
            lookout.check_signals()?;
        }
        Ok(plan.with_json(&fields))
    }
}

/// Fails unless there is a log at `path`.
#[pyfunction]
pub fn check_log(py: Python<'_>, path: PathBuf) -> PyResult<()> {
    py.detach(|| Log::open(path).map(drop)).or_raise()
}
