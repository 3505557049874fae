//! Takes out of a salvage what is left of the batches that the queue does not hold whole.

use std::mem;

use super::salvage::{Find, Salvage};
use crate::queue::Position;

/// A batch whose last entry has not been met yet.
#[derive(Clone, Copy)]
struct OpenBatch {
    /// Its first entry among the finds that are kept.
    first_find: usize,
    start: Position,
    end: Position,
}

impl Salvage {
    /// Such a batch and the holes in it become one gap. Returns false if the queue ends within one.
    pub(super) fn drop_broken_batches(&mut self) -> bool {
        let (mut open, mut is_dropping) = (None::<OpenBatch>, false);
        for (position, find) in mem::take(&mut self.finds) {
            let header = matches!(find, Find::Entry).then(|| self.header_at(position));
            let continues = header.is_some_and(|header| header.continues());
            if let Some(broken) = open.take_if(|open| !continues || open.end != position) {
                self.finds.truncate(broken.first_find);
                self.note_broken_batch(broken.start);
                is_dropping = true;
            }
            if continues && open.is_none() {
                self.note_broken_batch(position);
                is_dropping = true;
            } else if !(is_dropping && self.is_hole(find)) {
                let first =
                    OpenBatch { first_find: self.finds.len(), start: position, end: position };
                open = header.filter(|header| header.has_more()).map(|header| OpenBatch {
                    end: position + header.size_bytes().into(),
                    ..open.unwrap_or(first)
                });
                self.finds.push((position, find));
                is_dropping = false;
            }
        }
        open.inspect(|broken| self.finds.truncate(broken.first_find)).is_none()
    }

    fn note_broken_batch(&mut self, position: Position) {
        if !self.finds.last().is_some_and(|&(_, find)| self.is_hole(find)) {
            self.add_gap(position, self.hole());
        }
    }

    fn is_hole(&self, find: Find) -> bool {
        matches!(find, Find::Gap(index) if self.gaps[index].casts_doubt() && !self.gaps[index].is_of_crash())
    }
}
