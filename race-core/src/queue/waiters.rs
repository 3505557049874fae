//! Callers blocked on a full queue or reference budget. They stand in one line, and only the first
//! tries for room.
//!
//! If nobody could pass the line, every append would cost a thread switch once it had formed. So
//! running threads may take room for [`PASSING`]. Then the logger thread begins a *round*: the room
//! is reserved, and all who are in the line get theirs in order, whatever their size.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::sys::{futex, lock};

/// How long a line may be passed before a round begins.
const PASSING: Duration = Duration::from_millis(20);
/// Waiters beyond this many share futexes, and are sometimes woken in vain.
const FUTEXES: usize = 256;

pub struct Waiters {
    line: Mutex<WaitingLine>,
    /// Each counts the wake-ups of the waiters whose number leads to it.
    futexes: [AtomicU32; FUTEXES],
}

struct WaitingLine {
    /// The numbers of the first waiter, and of the next to come.
    first: u64,
    next: u64,
    phase: Phase,
}

#[derive(Clone, Copy)]
enum Phase {
    Passing { since: Instant },
    Round { last: u64 },
}

impl Default for Waiters {
    fn default() -> Self {
        let line =
            WaitingLine { first: 0, next: 0, phase: Phase::Passing { since: Instant::now() } };
        Self { line: Mutex::new(line), futexes: [const { AtomicU32::new(0) }; FUTEXES] }
    }
}

impl Waiters {
    /// Joins the line, and calls `look` with whether the caller is first, now and after each sleep.
    /// It answers how long to sleep at most or, if the caller is first, `None` to leave.
    /// `end_round` is called if a round ends with this caller.
    pub fn wait(&self, mut look: impl FnMut(bool) -> Option<Duration>, end_round: impl FnOnce()) {
        let number = {
            let mut line = lock(&self.line);
            if line.first == line.next {
                line.phase = Phase::Passing { since: Instant::now() };
            }
            line.next += 1;
            line.next - 1
        };
        loop {
            let wake_ups = self.futex(number).load(SeqCst);
            let is_first = lock(&self.line).first == number;
            let Some(sleep) = look(is_first) else { break };
            futex::sleep_while(self.futex(number), wake_ups, Some(sleep));
        }
        let mut line = lock(&self.line);
        debug_assert_eq!(line.first, number);
        line.first += 1;
        match line.phase {
            Phase::Round { last } if number < last && line.first < line.next => {
                drop(line);
                self.wake(number + 1);
            }
            Phase::Round { .. } => {
                line.phase = Phase::Passing { since: Instant::now() };
                end_round();
            }
            Phase::Passing { .. } => {}
        }
    }

    /// The logger thread has made room. Calls `begin_round` if one is due, and wakes the first
    /// waiter in a round or if the room `is_ample`.
    pub fn offer(&self, is_ample: bool, begin_round: impl FnOnce()) {
        let mut line = lock(&self.line);
        match line.phase {
            _ if line.first == line.next => return,
            Phase::Passing { since } if since.elapsed() >= PASSING => {
                // The last of a round gets all the room that is left. With one more than the line
                // holds, that is another thread each time.
                line.phase = Phase::Round { last: line.next };
                begin_round();
            }
            Phase::Passing { .. } if !is_ample => return,
            _ => {}
        }
        let first = line.first;
        drop(line);
        self.wake(first);
    }

    pub fn wake_first(&self) {
        let line = lock(&self.line);
        let first = (line.first < line.next).then_some(line.first);
        drop(line);
        first.into_iter().for_each(|first| self.wake(first));
    }

    fn wake(&self, number: u64) {
        self.futex(number).fetch_add(1, SeqCst);
        futex::wake(self.futex(number), i32::MAX);
    }

    fn futex(&self, number: u64) -> &AtomicU32 {
        &self.futexes[number as usize % FUTEXES]
    }
}
