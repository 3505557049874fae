//! The records that are on their way. Acknowledgements come in any order, and the cursor may pass none that is missing.

use std::collections::VecDeque;

use racelog::{Offset, Time, Type};

use crate::freshness::is_stale;

/// librdkafka's own limit counts neither keys nor headers, so the bound on memory is kept here.
const MAX_BYTES: usize = 32 << 20;
const MAX_RECORDS: usize = 50_000;

/// A record's number among those sent through one window.
pub(crate) type Serial = usize;

/// What is remembered of a record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sent {
    pub offset: Offset,
    /// Where to read from to send it again: a reader cannot begin within a batch of the log's.
    pub resume: Offset,
    pub kind: Type,
    pub size_bytes: usize,
    pub at: Time,
}

/// The records from the oldest that is not acknowledged to the newest.
#[derive(Default)]
pub(crate) struct InFlight {
    slots: VecDeque<InFlightRecord>,
    first: Serial,
    size_bytes: usize,
}

struct InFlightRecord {
    sent: Sent,
    acknowledged: bool,
}

impl InFlight {
    /// A record above the limit is let in alone.
    pub fn has_room_for(&self, size_bytes: usize) -> bool {
        self.is_empty()
            || (self.slots.len() < MAX_RECORDS && self.size_bytes + size_bytes <= MAX_BYTES)
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The serial that the next record gets.
    pub fn next_serial(&self) -> Serial {
        self.first + self.slots.len()
    }

    pub fn push(&mut self, sent: Sent) {
        self.size_bytes += sent.size_bytes;
        self.slots.push_back(InFlightRecord { sent, acknowledged: false });
    }

    /// Returns how many records left the window: none while one before them is missing.
    pub fn acknowledge(&mut self, serial: Serial) -> usize {
        let first = self.first;
        self.slots[serial - first].acknowledged = true;
        while let Some(InFlightRecord { sent, acknowledged: true }) = self.slots.front() {
            self.size_bytes -= sent.size_bytes;
            self.first += 1;
            self.slots.pop_front();
        }
        self.first - first
    }

    pub fn is_acknowledged(&self, serial: Serial) -> bool {
        serial < self.first || self.slots[serial - self.first].acknowledged
    }

    /// A record that is not acknowledged.
    pub fn get(&self, serial: Serial) -> Sent {
        self.slots[serial - self.first].sent
    }

    /// Whether a record has been on its way for so long that it needs a new timestamp.
    pub fn is_stale(&self, now: Time) -> bool {
        self.slots.front().is_some_and(|slot| is_stale(slot.sent.at, now))
    }

    /// Where to read from to get the oldest entry that is not acknowledged.
    pub fn oldest(&self) -> Option<Offset> {
        self.slots.front().map(|slot| slot.sent.resume)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(byte: u32, size_bytes: usize) -> Sent {
        let offset = Offset { part: 1, byte };
        Sent { offset, resume: offset, kind: Type(1), size_bytes, at: Time(0) }
    }

    #[test]
    fn acknowledgements_behind_a_hole_move_nothing_until_it_closes() {
        let mut window = InFlight::default();
        for byte in [64, 128, 192, 256] {
            window.push(sent(byte, 10));
        }
        assert_eq!((window.acknowledge(2), window.acknowledge(1)), (0, 0));
        assert_eq!(window.oldest(), Some(Offset { part: 1, byte: 64 }));
        assert!(window.is_acknowledged(2) && !window.is_acknowledged(0));

        assert_eq!(window.acknowledge(0), 3);
        assert_eq!(window.oldest(), Some(Offset { part: 1, byte: 256 }));
    }

    #[test]
    fn it_is_bounded_in_records_even_behind_a_hole() {
        let mut window = InFlight::default();
        window.push(sent(64, 0));
        for serial in 1..MAX_RECORDS {
            window.push(sent(64, 0));
            window.acknowledge(serial);
        }
        assert!(!window.has_room_for(0));
    }

    #[test]
    fn it_goes_stale_while_a_record_waits_for_hours() {
        let (mut window, minutes) =
            (InFlight::default(), |count: i64| Time(count * 60_000_000_000));
        window.push(sent(64, 0));
        window.push(Sent { at: minutes(100), ..sent(128, 0) });
        assert!(!window.is_stale(minutes(50)) && window.is_stale(minutes(120)));
        window.acknowledge(0);
        assert!(!window.is_stale(minutes(120)));
    }

    #[test]
    fn a_record_above_the_limit_in_bytes_goes_alone() {
        let mut window = InFlight::default();
        assert!(window.has_room_for(2 * MAX_BYTES));
        window.push(sent(64, 2 * MAX_BYTES));
        assert!(!window.has_room_for(1));
        window.acknowledge(0);
        window.push(sent(128, 1));
        assert!(window.has_room_for(1));
    }
}
