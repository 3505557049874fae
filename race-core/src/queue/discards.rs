//! The count and the time span of discarded entries. They are kept in the queue's file, so that a
//! crash does not make a discard silent.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use race_logfile::{Gap, GapCause, Salt, Time, TimeSpan};

const BEGUN: usize = 0;
const COUNTED: usize = 1;
const FIRST: usize = 2;
const LAST: usize = 3;

/// The counts start at the salt and rise in steps of this, so that a scribble does not pass for one.
const STEP: u64 = 0x9E37_79B9_7F4A_7C15;
const STEP_INVERSE: u64 = 0xF1DE_83E1_9937_733D;
const _: () = assert!(STEP.wrapping_mul(STEP_INVERSE) == 1);

fn count(word: u64, salt: Salt) -> u64 {
    word.wrapping_sub(salt.0).wrapping_mul(STEP_INVERSE)
}

/// Four words of the queue's header.
pub struct Discards<'a> {
    words: &'a [AtomicU64],
    salt: Salt,
}

/// Maps times to unsigned words of the same order.
fn word(time: Time) -> u64 {
    time.0 as u64 ^ 1 << 63
}

fn span(first: u64, last: u64) -> TimeSpan {
    let time = |word: u64| Time((word ^ 1 << 63) as i64);
    TimeSpan { first: time(first), last: time(last) }
}

fn gap(entries: u64, times: TimeSpan) -> Gap {
    Gap { entries: Some(entries), times: times.ends(), ..Gap::new(GapCause::Discarded) }
}

impl<'a> Discards<'a> {
    pub fn new(words: &'a [AtomicU64], salt: Salt) -> Self {
        Self { words, salt }
    }

    pub fn reset(&self) {
        let values = [self.salt.0, self.salt.0, word(Time::MAX), word(Time::MIN)];
        self.words.iter().zip(values).for_each(|(at, value)| at.store(value, SeqCst));
    }

    /// Lock-free and async-signal-safe.
    pub fn add(&self, time: Time) {
        self.words[BEGUN].fetch_add(STEP, SeqCst);
        self.cover(TimeSpan::at(time));
        self.words[COUNTED].fetch_add(STEP, SeqCst);
    }

    fn cover(&self, times: TimeSpan) {
        self.words[FIRST].fetch_min(word(times.first), SeqCst);
        self.words[LAST].fetch_max(word(times.last), SeqCst);
    }

    pub fn total(&self) -> u64 {
        count(self.words[COUNTED].load(SeqCst), self.salt)
    }

    /// The gap for the discards between two readings of the total.
    pub fn take(&self, [recorded, total]: [u64; 2]) -> Gap {
        let first = self.words[FIRST].swap(word(Time::MAX), SeqCst);
        let times = span(first, self.words[LAST].swap(word(Time::MIN), SeqCst));
        if count(self.words[BEGUN].load(SeqCst), self.salt) != total {
            // These times may include a discard that the next gap will count.
            self.cover(times);
        }
        gap(total.wrapping_sub(recorded), times)
    }

    /// The gap for what a dead writer's `words` count beyond `recorded`. `times_are_whole` is false
    /// if it had taken some of their times for a gap that it did not live to write.
    pub fn salvage(words: &[u64], salt: Salt, recorded: u64, times_are_whole: bool) -> Option<Gap> {
        let entries = count(words[COUNTED], salt).wrapping_sub(recorded);
        let times = if times_are_whole { span(words[FIRST], words[LAST]) } else { TimeSpan::EMPTY };
        (1..1 << 40).contains(&entries).then(|| gap(entries, times))
    }
}
