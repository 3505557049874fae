//! Appending in place: the caller writes the payload straight into the queue.

use std::ops::{Deref, DerefMut};

use race_logfile::Header;

use super::{Appended, Appender, Ticket};
use crate::{AppendError, queue::Slot};

/// A payload to fill in place: zeros at first, and aligned to 8. Dropping it appends nothing.
#[must_use = "nothing is appended until the claim is committed"]
pub struct Claim<'a> {
    pub(super) appender: &'a Appender,
    pub(super) slot: Slot<'a>,
    pub(super) header: Header,
}

impl Claim<'_> {
    /// Publishes the entry, in the place in the order that it took when it was claimed.
    #[inline]
    pub fn commit(self) -> Appended {
        if self.appender.is_forked() {
            return Err(AppendError::Forked);
        }
        let ticket = Ticket(self.slot.range().end);
        self.slot.commit(&self.header);
        self.appender.confirm(ticket)
    }
}

impl Deref for Claim<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.slot.body()[..self.header.payload_bytes()]
    }
}

impl DerefMut for Claim<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.slot.body_mut()[..self.header.payload_bytes()]
    }
}
