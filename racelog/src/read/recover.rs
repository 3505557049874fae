//! Gives an application its state back: a snapshot, and then the log after its cut.

use race_index::Positioner;
use race_logfile::{RawItem, RawReader};
use race_snapshot::{Role, Whole};

use super::replay::newest;
use crate::{At, Filter, Gap, GapCause, Item, Log, Offset, Query, Reader, Result, Semantic, Type};

/// What a search back through the whole snapshots found.
#[derive(Default)]
pub(super) struct Search {
    /// The newest supplied snapshot that is sound, and its offset.
    pub supplied: Option<(Offset, Whole)>,
    /// The newest snapshot of an application that has never promised one.
    keyed: Option<Whole>,
    pub needs_supplied: bool,
    damaged: Option<Offset>,
}

impl Log {
    /// Feeds `semantic` the snapshots that the application supplied, then the keyed state at their
    /// cut, then every entry after that cut. Without a supplied snapshot it feeds the whole log,
    /// unless `semantic` [needs only keys](Semantic::needs_only_keys).
    ///
    /// A snapshot that is damaged, or lacks a promised member, gives way to an older one. If
    /// retention overtakes the recovery, that is an error.
    ///
    /// The reader that it returns goes on from exactly where this ended. A standby lets it
    /// [`wait`](Reader::wait) and [`feed`](Reader::feed) in turn.
    pub fn recover(&self, semantic: &mut impl Semantic) -> Result<Reader> {
        let mut reader = self.file.reader();
        let whole = self.recovery_point(semantic)?;
        let supplied = whole.iter().filter(|whole| whole.is_supplied());
        for member in supplied.flat_map(|whole| whole.members(Role::SUPPLIED)) {
            match reader.follow_link(member.link)? {
                true => semantic.supplied(member.kind, reader.entry().payload)?,
                false => semantic.gap(damage_at(member.link))?,
            }
        }
        let cut = whole.map_or(self.start(), |whole| whole.cut);
        let mut state = self.state(At::Before(cut), &Filter::default())?;
        while let Some(item) = state.next()? {
            item.feed(semantic)?;
        }
        Reader::recover(self, cut, semantic)
    }

    /// The snapshot to start from. Without one, `semantic` is told if replay cannot make up for it.
    fn recovery_point(&self, semantic: &mut impl Semantic) -> Result<Option<Whole>> {
        let Search { supplied, keyed, needs_supplied, damaged } =
            self.search_snapshots(self.end())?;
        if let Some((_, whole)) = supplied {
            return Ok(Some(whole));
        }
        let edges = self.edges()?;
        let needs_supplied = needs_supplied || edges.needs_supplied;
        let needs_only_keys = semantic.needs_only_keys();
        if needs_only_keys && !needs_supplied {
            return Ok(keyed);
        }
        if self.has_expired_parts() || edges.lacks_history {
            let (from, to) = (Some(Offset::ZERO), self.start().link());
            let expired = Gap { from, to, ..Gap::new(GapCause::Expired) };
            if let Some(link) = damaged.filter(|_| needs_supplied) {
                semantic.gap(damage_at(link))?;
            } else if needs_only_keys {
                semantic.gap(expired)?;
            } else if needs_supplied || !self.holds_only_keys()? {
                semantic.lacks_history(expired)?;
            }
        }
        Ok(None)
    }

    /// Whether the log shows an application whose entries all have keys. One that has neither
    /// entries nor keys left shows nothing.
    fn holds_only_keys(&self) -> Result<bool> {
        if self.file.base().lacks_keyless() {
            return Ok(false);
        }
        let (mut reader, mut has_keys) = (self.read(&Query::default())?, false);
        while let Some(item) = reader.next()? {
            match item {
                Item::Entry(entry) if entry.key().is_none() => return Ok(false),
                Item::Entry(_) => has_keys = true,
                Item::Gap(_) => {}
            }
        }
        Ok(has_keys || self.state(At::End, &Filter::default())?.next()?.is_some())
    }

    /// Goes back from `limit` until it knows the best snapshot to recover from.
    pub(super) fn search_snapshots(&self, mut limit: Offset) -> Result<Search> {
        let (mut search, reader) = (Search::default(), &mut self.file.reader());
        while let Some(link) = self.snapshot_before(limit)? {
            limit = link;
            let Some(whole) = Whole::read(reader, link)? else {
                search.damaged.get_or_insert(link);
                continue;
            };
            search.needs_supplied |= whole.needs_supplied;
            let Some(supplied) = whole.supplied.or(whole.is_supplied().then_some(link)) else {
                // A snapshot that cannot be read may have been the first to have supplied members.
                if !search.needs_supplied && (search.damaged.is_none() || self.has_expired_parts())
                {
                    search.keyed =
                        newest(reader, link)?.ok().filter(|whole| whole.cut >= self.start());
                }
                break;
            };
            match Whole::read(reader, supplied)? {
                Some(whole) if whole.cut >= self.start() && has_all_members(reader, &whole)? => {
                    search.supplied = Some((supplied, whole));
                    break;
                }
                _ => limit = *search.damaged.insert(supplied),
            }
        }
        Ok(search)
    }

    /// The offset of the last whole snapshot before `limit`, whether or not the index knows it.
    fn snapshot_before(&self, limit: Offset) -> Result<Option<Offset>> {
        let indexed = Positioner::of(&self.file)?.snapshot_before(limit);
        let mut last = indexed.filter(|&link| self.start() <= link && link < limit);
        let mut scan = self.file.reader();
        scan.seek(last.unwrap_or(self.start())..limit);
        while let Some(item) = scan.next()? {
            if let RawItem::Entry(offset, entry) = item
                && entry.header.kind == Type::WHOLE_SNAPSHOT
                && offset < limit
            {
                last = Some(offset);
            }
        }
        Ok(last)
    }
}

fn has_all_members(reader: &mut RawReader, whole: &Whole) -> Result<bool> {
    whole
        .members(Role::SUPPLIED)
        .try_fold(true, |all, member| Ok(all && reader.follow_link(member.link)?))
}

fn damage_at(offset: Offset) -> Gap {
    Gap { from: Some(offset), ..Gap::new(GapCause::Damaged) }
}
