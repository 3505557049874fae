//! Sleeping and waking on a futex, with no lock, so that a signal handler may do the waking.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::thread::futex;

fn sleep_while(word: &AtomicU32, value: u32, timeout: Option<Duration>) {
    let timeout = timeout.and_then(|timeout| futex::Timespec::try_from(timeout).ok());
    // However the wait ends, the caller looks again at what it waits for.
    let _ = futex::wait(word, futex::Flags::PRIVATE, value, timeout.as_ref());
}

fn wake(word: &AtomicU32, most: i32) {
    let _ = futex::wake(word, futex::Flags::PRIVATE, most as u32);
}

const QUIET: u32 = 0;
const RUNG: u32 = 1;
const AWAITED: u32 = 2;

/// Wakes one thread. A ring is remembered until that thread next sleeps.
#[derive(Default)]
pub struct Bell(AtomicU32);

impl Bell {
    pub fn ring(&self) {
        if self.0.swap(RUNG, SeqCst) == AWAITED {
            wake(&self.0, 1);
        }
    }

    pub fn sleep(&self, timeout: Option<Duration>) {
        if self.0.compare_exchange(QUIET, AWAITED, SeqCst, SeqCst).is_ok() {
            sleep_while(&self.0, AWAITED, timeout);
        }
        self.0.swap(QUIET, SeqCst);
    }
}

/// Where producers wait for room. The low bit says that somebody does; the rest counts calls.
#[derive(Default)]
pub struct Lobby(AtomicU32);

impl Lobby {
    /// Signs in. The caller then checks for room once more, before it sleeps.
    pub fn enter(&self) -> u32 {
        self.0.fetch_or(1, SeqCst) | 1
    }

    pub fn sleep(&self, entered: u32, timeout: Duration) {
        sleep_while(&self.0, entered, Some(timeout));
    }

    /// May miss one who is about to sleep, so a [`call_all`](Self::call_all) has to follow.
    pub fn call_one(&self) {
        if self.0.load(SeqCst) & 1 != 0 {
            wake(&self.0, 1);
        }
    }

    pub fn call_all(&self) {
        if self.0.update(SeqCst, SeqCst, |n| n.wrapping_add(n & 1)) & 1 != 0 {
            wake(&self.0, i32::MAX);
        }
    }
}
