//! Memory that a writer shares with the test, in which it notes how each append went. A store to
//! it is there whenever the process dies.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{fs::File, ops::Deref, os::fd::AsRawFd, path::Path};

use racelog::{AppendError, Offset, Ticket};

use crate::script::Id;

pub const LANES: u8 = 8;
pub const APPENDS_PER_LANE: u32 = 4096;

/// How far the writer has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Starting,
    Opening,
    Appending,
    Closing,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The process died during the call, or just before or after it.
    Unknown,
    Discarded,
    Refused,
    Accepted(Ticket),
}

/// What is known of an append that was begun.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub id: Id,
    pub outcome: Outcome,
    pub informed: Option<Offset>,
}

#[repr(C)]
pub struct Ledger {
    phase: AtomicU64,
    begun: [AtomicU64; LANES as usize],
    /// The outcome and the informed offset.
    appends: [[[AtomicU64; 2]; APPENDS_PER_LANE as usize]; LANES as usize],
}

impl Ledger {
    pub fn enter(&self, phase: Phase) {
        self.phase.store(phase as u64, SeqCst);
    }

    pub fn phase(&self) -> Phase {
        use Phase::*;
        [Starting, Opening, Appending, Closing, Closed][self.phase.load(SeqCst) as usize]
    }

    pub fn begin(&self, id: Id) {
        self.begun[usize::from(id.lane)].store(u64::from(id.serial) + 1, SeqCst);
    }

    pub fn begun(&self) -> u64 {
        self.begun.iter().map(|count| count.load(SeqCst)).sum()
    }

    pub fn end(&self, id: Id, outcome: Result<Ticket, AppendError>) {
        let word = match outcome {
            Err(AppendError::Discarded) => 1,
            Err(_) => 2,
            Ok(ticket) => 3 + ticket.to_bits(),
        };
        self.words(id)[0].store(word, SeqCst);
    }

    pub fn inform(&self, id: Id, offset: Offset) {
        self.words(id)[1].store(offset.to_bits(), SeqCst);
    }

    /// All appends, lane by lane.
    pub fn attempts(&self, run: u16) -> Vec<Attempt> {
        let ids = (0..LANES).flat_map(|lane| {
            let begun = self.begun[usize::from(lane)].load(SeqCst) as u32;
            (0..begun).map(move |serial| Id { run, lane, serial })
        });
        let attempt = |id| {
            let [outcome, offset] = self.words(id).each_ref().map(|word| word.load(SeqCst));
            let outcome = match outcome {
                0 => Outcome::Unknown,
                1 => Outcome::Discarded,
                2 => Outcome::Refused,
                word => Outcome::Accepted(Ticket::from_bits(word - 3)),
            };
            Attempt { id, outcome, informed: (offset > 0).then(|| Offset::from_bits(offset)) }
        };
        ids.map(attempt).collect()
    }

    fn words(&self, id: Id) -> &[AtomicU64; 2] {
        &self.appends[usize::from(id.lane)][id.serial as usize]
    }
}

/// A ledger in a file.
pub struct SharedLedger(*mut libc::c_void);

impl SharedLedger {
    /// Maps the file, which is blank if it is new.
    pub fn map(path: &Path) -> Self {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let (file, size_bytes) = (file.unwrap(), size_of::<Ledger>());
        file.set_len(size_bytes as u64).unwrap();
        let (anywhere, access) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel picks an address that is free.
        let address = unsafe {
            libc::mmap(anywhere, size_bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
        };
        assert_ne!(address, libc::MAP_FAILED);
        Self(address)
    }
}

impl Deref for SharedLedger {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        // SAFETY: the mapping lasts as long as `self`, and any bits are valid atomics.
        unsafe { &*self.0.cast() }
    }
}

impl Drop for SharedLedger {
    fn drop(&mut self) {
        // SAFETY: every reference into the mapping borrowed `self`.
        unsafe { libc::munmap(self.0, size_of::<Ledger>()) };
    }
}
