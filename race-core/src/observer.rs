//! How indexes, snapshots and retention take part in the logger thread's work.

use std::{any::Any, time::Instant};

use race_logfile::{DeclarationMap, Offset, RawEntry, Stretch, Time, Type};

/// An entry of RACE's own. It bypasses the queue, so the logger thread never waits for itself.
#[derive(Clone, Debug)]
pub struct OwnEntry {
    /// One of RACE's own types.
    pub kind: Type,
    /// Its key, if it has one.
    pub key: Option<Vec<u8>>,
    /// Its payload.
    pub payload: Vec<u8>,
    /// The number of a part that ends with this entry, unless that part has ended already.
    pub ends_part: Option<u32>,
}

impl OwnEntry {
    /// An entry without a key that ends no part.
    pub fn new(kind: Type, payload: Vec<u8>) -> Self {
        Self { kind, key: None, payload, ends_part: None }
    }

    pub(crate) fn stamped(&self, time: Time) -> RawEntry<'_> {
        match &self.key {
            Some(key) => RawEntry::keyed(self.kind, time, key, Some(&self.payload)),
            None => RawEntry::new(self.kind, time, &self.payload),
        }
    }

    pub(crate) fn size_bytes(&self) -> u32 {
        self.stamped(Time(0)).header.size_bytes()
    }
}

/// Whether an observer has entries to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    /// It has none.
    None,
    /// It has some, which take turns with the queue's.
    Some,
    /// It has so many that the queue must wait, or memory would grow.
    Urgent,
}

/// Sees every entry on the logger thread, in order, and may add its own. `()` does nothing.
#[allow(unused_variables)]
pub trait Observer: Send + 'static {
    /// Neighbouring entries of the application's have got their offsets, and are about to be written.
    fn observe_stretch(&mut self, stretch: &Stretch<'_>);

    /// The same, for an entry that is in no stretch. The payload of an entry that came by
    /// reference is left out.
    fn observe(&mut self, offset: Offset, entry: RawEntry<'_>) {}

    /// A message that was sent through the queue has come up. All before `cut` has been observed.
    fn message(&mut self, message: Box<dyn Any + Send>, cut: Offset) {}

    /// The part has reached its soft limit. It goes on until an own entry or the hard limit ends it.
    fn soft_limit(&mut self, cut: Offset) {}

    /// The queue has drained for the last time. The backlog will still be written.
    fn closing(&mut self, cut: Offset) {}

    /// Called between rounds: after the next if the observer [is due](Self::is_due), and soon
    /// after its [`deadline`](Self::deadline).
    fn tick(&mut self, cut: Offset) {}

    /// Whether the observer wants a [`tick`](Self::tick).
    fn is_due(&self) -> bool {
        false
    }

    /// When an idle logger must wake up for this observer.
    fn deadline(&self) -> Option<Instant> {
        None
    }

    /// Whether [`next_entry`](Self::next_entry) has anything to give.
    fn backlog(&self) -> Backlog {
        Backlog::None
    }

    /// The next entry to write. It is observed before another is asked for.
    fn next_entry(&mut self) -> Option<OwnEntry> {
        None
    }

    /// The declarations that are in force where the log's parts end. It is asked once, first of all.
    fn take_declarations(&mut self) -> DeclarationMap {
        DeclarationMap::new()
    }

    /// The logger thread has begun a part, and written nothing to it yet.
    fn switched(&mut self) {}

    /// All before `end` is written.
    fn written(&mut self, end: Offset) {}

    /// All is written, and nothing will follow.
    fn closed(&mut self) {}
}

impl Observer for () {
    fn observe_stretch(&mut self, _: &Stretch<'_>) {}
}
