//! All of a log's entries as one sequence: the base, the parts, and a dead writer's queue.

use std::ops::Range;

use crate::{GapCause, Offset, RawEntry, RawItem, RawReader, Result, Step, Survey, base::Base};

/// What a dead writer accepted and did not write. See [`Survey::with_queue`].
pub trait DeadQueue: Send + Sync {
    /// The entry or gap number `index`. An entry's offset is [`Offset::in_queue`].
    fn item(&self, index: usize) -> Option<RawItem<'_>>;

    /// If it has items, what `race.types` held when they were read. The next writer changes that.
    fn declarations(&self) -> Option<&crate::DeclarationMap>;
}

/// Where the entry is that the chain has moved to.
#[derive(Clone, Copy)]
enum Origin {
    Base(Offset),
    Part,
    Queue(usize),
}

/// Reads a range of offsets. One that ends at [`Offset::MAX`] takes in the queue, and one that ends
/// at [`Survey::end`] leaves it out.
pub struct Chain {
    /// The middle link, for loops that must be fast. It keeps the position in the base too.
    pub parts: RawReader,
    base: Option<Base>,
    reads_base: bool,
    /// The next item of the queue, once the chain is past the parts, and the first not to read.
    next_queued: Option<usize>,
    queue_end: usize,
    /// The last item of the queue that continued no batch.
    queued_batch: usize,
    origin: Origin,
}

impl Chain {
    /// A chain at the very beginning. It gives a gap for what has expired.
    pub fn new(log: &Survey) -> Self {
        let (parts, origin) = (log.reader(), Origin::Part);
        Self {
            parts,
            base: None,
            reads_base: false,
            next_queued: None,
            queue_end: usize::MAX,
            queued_batch: 0,
            origin,
        }
    }

    /// Gives the base's entries in place of that gap. `base` is the one that the log starts from,
    /// if the caller has it open. Where retention overtakes the chain, it opens the new one.
    pub fn read_base(&mut self, base: Option<Base>) {
        (self.base, self.reads_base) = (base, true);
    }

    /// The log as the chain sees it.
    pub fn log(&self) -> &Survey {
        self.parts.log()
    }

    /// Sets the range to read. It starts at an entry, or at the end of one.
    pub fn seek(&mut self, Range { start, end }: Range<Offset>) {
        let parts_end = self.log().end();
        let is_beyond_log = start.written() > Some(parts_end);
        self.next_queued = start.queue_index();
        self.queue_end = end.queue_index().filter(|_| !is_beyond_log).unwrap_or(0);
        self.parts.seek(start.written().unwrap_or(parts_end)..end);
    }

    /// The end of all that has been read.
    pub fn position(&self) -> Offset {
        self.next_queued.map_or(self.parts.position(), Offset::in_queue)
    }

    /// Moves to the entry at `offset`. False if no valid entry is there.
    #[inline]
    pub fn follow_link(&mut self, offset: Offset) -> Result<bool> {
        if offset >= self.log().start() && offset.queue_index().is_none() {
            (self.origin, self.next_queued, self.queue_end) = (Origin::Part, None, 0);
            return self.parts.follow_link(offset);
        }
        self.seek(offset..Offset::MAX);
        let is_there = matches!(self.advance()?, Step::Entry) && self.offset() == offset;
        if !is_there {
            self.seek(offset..Offset::MAX);
        }
        Ok(is_there)
    }

    /// Moves to the next entry or gap.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Step> {
        self.origin = Origin::Part;
        if self.parts.advance_if(|_| true) { Ok(Step::Entry) } else { self.advance_slowly() }
    }

    #[inline(never)]
    fn advance_slowly(&mut self) -> Result<Step> {
        while !self.advance_in_base()? {
            match self.parts.advance()? {
                Step::Gap(gap) if gap.cause == GapCause::Expired && self.reads_base => {
                    self.base = self.parts.open_base()?;
                    self.reads_base = self.base.is_some();
                    self.parts.move_to(gap.from.unwrap_or_default());
                }
                Step::End => return Ok(self.advance_in_queue()),
                step => return Ok(step),
            }
        }
        Ok(Step::Entry)
    }

    fn advance_in_base(&mut self) -> Result<bool> {
        let Some(base) = &mut self.base else { return Ok(false) };
        let left = self.parts.position()..self.parts.until().min(base.header().end);
        if left.is_empty() {
            return Ok(false);
        }
        let found = base.seek(left.start)?.filter(|offset| left.contains(offset));
        // Only the order of offsets matters in the base, and not the sizes of their entries.
        self.parts.move_to(found.map_or(left.end, |at| Offset::from_bits(at.to_bits() + 1)));
        self.origin = found.map_or(Origin::Part, Origin::Base);
        Ok(found.is_some())
    }

    fn advance_in_queue(&mut self) -> Step {
        let index = self.next_queued.unwrap_or(0);
        let step = match self.log().queued(index).filter(|_| index < self.queue_end) {
            Some(RawItem::Entry(_, entry)) => {
                self.queued_batch =
                    if entry.header.continues() { self.queued_batch } else { index };
                Step::Entry
            }
            Some(RawItem::Gap(gap)) => Step::Gap(gap),
            None => return Step::End,
        };
        (self.origin, self.next_queued) = (Origin::Queue(index), Some(index + 1));
        step
    }

    /// The offset of the entry that the chain has moved to.
    #[inline(always)]
    pub fn offset(&self) -> Offset {
        match self.origin {
            Origin::Base(offset) => offset,
            Origin::Part => self.parts.offset(),
            Origin::Queue(index) => Offset::in_queue(index),
        }
    }

    /// The offset of the first entry of its batch, or its own if it is in none.
    #[inline(always)]
    pub fn batch_offset(&self) -> Offset {
        match self.origin {
            Origin::Base(offset) => offset,
            Origin::Part => self.parts.batch_offset(),
            Origin::Queue(_) => Offset::in_queue(self.queued_batch),
        }
    }

    /// The entries that follow it in its batch.
    pub fn rest_of_batch(&self) -> impl Iterator<Item = RawEntry<'_>> {
        let queued = self.next_queued.into_iter().flat_map(|next| next..);
        self.parts.rest_of_batch().chain(queued.map_while(|index| match self.log().queued(index) {
            Some(RawItem::Entry(_, entry)) if entry.header.continues() => Some(entry),
            _ => None,
        }))
    }

    /// The entry that the chain has just moved to.
    ///
    /// # Panics
    /// If its last move was not to an entry.
    #[inline(always)]
    pub fn entry(&self) -> RawEntry<'_> {
        match (self.origin, &self.base) {
            (Origin::Base(_), Some(base)) => base.entry(),
            (Origin::Queue(index), _)
                if let Some(RawItem::Entry(_, entry)) = self.log().queued(index) =>
            {
                entry
            }
            _ => self.parts.entry(),
        }
    }
}
