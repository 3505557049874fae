//! Takes the entries whose bytes are in the queue. A batch is taken whole or not at all.

use std::sync::atomic::Ordering::Relaxed;

use race_logfile::{HEADER_BYTES, Header, Offset, RawEntry, Stretch, Type};

use super::{Consumer, Place};
use crate::queue::{QueueRecord, parcel::is_parcel, ring::Memory, sweep::sweep};

impl Consumer {
    /// Takes ordinary entries until it has `enough_bytes`, but no more than `most_bytes`. If there
    /// were any, it shows them to `observe` and returns the place before the last entry or batch.
    pub fn take_stretch(
        &mut self,
        enough_bytes: u64,
        most_bytes: u64,
        is_owed: impl Fn(Type) -> bool,
        observe: impl FnOnce(&Stretch<'_>),
    ) -> Option<Place> {
        let most_bytes = most_bytes.min(self.tail - self.end.position);
        let limits = [enough_bytes.min(most_bytes), most_bytes];
        // SAFETY: this is the consumer, and both limits end by a tail that it has read.
        let (last, end) =
            unsafe { sweep(&self.queue, self.end, self.log, limits, is_owed, observe) }?;
        self.end = end;
        Some(last)
    }

    /// The header of the next record, if it is a copied entry or begins a batch. Otherwise it says
    /// what the record is, and steps over it if it was abandoned.
    pub fn peek_copy(&mut self) -> Result<Header, QueueRecord> {
        match self.queue.inspect(self.end.position, self.tail) {
            QueueRecord::Committed(header) if header.is_batched() && !self.is_batch_next() => {
                Err(QueueRecord::Scribble)
            }
            QueueRecord::Committed(header) if !is_parcel(&header) => Ok(header),
            QueueRecord::Abandoned(size) => {
                self.pass_to(self.end.position + size);
                Err(QueueRecord::Abandoned(size))
            }
            other => Err(other),
        }
    }

    /// Whether the next records are such as a producer's batch consists of.
    fn is_batch_next(&self) -> bool {
        for (index, (record, _)) in self.queue.records(self.end.position, self.tail).enumerate() {
            match record {
                QueueRecord::Committed(header) if header.continues() == (index > 0) => {
                    if header.kind.is_own() || !header.has_more() {
                        return !header.kind.is_own();
                    }
                }
                _ => break,
            }
        }
        false
    }

    /// Takes the entry or batch that [`peek_copy`](Self::peek_copy) has found, and shows each entry
    /// to `observe`.
    pub fn take_copy(&mut self, mut observe: impl FnMut(Offset, RawEntry<'_>)) {
        loop {
            let Place { position, offset, .. } = self.end;
            let QueueRecord::Committed(header) = self.queue.inspect(position, self.tail) else {
                panic!("a stray write has hit the queue at position {}", position.0);
            };
            let end = position + header.size_bytes().into();
            self.end = Place { position: end, ..self.end.after(&header) };
            let body = self.bytes(position + HEADER_BYTES as u64..end);
            observe(offset, RawEntry::split(header, body));
            let checks = self.queue.ring.memory().word(position + 16);
            let binding = self.queue.salt.bind(position.0);
            checks.store(binding.rebind(checks.load(Relaxed), self.log.at(offset)), Relaxed);
            if !header.has_more() {
                return;
            }
        }
    }

    /// `next`, which is the next entry's header, and those of the rest of its batch.
    pub fn batch_of(&self, next: Header) -> impl Iterator<Item = Header> {
        let mut behind = self.headers_after_next();
        std::iter::successors(Some(next), move |last| last.has_more().then(|| behind.next())?)
    }

    /// The headers of the committed records that follow the next one.
    pub fn headers_after_next(&self) -> impl Iterator<Item = Header> {
        let records = self.queue.records(self.end.position, self.tail).skip(1);
        records.filter_map(|(record, _)| match record {
            QueueRecord::Committed(header) => Some(header),
            _ => None,
        })
    }
}
