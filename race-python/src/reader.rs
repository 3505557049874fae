//! The iterator over entries. It can follow the logs, and keep its place in cursors.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, ops::Range, process};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use racelog::{Cursor, Declaration, Entry, Log, Offset, Reach, Time, Withheld};

use crate::entry::PyEntry;
use crate::error::OrRaise;
use crate::selection::Selected;
use crate::source::{Halt, Lookout, Source, check_process};

/// So much is read each time that the GIL is released.
const AHEAD_BYTES: usize = 1 << 20;
/// A signal that another thread has caught does not end a wait.
const WAIT_SLICE: Duration = Duration::from_millis(250);
/// How long a follower goes on after the time of `until`, for entries that are stamped but not yet written.
const GRACE_NS: i64 = 1_000_000_000;

/// A log's cursor, and the place after all that Python has got.
type HeldCursor = (Cursor, Option<Offset>);

/// A signal's handler or another thread may commit or close it while it waits, so each part has a lock of its own.
#[pyclass(frozen, module = "racelog._native", name = "Reader")]
pub struct PyReader {
    selected: Arc<Selected>,
    /// It is never waited for. `None` once it is closed.
    pass: Mutex<Option<Pass>>,
    has_cursors: bool,
    /// One for each log. Whoever holds this lock needs no GIL to free it.
    cursors: Mutex<Vec<HeldCursor>>,
    is_closed: AtomicBool,
    pid: u32,
}

struct Pass {
    source: Source,
    /// What has been read and not yet given to Python.
    ahead: VecDeque<Ahead>,
    declarations: HashMap<u64, Arc<Declaration>>,
    has_places: bool,
    /// For a follower, how long it waits for the logs to grow.
    timeout: Option<Duration>,
    is_last_round: bool,
    withheld: Vec<Withheld>,
}

enum Ahead {
    /// With the logs whose cursors it moves, and their places after it.
    Entry(PyEntry, Vec<(usize, Offset)>),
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
        let (declarations, has_places, is_last_round) = (HashMap::new(), false, false);
        let pass =
            Pass { source, ahead, declarations, has_places, timeout, is_last_round, withheld };
        Ok(Self {
            selected,
            pass: Mutex::new(Some(pass)),
            has_cursors: !cursors.is_empty(),
            cursors: Mutex::new(cursors),
            is_closed: false.into(),
            pid: process::id(),
        })
    }

    fn cursors(&self) -> PyResult<MutexGuard<'_, Vec<HeldCursor>>> {
        check_process(self.pid)?;
        Ok(self.cursors.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn move_cursors(&self, places: Vec<(usize, Offset)>) -> PyResult<()> {
        if self.has_cursors {
            let mut cursors = self.cursors()?;
            for (log, place) in places {
                cursors.get_mut(log).into_iter().for_each(|cursor| cursor.1 = Some(place));
            }
        }
        Ok(())
    }

    fn next_in(&self, py: Python<'_>, pass: &mut Pass) -> PyResult<Option<PyEntry>> {
        while !self.is_closed.load(Relaxed) {
            match pass.ahead.pop_front() {
                Some(Ahead::Entry(entry, places)) => {
                    return self.move_cursors(places).map(|()| Some(entry));
                }
                Some(Ahead::Halt(Halt::End)) => {
                    // The cursors may now pass all that the filters have left out, too.
                    self.move_cursors(pass.places(0..self.selected.names.len()))?;
                    if !pass.wait(py, &self.selected, &self.is_closed)? {
                        break;
                    }
                }
                Some(Ahead::Halt(halt)) => self.selected.attend(py, halt)?,
                Some(Ahead::Failure(error)) => return Err(error),
                None => {
                    check_process(self.pid)?;
                    py.detach(|| pass.read_ahead(&self.selected, self.has_cursors));
                }
            }
        }
        Ok(None)
    }
}

fn tell_withheld(selected: &Selected, log: usize, notice: &str) -> Halt {
    Halt::Notice(format!("{}: {notice}; `read` gives the queue too", selected.names[log]))
}

#[pymethods]
impl PyReader {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<PyEntry>> {
        let busy = |_| PyValueError::new_err("the iterator is already running");
        let mut pass = self.pass.try_lock().map_err(busy)?;
        pass.as_mut().map_or(Ok(None), |pass| self.next_in(py, pass))
    }

    /// Durably moves the cursors past the entries that have been given out, but not into a batch.
    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        if self.is_closed.load(Relaxed) {
            return Err(PyValueError::new_err("the cursor is closed"));
        }
        let commit =
            |(cursor, place): &mut HeldCursor| place.map_or(Ok(()), |it| cursor.commit(it));
        py.detach(|| self.cursors()?.iter_mut().try_for_each(commit).or_raise())
    }

    /// Ends the iteration, even one that is waiting.
    fn close(&self, py: Python<'_>) {
        self.is_closed.store(true, Relaxed);
        py.detach(|| {
            _ = self.cursors().map(|mut cursors| cursors.clear());
            _ = self.pass.try_lock().map(|mut pass| pass.take());
        });
    }

    #[getter]
    fn closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }
}

impl Pass {
    /// The last that it adds is never an entry.
    fn read_ahead(&mut self, selected: &Selected, has_cursors: bool) {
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
            let places = if !has_cursors || self.source.is_in_state() {
                Vec::new()
            } else if mem::replace(&mut self.has_places, true) {
                self.places(log..log + 1)
            } else {
                // The first commit must fix each log's start, or a later run would work out `since` or `last` anew.
                self.places(0..selected.names.len())
            };
            self.ahead.push_back(Ahead::Entry(entry, places));
            if size_bytes >= AHEAD_BYTES {
                break Ahead::Halt(Halt::Enough);
            }
        };
        self.ahead.push_back(last);
    }

    fn places(&self, logs: Range<usize>) -> Vec<(usize, Offset)> {
        logs.filter_map(|log| Some((log, self.source.matches.as_ref()?.position(log)))).collect()
    }

    /// Whether there is more to read.
    fn wait(
        &mut self,
        py: Python<'_>,
        selected: &Selected,
        is_closed: &AtomicBool,
    ) -> PyResult<bool> {
        let Some(timeout) = self.timeout.filter(|_| !self.is_last_round) else { return Ok(false) };
        check_process(self.source.pid)?;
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
            if left.is_zero() || is_closed.load(Relaxed) {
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
