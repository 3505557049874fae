//! Entries that are appended as one.

use std::iter;

use race_logfile::crc::{Crc, CrcInstruction, SHORT_BYTES};
use race_logfile::{HEADER_BYTES, Header, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, RawEntry, Time, Type};
use zerocopy::IntoBytes;

use super::admission::{ENDED, Terms};
use super::{Appended, Appender, Ticket};
use crate::queue::{Slot, UNSUMMED, words};
use crate::{AppendError, error::MAX_BATCH_BYTES, sys::cpu};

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

    /// Adds a copy of an entry.
    #[inline(always)]
    pub fn copy(
        &mut self,
        kind: Type,
        key: Option<&[u8]>,
        is_delete: bool,
        payload: &[u8],
    ) -> Result<(), AppendError> {
        let (sum_word, body) = self.add(kind, key.map(<[u8]>::len), is_delete, payload.len())?;
        let key = key.unwrap_or_default();
        let Some(unit) = CrcInstruction::detect().filter(|_| size_of_val(body) <= SHORT_BYTES)
        else {
            with_key(body, payload.len(), key).copy_from_slice(payload);
            return Ok(());
        };
        // Summing on the way costs next to nothing, and shortens the commit.
        let (mut next, mut sum) = (0, Crc::NEW);
        words::for_each(payload, key, |word| {
            body[next] = word;
            (next, sum) = (next + 1, unit.add(sum, word));
        });
        *sum_word = sum.value().into();
        Ok(())
    }

    /// Adds an entry that is no delete, and returns its payload, which is zeros.
    #[inline(always)]
    pub fn claim(
        &mut self,
        kind: Type,
        key: Option<&[u8]>,
        payload_bytes: usize,
    ) -> Result<&mut [u8], AppendError> {
        let (_, body) = self.add(kind, key.map(<[u8]>::len), false, payload_bytes)?;
        let payload = with_key(body, payload_bytes, key.unwrap_or_default());
        payload.fill(0);
        Ok(payload)
    }

    /// Adds a header, and returns its word for the body's sum, and the room for the body.
    #[inline(always)]
    fn add(
        &mut self,
        kind: Type,
        key_bytes: Option<usize>,
        is_delete: bool,
        payload_bytes: usize,
    ) -> Result<(&mut u64, &mut [u64]), AppendError> {
        if kind.is_reserved() {
            return Err(AppendError::ReservedType);
        } else if payload_bytes > MAX_PAYLOAD_BYTES {
            return Err(AppendError::PayloadTooLarge);
        } else if key_bytes > Some(MAX_KEY_BYTES) {
            return Err(AppendError::KeyTooLong);
        }
        let header = Header::new(kind, UNSUMMED, payload_bytes, key_bytes).deleting(is_delete);
        let (start, end) = (self.size_bytes, self.size_bytes + header.size_bytes() as usize);
        if self.words.len() < end / 8 {
            self.grow(end)?;
        }
        (self.size_bytes, self.count) = (end, self.count + 1);
        let (head, body) = self.words[start / 8..end / 8].split_at_mut(HEADER_BYTES / 8);
        head.copy_from_slice(&header.unsealed());
        Ok((&mut head[1], body))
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
    fn used_words(&self) -> &[u64] {
        &self.words[..self.size_bytes / 8]
    }

    /// Its entries, whose stamps mean nothing yet.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = RawEntry<'_>> {
        let mut rest = self.used_words().as_bytes();
        iter::from_fn(move || {
            let header = Header::from_words(Header::words(rest)?);
            let entry;
            (entry, rest) = rest.split_at(header.size_bytes() as usize);
            Some(RawEntry::split(header, &entry[HEADER_BYTES..]))
        })
    }
}

/// Writes the key and the padding of a body, and returns the room for its payload.
#[inline(always)]
fn with_key<'a>(body: &'a mut [u64], payload_bytes: usize, key: &[u8]) -> &'a mut [u8] {
    if let Some(padded) = body.last_mut() {
        *padded = 0;
    }
    let (payload, rest) = body.as_mut_bytes().split_at_mut(payload_bytes);
    rest[..key.len()].copy_from_slice(key);
    payload
}

impl Appender {
    /// Appends the entries of `batch` side by side and with one stamp: `time`, or else the clock's.
    /// An empty one gets a ticket for all that came before.
    #[inline(always)]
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
            self.claim_and_stamp(size, time).and_then(|(slot, time)| {
                let ticket = Ticket(slot.range().end);
                slot.commit_batch(batch.used_words(), time);
                self.confirm(ticket)
            })
        };
        // The refusal has counted the first entry.
        outcome.inspect_err(|_| self.queue.count_refusals(batch.count.saturating_sub(1) as u64))
    }

    #[inline(always)]
    fn claim_and_stamp(
        &self,
        size: u64,
        time: Option<Time>,
    ) -> Result<(Slot<'_>, Time), AppendError> {
        let terms = Terms::default();
        if time.is_none() && self.short_path.is_some() {
            // As in a short append, the claim need not wait for the counter to be converted.
            let ticks = cpu::ticks();
            if let Ok(slot) = self.queue.claim(size, self.spare(terms), 0) {
                return Ok((slot, self.clock.at(ticks)));
            }
        }
        let time = time.unwrap_or_else(|| self.clock.now());
        Ok((self.claim(size, terms, time)?, time))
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
