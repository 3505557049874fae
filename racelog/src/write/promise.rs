//! A snapshot that the application owes.

use std::time::Instant;

use race_core::Appender;
use race_snapshot::supplied_key;

use super::recorder::Notice;
use crate::{Error, ErrorKind, Result, Type};

/// The application's promise of its own snapshot of one type, for one cut. If it is dropped, or
/// misses `snapshot-timeout`, the whole snapshot is written without it and says so.
#[must_use = "dropping a promise gives the snapshot up"]
pub struct Promise {
    appender: Appender,
    id: u64,
    kind: Type,
    deadline: Option<Instant>,
    is_kept: bool,
}

impl Promise {
    pub(super) fn new(appender: Appender, id: u64, kind: Type, deadline: Option<Instant>) -> Self {
        Self { appender, id, kind, deadline, is_kept: false }
    }

    /// The type that it was made for.
    pub fn kind(&self) -> Type {
        self.kind
    }

    /// Keeps the promise, with the application's state as it was at the cut.
    pub fn supply(mut self, snapshot: &[u8]) -> Result<()> {
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            let message = format!("the snapshot of type {} came after snapshot-timeout", self.kind);
            return Err(Error::new(ErrorKind::TimedOut, message));
        }
        let key = supplied_key(self.kind, self.id);
        self.appender.own_entry(Type::SUPPLIED_SNAPSHOT).key(&key).copy(snapshot)?;
        self.is_kept = true;
        Ok(())
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if !self.is_kept {
            // If even this finds no room, the timeout has the same effect.
            let _ = self.appender.try_send(Notice::Withdraw(self.id, self.kind));
        }
    }
}
