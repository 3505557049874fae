//! The snapshots that an application supplied, for a copy of the log to take along.

use race_snapshot::{Role, Whole};

use crate::{Error, ErrorKind, Log, Offset, Query, Reader, Result, Time, Type};

/// What an application supplied for one cut.
#[derive(Clone, Debug)]
pub struct Supplied(Whole);

impl Supplied {
    /// It stands for all entries before this offset.
    pub fn cut(&self) -> Offset {
        self.0.cut
    }

    /// Each member's type and bytes, from the log that it was found in.
    pub fn read(&self, log: &Log) -> Result<Vec<(Type, Vec<u8>)>> {
        let mut reader = log.file.reader();
        let mut members = Vec::new();
        for member in self.0.members(Role::SUPPLIED) {
            if !reader.follow_link(member.link)? {
                let message = format!("the supplied snapshot at {} has gone", member.link);
                return Err(Error::new(ErrorKind::Expired, message));
            }
            members.push((member.kind, reader.entry().payload.into()));
        }
        Ok(members)
    }
}

impl Log {
    /// The supplied snapshots that hold for a copy of `query`'s entries, newest first: the copy has
    /// all that follows their cuts, and they stand for nothing that is too late for it.
    pub fn supplied_within(&self, query: &Query) -> Result<Vec<Supplied>> {
        let first = self.first_offset(query)?;
        let first_late = match query.until.and_then(|until| until.0.checked_add(1)) {
            Some(since) => {
                let late = Query { since: Some(Time(since)), ..Query::default() };
                Reader::new(self, &late, self.start(), Offset::MAX).next_entry()?
            }
            None => None,
        };
        let (mut found, mut limit) = (Vec::<Supplied>::new(), self.end());
        while let Some((link, whole)) = self.search_snapshots(limit)?.supplied
            && self.selects_all_from(query, first, whole.cut)?
        {
            limit = link;
            if first_late.is_none_or(|late| whole.cut <= late)
                && found.last().is_none_or(|newer| whole.cut < newer.cut())
            {
                found.push(Supplied(whole));
            }
        }
        Ok(found)
    }

    /// The cut of the newest one, from which on retention must keep the log.
    pub(crate) fn supplied_cut(&self) -> Result<Option<Offset>> {
        Ok(self.search_snapshots(self.end())?.supplied.map(|(_, whole)| whole.cut))
    }

    /// Whether the application has promised snapshots, so that its state is more than the entries.
    pub fn has_promised(&self) -> Result<bool> {
        Ok(self.search_snapshots(self.end())?.needs_supplied)
    }
}
