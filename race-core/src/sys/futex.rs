//! Sleeping and waking on a futex, with no lock, so that a signal handler may do the waking.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::thread::futex;

pub fn sleep_while(word: &AtomicU32, value: u32, timeout: Option<Duration>) {
    let timeout = timeout.and_then(|timeout| futex::Timespec::try_from(timeout).ok());
    // However the wait ends, the caller looks again at what it waits for.
    let _ = futex::wait(word, futex::Flags::PRIVATE, value, timeout.as_ref());
}

pub fn wake(word: &AtomicU32, most: i32) {
    let _ = futex::wake(word, futex::Flags::PRIVATE, most as u32);
}

const IDLE: u32 = 0;
const SENT: u32 = 1;
const AWAITED: u32 = 2;

/// Wakes one thread. If that thread is not waiting, its next wait ends at once.
#[derive(Default)]
pub struct Wakeup(AtomicU32);

impl Wakeup {
    pub fn send(&self) {
        if self.0.swap(SENT, SeqCst) == AWAITED {
            wake(&self.0, 1);
        }
    }

    /// Returns whether it was woken.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        if self.0.compare_exchange(IDLE, AWAITED, SeqCst, SeqCst).is_ok() {
            sleep_while(&self.0, AWAITED, timeout);
        }
        self.0.swap(IDLE, SeqCst) == SENT
    }
}
