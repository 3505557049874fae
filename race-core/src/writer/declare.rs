//! Declares types in the part, just ahead of the entries that need them.

use race_logfile::Header;

use super::{Stop, Writer};
use crate::Observer;

impl<O: Observer> Writer<O> {
    /// Ends the round before an entry that the part cannot take as it is.
    pub(super) fn make_way(&mut self, next: Header) -> Stop {
        if self.declarations.owes(next.kind) {
            self.undeclared = Some(next);
        } else {
            self.part.has_ended = true;
        }
        Stop::Break
    }

    /// Leads the round with the declaration that `next` waits for. Those that the entries behind it
    /// would wait for come too, or each would cost a write of its own.
    pub(super) fn declare_ahead(&mut self, next: Header) {
        let start = self.consumer.end().offset;
        let first_bytes = self.declarations.owed_bytes(next.kind) + next.size_bytes();
        if !self.part.has_room(start, first_bytes) {
            (self.undeclared, self.part.has_ended) = (Some(next), true);
            return;
        }
        let before_soft_limit = self.part.soft_limit_after(start) - start.byte;
        let most_bytes = self.part.round_bytes().min(self.part.room(start)).min(before_soft_limit);
        let (mut due, mut bytes) = (Vec::from_iter(self.declarations.pay(next.kind)), first_bytes);
        for behind in self.consumer.headers_after_next() {
            let more_bytes = self.declarations.owed_bytes(behind.kind) + behind.size_bytes();
            bytes = bytes.saturating_add(more_bytes);
            if bytes > most_bytes {
                break;
            }
            due.extend(self.declarations.pay(behind.kind));
        }
        let is_fresh = self.part.is_fresh(start);
        due.iter().for_each(|declaration| self.add_own(declaration));
        if is_fresh {
            self.part.end_preamble(self.consumer.end().offset);
        }
    }
}
