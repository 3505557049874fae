//! The iterator over entries. It can follow the logs, and keep its place in cursors.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use racelog::{Cursor, Declaration, Entry, Log, Offset, Reach, Time, Withheld};

use crate::entry::PyEntry;
use crate::error::OrRaise;
use crate::selection::Selected;
use crate::source::{Halt, Lookout, Source};

/// So much is read each time that the GIL is released.
const AHEAD_BYTES: usize = 1 << 20;
/// A signal that another thread has caught does not end a wait.
const WAIT_SLICE: Duration = Duration::from_millis(250);
/// How long a follower goes on after the time of `until`, for entries that are stamped but not yet written.
const GRACE_NS: i64 = 1_000_000_000;

#[pyclass(module = "racelog._native", name = "Reader")]
pub struct PyReader {
    selected: Arc<Selected>,
    /// `None` once it is closed. The lock only makes it `Sync`.
    pass: Mutex<Option<Pass>>,
}

struct Pass {
    source: Source,
    /// What has been read and not yet given to Python.
    ahead: VecDeque<Ahead>,
    declarations: HashMap<u64, Arc<Declaration>>,
    /// For each log, if there are cursors: its cursor, and the place after all that Python has got.
    cursors: Vec<(Cursor, Option<Offset>)>,
    /// For a follower, how long it waits for the logs to grow.
    timeout: Option<Duration>,
    is_last_round: bool,
    withheld: Vec<Withheld>,
}

enum Ahead {
    /// With its log, and the place after it if a cursor may move there.
    Entry(PyEntry, usize, Option<Offset>),
    Halt(Halt),
    Failure(PyErr),
}

impl PyReader {
    pub fn open(
        selected: Arc<Selected>,
        cursor: Option<&str>,
        timeout: Option<Duration>,
    ) -> PyResult<Self> {
        let (mut sieves, mut cursors, mut with_state) =
            (selected.sieves.clone(), Vec::new(), Vec::new());
        let (mut ahead, mut withheld) = (VecDeque::new(), Vec::new());
        for (log, sieve) in sieves.iter_mut().enumerate() {
            let cursor = cursor.map(|name| sieve.log().cursor(name)).transpose().or_raise()?;
            match cursor.as_ref().and_then(Cursor::position) {
                Some(position) => sieve.resume_at(position),
                None => with_state.extend(selected.with_state.then_some(log)),
            }
            cursors.extend(cursor.map(|cursor| (cursor, None)));
            if selected.search.reach != Reach::All {
                withheld.push(Withheld::new(selected.search.reach));
                ahead.extend(
                    withheld[log]
                        .notice(sieve.log())
                        .map(|it| Ahead::Halt(tell_withheld(&selected, log, &it))),
                );
            }
        }
        let source = Source::open(&selected, sieves, &with_state, Lookout::new())?;
        let declarations = HashMap::new();
        let pass =
            Pass { source, ahead, declarations, cursors, timeout, is_last_round: false, withheld };
        Ok(Self { selected, pass: Mutex::new(Some(pass)) })
    }
}

fn tell_withheld(selected: &Selected, log: usize, notice: &str) -> Halt {
    Halt::Notice(format!("{}: {notice}; `read` gives the queue too", selected.names[log]))
}

fn open_pass(pass: &mut Mutex<Option<Pass>>) -> PyResult<&mut Pass> {
    let pass = pass.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut();
    pass.ok_or_else(|| PyValueError::new_err("the cursor is closed"))
}

#[pymethods]
impl PyReader {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<PyEntry>> {
        let (pass, selected) = (open_pass(&mut self.pass)?, &*self.selected);
        loop {
            match pass.ahead.pop_front() {
                Some(Ahead::Entry(entry, log, after)) => {
                    if let Some((_, place)) = pass.cursors.get_mut(log) {
                        *place = after.or(*place);
                    }
                    return Ok(Some(entry));
                }
                Some(Ahead::Halt(Halt::End)) => {
                    pass.note_end();
                    if !pass.wait(py, selected)? {
                        return Ok(None);
                    }
                }
                Some(Ahead::Halt(halt)) => selected.attend(py, halt)?,
                Some(Ahead::Failure(error)) => return Err(error),
                None => {
                    pass.source.check_process()?;
                    py.detach(|| pass.read_ahead(selected));
                }
            }
        }
    }

    /// Durably moves the cursors past the entries that have been given out, but not into a batch.
    fn commit(&mut self, py: Python<'_>) -> PyResult<()> {
        let pass = open_pass(&mut self.pass)?;
        pass.source.check_process()?;
        let commit = |(cursor, place): &mut (Cursor, Option<Offset>)| {
            place.map_or(Ok(()), |it| cursor.commit(it))
        };
        py.detach(|| pass.cursors.iter_mut().try_for_each(commit)).or_raise()
    }

    fn close(&mut self, py: Python<'_>) {
        let pass = std::mem::take(&mut self.pass);
        py.detach(|| drop(pass));
    }
}

impl Pass {
    /// The last that it adds is never an entry.
    fn read_ahead(&mut self, selected: &Selected) {
        let mut size_bytes = 0;
        let last = loop {
            let mut found = None;
            let halt = self.source.feed(|log, entry| {
                let declaration = shared_declaration(&mut self.declarations, entry);
                found = Some((PyEntry::new(selected.names[log].clone(), entry, declaration), log));
                Ok(false)
            });
            let Some((entry, log)) = found else {
                break halt.map_or_else(Ahead::Failure, Ahead::Halt);
            };
            size_bytes += entry.size_bytes();
            let has_place = !self.cursors.is_empty() && !self.source.is_in_state();
            let after =
                self.source.matches.as_ref().filter(|_| has_place).map(|it| it.position(log));
            self.ahead.push_back(Ahead::Entry(entry, log, after));
            if size_bytes >= AHEAD_BYTES {
                break Ahead::Halt(Halt::Enough);
            }
        };
        self.ahead.push_back(last);
    }

    /// The cursors may now pass all that the filters have left out, too.
    fn note_end(&mut self) {
        for (log, (_, place)) in self.cursors.iter_mut().enumerate() {
            *place = self.source.matches.as_ref().map(|matches| matches.position(log));
        }
    }

    /// Whether there is more to read.
    fn wait(&mut self, py: Python<'_>, selected: &Selected) -> PyResult<bool> {
        let Some(timeout) = self.timeout.filter(|_| !self.is_last_round) else { return Ok(false) };
        self.source.check_process()?;
        let (Some(matches), began) = (&mut self.source.matches, Instant::now()) else {
            return Ok(false);
        };
        loop {
            py.check_signals()?;
            // A round reads only up to the end that its wait saw, so a busy writer cannot prolong the last.
            let is_past = |until: Time| until.0.saturating_add(GRACE_NS) < Time::now().0;
            self.is_last_round = selected.search.until.is_some_and(is_past);
            let left = if self.is_last_round {
                Duration::ZERO
            } else {
                timeout.saturating_sub(began.elapsed())
            };
            if py.detach(|| matches.wait(left.min(WAIT_SLICE))).or_raise()? {
                return Ok(true);
            }
            for (log, withheld) in self.withheld.iter_mut().enumerate() {
                let position = matches.position(log);
                if let Some(notice) = py.detach(|| withheld.look_again(position)) {
                    selected.attend(py, tell_withheld(selected, log, &notice))?;
                }
            }
            if left.is_zero() {
                return Ok(false);
            }
        }
    }
}

fn shared_declaration(
    known: &mut HashMap<u64, Arc<Declaration>>,
    entry: Entry<'_>,
) -> Option<Arc<Declaration>> {
    let declaration = entry.declaration()?;
    Some(known.entry(declaration.id()).or_insert_with(|| declaration.clone().into()).clone())
}

/// Each cursor's name, its place if it has one, and the bytes of log beyond that.
#[pyfunction]
pub fn cursors(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(String, Option<String>, u64)>> {
    let all = py.detach(|| Log::open(path)?.cursors()).or_raise()?.into_iter();
    Ok(all.map(|it| (it.name, it.position.map(|at| at.to_string()), it.lag_bytes)).collect())
}

#[pyfunction]
pub fn remove_cursor(py: Python<'_>, path: PathBuf, name: &str) -> PyResult<()> {
    py.detach(|| Log::open(path)?.remove_cursor(name)).or_raise()
}
