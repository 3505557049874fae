//! Declares types in the part, just ahead of the entries that need them.

use race_logfile::Header;

use super::{Stop, Writer};
use crate::Observer;

impl<O: Observer> Writer<O> {
    /// Whether the part can take the next entry as it is, with the rest of its batch.
    pub(super) fn can_take(&self, next: Header) -> bool {
        let size_bytes = self.declarations.bytes_for(self.consumer.batch_of(next));
        !self.awaits_declaration(next) && self.part.has_room(self.consumer.end().offset, size_bytes)
    }

    fn awaits_declaration(&self, next: Header) -> bool {
        self.consumer.batch_of(next).any(|header| self.declarations.owes(header.kind))
    }

    /// Ends the round before an entry that the part cannot take as it is.
    pub(super) fn make_way(&mut self, next: Header) -> Stop {
        if self.awaits_declaration(next) {
            self.undeclared = Some(next);
        } else {
            self.part.has_ended = true;
        }
        Stop::Break
    }

    /// Leads the round with the declarations that `next` and its batch wait for. Those that the entries
    /// behind would wait for come too, or each would cost a write of its own.
    pub(super) fn declare_ahead(&mut self, next: Header) {
        let start = self.consumer.end().offset;
        let first_bytes = self.declarations.bytes_for(self.consumer.batch_of(next));
        if !self.part.has_room(start, first_bytes) {
            (self.undeclared, self.part.has_ended) = (Some(next), true);
            return;
        }
        let before_soft_limit = self.part.soft_limit_after(start) - start.byte;
        let most_bytes = self.part.round_bytes().min(self.part.room(start)).min(before_soft_limit);
        let (mut due, mut bytes) = (Vec::new(), first_bytes);
        due.extend(self.consumer.batch_of(next).filter_map(|it| self.declarations.pay(it.kind)));
        for behind in self.consumer.headers_after_next().skip_while(Header::continues) {
            bytes = bytes.saturating_add(self.declarations.bytes_for([behind]));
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
