//! Entries that are appended as one.

use std::iter;

use race_logfile::{HEADER_BYTES, Header, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, RawEntry, Time, Type};
use zerocopy::IntoBytes;

use super::admission::{ENDED, Terms};
use super::{Appended, Appender, Ticket};
use crate::{AppendError, error::MAX_BATCH_BYTES};

/// The entries of a batch, as they will lie in the queue but for their stamps, batch bits and checks.
#[derive(Clone, Debug, Default)]
pub struct RawBatch {
    /// What follows the entries is left over from earlier use.
    words: Vec<u64>,
    size_bytes: usize,
    count: usize,
}

impl RawBatch {
    /// Forgets the entries, and keeps their memory.
    #[inline]
    pub fn clear(&mut self) {
        (self.size_bytes, self.count) = (0, 0);
    }

    /// How many entries it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether it holds none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// What its entries take in the queue, and in the log.
    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// Adds an entry, and returns the room for its payload, all of which the caller must write.
    #[inline(always)]
    pub fn add(
        &mut self,
        kind: Type,
        key: Option<&[u8]>,
        is_delete: bool,
        payload_bytes: usize,
    ) -> Result<&mut [u8], AppendError> {
        let key_bytes = key.map(<[u8]>::len);
        if kind.is_reserved() {
            return Err(AppendError::ReservedType);
        } else if payload_bytes > MAX_PAYLOAD_BYTES {
            return Err(AppendError::PayloadTooLarge);
        } else if key_bytes > Some(MAX_KEY_BYTES) {
            return Err(AppendError::KeyTooLong);
        }
        let header = Header::new(kind, Time(0), payload_bytes, key_bytes).deleting(is_delete);
        let (start, end) = (self.size_bytes, self.size_bytes + header.size_bytes() as usize);
        if self.words.len() < end / 8 {
            self.grow(end)?;
        }
        (self.size_bytes, self.count) = (end, self.count + 1);
        // The padding lies in the last word.
        self.words[end / 8 - 1] = 0;
        let (head, body) = self.words.as_mut_bytes()[start..end].split_at_mut(HEADER_BYTES);
        head.copy_from_slice(header.unsealed().as_bytes());
        let (payload, rest) = body.split_at_mut(payload_bytes);
        key.inspect(|key| rest[..key.len()].copy_from_slice(key));
        Ok(payload)
    }

    #[cold]
    fn grow(&mut self, size_bytes: usize) -> Result<(), AppendError> {
        if size_bytes > MAX_BATCH_BYTES as usize {
            return Err(AppendError::BatchTooLarge { limit_bytes: MAX_BATCH_BYTES });
        }
        self.words.resize(size_bytes / 8, 0);
        Ok(())
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        &self.words.as_bytes()[..self.size_bytes]
    }

    /// Its entries, which have no stamps yet.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = RawEntry<'_>> {
        let mut rest = self.bytes();
        iter::from_fn(move || {
            let header = Header::from_words(Header::words(rest)?);
            let entry;
            (entry, rest) = rest.split_at(header.size_bytes() as usize);
            Some(RawEntry::split(header, &entry[HEADER_BYTES..]))
        })
    }
}

impl Appender {
    /// Appends the entries of `batch` side by side and with one stamp: `time`, or else the clock's.
    /// An empty one gets a ticket for all that came before.
    #[inline]
    pub fn commit(&self, batch: &RawBatch, time: Option<Time>) -> Appended {
        let (size, terms) = (batch.size_bytes as u64, Terms::default());
        let limit_bytes = self.queue.limits.max_record_bytes;
        let outcome = if batch.is_empty() {
            self.commit_nothing()
        } else if size > limit_bytes {
            Err(self.refuse(terms, AppendError::BatchTooLarge { limit_bytes: limit_bytes as u32 }))
        } else if !self.key_sizes.is_empty() && !self.keys_fit(batch) {
            Err(self.refuse(terms, AppendError::KeyMisfit))
        } else {
            let time = time.unwrap_or_else(|| self.clock.now());
            self.claim(size, terms, time).and_then(|slot| {
                let ticket = Ticket(slot.range().end);
                slot.commit_batch(batch.bytes(), time);
                self.confirm(ticket)
            })
        };
        // The refusal has counted the first entry.
        outcome.inspect_err(|_| self.queue.count_refusals(batch.count.saturating_sub(1) as u64))
    }

    #[inline]
    fn keys_fit(&self, batch: &RawBatch) -> bool {
        batch.iter().all(|entry| {
            entry.key.is_none_or(|key| self.key_sizes.admits(entry.header.kind, key.len()))
        })
    }

    #[cold]
    fn commit_nothing(&self) -> Appended {
        if self.is_forked() {
            Err(AppendError::Forked)
        } else if self.queue.flags() & ENDED != 0 {
            Err(self.why_ended())
        } else {
            Ok(Ticket(self.queue.tail()))
        }
    }
}
