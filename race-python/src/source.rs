//! One pass over a selection. It needs no GIL, and stops whenever Python has something to do.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};
use std::{mem, process};

use pyo3::prelude::*;
use racelog::search::{Matches, Search, Sieve, StateMatches};
use racelog::{Entry, ErrorKind, Item};

use crate::error::{ForkedError, OrRaise};
use crate::gap::PyGap;
use crate::selection::Selected;

/// How often long work looks for a signal.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// Entries between two looks at the clock.
const STRIDE: usize = 1 << 10;

/// Why [`Source::feed`] has returned.
pub enum Halt {
    /// The taker wants no more for now.
    Enough,
    /// It is time to look for a signal.
    Pause,
    Gap(PyGap),
    Notice(String),
    End,
}

pub struct Source {
    names: Vec<Arc<str>>,
    /// These come first, each with its log.
    states: VecDeque<(usize, StateMatches)>,
    pub matches: Option<Matches>,
    notices: VecDeque<String>,
    lookout: Arc<Lookout>,
    entries: usize,
    pub pid: u32,
}

impl Source {
    /// `sieves` are those of the selection, perhaps moved to cursors. Each log in `with_state` begins with its state.
    pub fn open(
        selected: &Selected,
        sieves: Vec<Sieve>,
        with_state: &[usize],
        lookout: Arc<Lookout>,
    ) -> PyResult<Self> {
        let (states, matches) =
            lookout.during(&selected.search, |search| match selected.state_at {
                Some(at) => {
                    let state =
                        |(log, sieve): (_, &Sieve)| Ok((log, search.state(sieve.log(), at)?));
                    Ok((
                        sieves.iter().enumerate().map(state).collect::<racelog::Result<_>>()?,
                        None,
                    ))
                }
                None => {
                    let matches = search.run_on(sieves)?;
                    let state = |&log: &usize| Ok((log, matches.state_at_start(log)?));
                    Ok((
                        with_state.iter().map(state).collect::<racelog::Result<_>>()?,
                        Some(matches),
                    ))
                }
            })?;
        lookout.can_pause.store(true, Relaxed);
        let doubts = selected.sieves.iter().take(1).flat_map(Sieve::notices);
        let (names, notices) = (selected.names.clone(), doubts.cloned().collect());
        Ok(Self { names, states, matches, notices, lookout, entries: 0, pid: process::id() })
    }

    /// Whether states are left, so that no cursor may move.
    pub fn is_in_state(&self) -> bool {
        !self.states.is_empty()
    }

    /// Gives `take` each entry with the index of its log, for as long as it returns true.
    #[inline]
    pub fn feed(
        &mut self,
        mut take: impl FnMut(usize, Entry<'_>) -> racelog::Result<bool>,
    ) -> PyResult<Halt> {
        if let Some(notice) = self.notices.pop_front() {
            return Ok(Halt::Notice(notice));
        }
        loop {
            self.entries += 1;
            if self.entries.is_multiple_of(STRIDE) && self.lookout.is_due() {
                return Ok(Halt::Pause);
            }
            let is_in_state = self.is_in_state();
            let next = match (self.states.front_mut(), &mut self.matches) {
                (Some((log, state)), _) => state.next().map(|item| item.map(|it| (*log, it))),
                (None, Some(matches)) => matches.next(),
                (None, None) => Ok(None),
            };
            return match next {
                Ok(Some((log, Item::Entry(entry)))) => match take(log, entry).or_raise()? {
                    true => continue,
                    false => Ok(Halt::Enough),
                },
                Ok(Some((log, Item::Gap(gap)))) => {
                    Ok(Halt::Gap(PyGap { log: self.names[log].clone(), gap, is_in_state }))
                }
                Ok(None) => self.end_state(),
                Err(error) if error.kind() == ErrorKind::Closed => Ok(Halt::Pause),
                Err(error) => Err(error).or_raise(),
            };
        }
    }

    fn end_state(&mut self) -> PyResult<Halt> {
        let Some((log, state)) = self.states.pop_front() else { return Ok(Halt::End) };
        let notices = state.notices().or_raise()?;
        self.notices.extend(notices.iter().map(|notice| format!("{}: {notice}", self.names[log])));
        Ok(Halt::Pause)
    }
}

/// Fails in a fork of the process `pid`, where the threads that read ahead are gone.
pub fn check_process(pid: u32) -> PyResult<()> {
    let message = "this reading began in the parent process: after a fork, begin another";
    if pid == process::id() { Ok(()) } else { Err(ForkedError::new_err(message)) }
}

impl Drop for Source {
    fn drop(&mut self) {
        if self.pid != process::id() {
            // It would wait for its threads.
            mem::forget(self.matches.take());
        }
    }
}

/// Lets Ctrl-C reach a search that finds nothing for long.
pub struct Lookout {
    /// The thread that Python called on. Another may be one that the holder of the GIL waits for.
    home: ThreadId,
    next_look: Mutex<Instant>,
    /// Whether the search can go on after it has been stopped. If not, it is stopped only by an exception.
    can_pause: AtomicBool,
    raised: Mutex<Option<PyErr>>,
}

impl Lookout {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            home: thread::current().id(),
            next_look: Mutex::new(Instant::now() + LOOK_INTERVAL),
            can_pause: false.into(),
            raised: Mutex::default(),
        })
    }

    /// Runs Python's handlers of the signals that have come.
    pub fn check_signals(&self) -> PyResult<()> {
        let is_home = thread::current().id() == self.home;
        is_home.then(|| Python::try_attach(|py| py.check_signals())).flatten().unwrap_or(Ok(()))
    }

    /// Calls `work` with a copy of the search that answers to this lookout.
    pub fn during<T>(
        self: &Arc<Self>,
        search: &Search,
        work: impl FnOnce(Search) -> racelog::Result<T>,
    ) -> PyResult<T> {
        let this = Arc::clone(self);
        let outcome = work(Search {
            keep_going: Some(Arc::new(move || this.keep_going())),
            ..search.clone()
        });
        let raised = self.raised.lock().unwrap_or_else(PoisonError::into_inner).take();
        raised.map_or_else(|| outcome.or_raise(), Err)
    }

    fn keep_going(&self) -> bool {
        let note =
            |error| *self.raised.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        !self.is_due()
            || !self.can_pause.load(Relaxed) && self.check_signals().map_err(note).is_ok()
    }

    fn is_due(&self) -> bool {
        let (mut next_look, now) =
            (self.next_look.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let is_due = now >= *next_look;
        if is_due {
            *next_look = now + LOOK_INTERVAL;
        }
        is_due
    }
}
