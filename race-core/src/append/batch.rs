//! Entries that are appended as one.

use std::iter;

use race_logfile::{HEADER_BYTES, Header, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, RawEntry, Time, Type};
use zerocopy::IntoBytes;

use super::admission::{ENDED, Terms};
use super::{Appended, Appender, Ticket};
use crate::AppendError;

/// Appends, puts and deletes that take effect together or not at all.
///
/// A batch holds copies, and belongs to no logger until it is committed. It keeps its memory, so one
/// that is used again allocates nothing. A call that fails adds nothing to it.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The entries as they will lie in the queue, but for their stamps, batch bits and checks.
    /// What follows them is left over from earlier use.
    words: Vec<u64>,
    size_bytes: usize,
    count: usize,
    time: Option<Time>,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry without a key.
    #[inline]
    pub fn append(&mut self, kind: Type, payload: &[u8]) -> Result<(), AppendError> {
        self.add(kind, None, false, payload.len()).map(|room| room.copy_from_slice(payload))
    }

    /// Adds an entry that becomes the value of `key` in the state.
    #[inline]
    pub fn put(&mut self, kind: Type, key: &[u8], payload: &[u8]) -> Result<(), AppendError> {
        self.add(kind, Some(key), false, payload.len()).map(|room| room.copy_from_slice(payload))
    }

    /// Adds an entry that removes `key` from the state.
    #[inline]
    pub fn delete(&mut self, kind: Type, key: &[u8]) -> Result<(), AppendError> {
        self.add(kind, Some(key), true, 0).map(drop)
    }

    /// Adds an entry whose payload the caller writes in place: zeros at first, and aligned to 8.
    #[inline]
    pub fn claim(
        &mut self,
        kind: Type,
        key: Option<&[u8]>,
        payload_bytes: usize,
    ) -> Result<&mut [u8], AppendError> {
        let payload = self.add(kind, key, false, payload_bytes)?;
        payload.fill(0);
        Ok(payload)
    }

    /// Stamps the entries with the caller's own time instead of that of the commit.
    pub fn set_time(&mut self, time: Time) {
        self.time = Some(time);
    }

    /// Forgets the entries and their time.
    #[inline]
    pub fn clear(&mut self) {
        (self.size_bytes, self.count, self.time) = (0, 0, None);
    }

    /// How many entries it holds.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// What its entries take in the queue, and in the log.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// Returns the room for the payload.
    #[inline(always)]
    fn add(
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
            self.words.resize(end / 8, 0);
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

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        &self.words.as_bytes()[..self.size_bytes]
    }

    /// Its entries, which have no stamps yet.
    pub fn entries(&self) -> impl Iterator<Item = RawEntry<'_>> {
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
    /// Appends the entries of `batch` side by side and with one stamp, and empties it. After an error
    /// none was appended, and it still has them. An empty one gets a ticket for all that came before.
    #[inline]
    pub fn commit(&self, batch: &mut Batch) -> Appended {
        let (size, terms) = (batch.size_bytes as u64, Terms::default());
        let limit_bytes = self.queue.limits.max_record_bytes;
        let outcome = if batch.is_empty() {
            self.commit_nothing()
        } else if size > limit_bytes {
            Err(self.refuse(terms, AppendError::BatchTooLarge { limit_bytes: limit_bytes as u32 }))
        } else {
            let time = batch.time.unwrap_or_else(|| self.clock.now());
            self.claim(size, terms, time).and_then(|slot| {
                let ticket = Ticket(slot.range().end);
                slot.commit_batch(batch.bytes(), time);
                self.confirm(ticket)
            })
        };
        match outcome {
            Ok(_) => batch.clear(),
            // The refusal has counted the first entry.
            Err(_) => self.queue.count_refusals(batch.count.saturating_sub(1) as u64),
        }
        outcome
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
