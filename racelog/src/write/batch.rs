//! Entries that are appended as one.

use race_core::RawBatch;

use crate::schema::{KeyShape, Record};
use crate::{AppendError, IntoKey, Logger, Ticket, Time, Type};

/// Appends, puts and deletes that take effect together or not at all.
///
/// A batch holds copies, and belongs to no logger until it is committed. It keeps its memory, so one
/// that is used again allocates nothing. A call that fails adds nothing to it.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    entries: RawBatch,
    time: Option<Time>,
    /// Only the commit knows which integers these keys must become.
    integers: Vec<GivenInteger>,
    /// Room for the entries with their keys converted. A commit that fails leaves `entries` as they were.
    converted: RawBatch,
}

/// A key that was given as an integer.
#[derive(Clone, Copy, Debug)]
struct GivenInteger {
    /// Which of the batch's entries has it.
    index: usize,
    kind: Type,
    shape: KeyShape,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry without a key.
    #[inline(always)]
    pub fn append(&mut self, kind: Type, payload: &[u8]) -> Result<(), AppendError> {
        self.entries.copy(kind, None, false, payload)
    }

    /// Adds an entry that becomes the value of `key` in the state.
    #[inline(always)]
    pub fn put(&mut self, kind: Type, key: &[u8], payload: &[u8]) -> Result<(), AppendError> {
        self.entries.copy(kind, Some(key), false, payload)
    }

    /// Adds an entry that removes `key` from the state.
    #[inline]
    pub fn delete(&mut self, kind: Type, key: &[u8]) -> Result<(), AppendError> {
        self.delete_record(kind, key)
    }

    /// Adds a record without a key.
    #[inline]
    pub fn append_record(&mut self, kind: Type, record: &impl Record) -> Result<(), AppendError> {
        self.claim(kind, None, record.size_bytes()).map(|payload| record.fill(payload))
    }

    /// Adds a record that becomes the value of `key` in the state. If the key is an integer, the
    /// commit converts it to the one that its type [declares](Logger::declare_key), or fails.
    #[inline]
    pub fn put_record(
        &mut self,
        kind: Type,
        key: impl IntoKey,
        record: &impl Record,
    ) -> Result<(), AppendError> {
        self.claim_put(kind, key, record.size_bytes()).map(|payload| record.fill(payload))
    }

    /// Like [`delete`](Self::delete), for a key that may be a number.
    #[inline]
    pub fn delete_record(&mut self, kind: Type, key: impl IntoKey) -> Result<(), AppendError> {
        let integer = self.given_integer(kind, &key);
        self.entries.copy(kind, Some(&key.into_key(None)?), true, &[])?;
        self.integers.extend(integer);
        Ok(())
    }

    /// Adds an entry whose payload the caller writes in place: zeros at first, and aligned to 8.
    #[inline]
    pub fn claim(
        &mut self,
        kind: Type,
        key: Option<&[u8]>,
        payload_bytes: usize,
    ) -> Result<&mut [u8], AppendError> {
        self.entries.claim(kind, key, payload_bytes)
    }

    /// Like [`claim`](Self::claim), under a key that may be a number.
    #[inline]
    pub fn claim_put(
        &mut self,
        kind: Type,
        key: impl IntoKey,
        payload_bytes: usize,
    ) -> Result<&mut [u8], AppendError> {
        let integer = self.given_integer(kind, &key);
        let payload = self.entries.claim(kind, Some(&key.into_key(None)?), payload_bytes)?;
        self.integers.extend(integer);
        Ok(payload)
    }

    /// Stamps the entries with the caller's own time instead of that of the commit.
    pub fn set_time(&mut self, time: Time) {
        self.time = Some(time);
    }

    /// Forgets the entries and their time.
    #[inline]
    pub fn clear(&mut self) {
        self.entries.clear();
        self.integers.clear();
        self.time = None;
    }

    /// How many entries it holds.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// What its entries take in the queue and in the log, with their keys as they were given.
    pub fn size_bytes(&self) -> usize {
        self.entries.size_bytes()
    }

    /// What the commit must know of the next entry's key.
    #[inline(always)]
    fn given_integer(&self, kind: Type, key: &impl IntoKey) -> Option<GivenInteger> {
        Some(GivenInteger { index: self.len(), kind, shape: key.integer_shape()? })
    }

    /// The entries, with the keys that `logger` takes.
    #[inline(always)]
    fn entries_for(&mut self, logger: &Logger) -> Result<&RawBatch, AppendError> {
        let is_as_declared =
            |key: &GivenInteger| logger.key_shape(key.kind).is_none_or(|it| it == key.shape);
        if self.integers.iter().all(is_as_declared) {
            Ok(&self.entries)
        } else {
            self.convert_keys(logger)
        }
    }

    fn convert_keys(&mut self, logger: &Logger) -> Result<&RawBatch, AppendError> {
        let mut integers = self.integers.iter().peekable();
        self.converted.clear();
        for (index, entry) in self.entries.iter().enumerate() {
            let (kind, is_delete) = (entry.header.kind, entry.header.is_delete());
            let given = integers.next_if(|key| key.index == index);
            let given = given.and_then(|key| key.shape.number_key(entry.key?));
            let number = given.map(|key| logger.key(kind, key)).transpose()?;
            let key = number.as_deref().or(entry.key);
            self.converted.copy(kind, key, is_delete, entry.payload)?;
        }
        Ok(&self.converted)
    }
}

impl Logger {
    /// Appends all entries of `batch` or none: no crash, state or reader shows some without the others.
    /// It is then empty again. After an error it still has its entries. If that is `Closed` or
    /// `Stopped`, the next open may find them all the same: recover before you commit them again.
    #[inline]
    pub fn commit(&self, batch: &mut Batch) -> Result<Ticket, AppendError> {
        let time = batch.time;
        let ticket = self.core.commit(batch.entries_for(self)?, time)?;
        batch.clear();
        Ok(ticket)
    }
}
