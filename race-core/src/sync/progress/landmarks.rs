//! Finds the place in the log of a ticket, which is a place in the queue.
//!
//! The two advance in step, except where a part begins, RACE adds an entry of its own, or a parcel
//! stands for an entry of another size. So one landmark serves for all the rounds between two of those.

use std::ops::Range;

use race_logfile::Offset;

use super::{Mark, Progress};
use crate::queue::Position;

/// At this many, the older ones are thinned out, and their tickets get wider ranges.
const MOST_LANDMARKS: usize = 1024;

/// The end of a round. See [`Mark`].
#[derive(Clone, Copy, Default)]
struct Landmark {
    position: Position,
    plain_from: Position,
    offset: Offset,
}

impl Landmark {
    /// The offset at a position that is not before `plain_from`.
    fn offset_at(&self, position: Position) -> Option<Offset> {
        let byte = u64::from(self.offset.byte).checked_sub(self.position - position)?;
        Some(Offset::new(self.offset.part, byte as u32))
    }
}

#[derive(Default)]
pub struct Landmarks(Vec<Landmark>);

impl Landmarks {
    /// For a logger that begins at `offset`.
    pub fn new(offset: Offset) -> Self {
        Self(vec![Landmark { offset, ..Landmark::default() }])
    }

    pub fn note(&mut self, &Mark { position, plain_from, offset, .. }: &Mark) {
        let new = Landmark { position, plain_from, offset };
        match self.0.last_mut() {
            Some(last) if last.position >= position => {}
            Some(last)
                if last.plain_from == plain_from
                    && new.offset_at(last.position) == Some(last.offset) =>
            {
                *last = new
            }
            _ => self.0.push(new),
        }
        if self.0.len() == MOST_LANDMARKS {
            let mut indices = 0..;
            self.0.retain(|_| indices.next().is_some_and(|i| i % 2 == 0 || i > MOST_LANDMARKS / 2));
        }
    }

    fn locate(&self, ticket: Position) -> Option<Range<Offset>> {
        let index = self.0.partition_point(|landmark| landmark.position < ticket);
        let landmark = self.0.get(index)?;
        let end = landmark.offset_at(ticket.max(landmark.plain_from))?;
        let start = match index.checked_sub(1) {
            _ if ticket > landmark.plain_from => Offset::new(end.part, end.byte.saturating_sub(1)),
            before => before.map_or(Offset::ZERO, |before| self.0[before].offset),
        };
        Some(start..end)
    }
}

impl Progress {
    /// Once the entry before `ticket` is written, a range that holds its last byte.
    pub fn locate(&self, ticket: Position) -> Option<Range<Offset>> {
        self.lock().landmarks.locate(ticket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recent_tickets_are_found_exactly_and_old_ones_within_their_range() {
        let (mut mark, mut ends) = (Mark::default(), Vec::new());
        mark.offset = Offset::new(1, 64);
        let mut landmarks = Landmarks::new(mark.offset);
        for entry in 0..30_000 {
            if entry % 6 == 0 {
                (mark.offset, mark.plain_from) = (mark.offset.plus(56), mark.position);
            }
            (mark.position, mark.offset) = (mark.position + 32, mark.offset.plus(32));
            ends.push((mark.position, mark.offset));
            if entry % 2 == 1 {
                landmarks.note(&mark);
            }
        }
        assert!(landmarks.0.len() < MOST_LANDMARKS);
        assert_eq!(landmarks.locate(mark.position + 32), None);
        for (age, &(ticket, end)) in ends.iter().rev().enumerate() {
            let range = landmarks.locate(ticket).unwrap();
            assert!(range.start < end && end <= range.end, "{end} is not in {range:?}");
            assert!(age > 2000 || range == (Offset::new(1, end.byte - 1)..end), "{age}: {range:?}");
        }
    }
}
