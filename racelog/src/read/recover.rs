//! Gives an application its state back: a snapshot, and then the log after its cut.

use race_index::Positioner;
use race_logfile::{Item, Reader};
use race_snapshot::{Role, Whole};

use super::replay::newest;
use crate::{At, Filter, Gap, GapCause, Log, Offset, Query, Result, Semantic, Type};

impl Log {
    /// Feeds `semantic` the snapshots that the application supplied, then the keyed state at their
    /// cut, then every entry after that cut. If it never promised any, the cut is the newest, so
    /// an application whose state comes from entries without keys supplies one when it first starts.
    ///
    /// A snapshot that is damaged, or lacks a promised member, gives way to an older one.
    pub fn recover(&self, semantic: &mut impl Semantic) -> Result<()> {
        let mut reader = self.file.reader();
        let whole = self.recovery_point(&mut reader, semantic)?;
        for member in whole
            .iter()
            .filter(|whole| whole.is_supplied())
            .flat_map(|whole| whole.members(Role::SUPPLIED))
        {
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
        let mut rest = crate::Reader::new(self, &Query::default(), cut, Offset::MAX);
        rest.skips_damaged_snapshots = true;
        rest.feed(semantic)
    }

    fn recovery_point(
        &self,
        reader: &mut Reader,
        semantic: &mut impl Semantic,
    ) -> Result<Option<Whole>> {
        let (mut damaged, mut needs_supplied) = (None, false);
        let mut limit = self.end();
        while let Some(link) = self.snapshot_before(limit)? {
            limit = link;
            let Some(whole) = Whole::read(reader, link)? else {
                damaged.get_or_insert(link);
                continue;
            };
            needs_supplied |= whole.needs_supplied;
            let Some(supplied) = whole.supplied.or(whole.is_supplied().then_some(link)) else {
                // A snapshot that cannot be read may have been the first to have supplied members.
                if needs_supplied || damaged.is_some() && !self.has_expired_parts() {
                    break;
                }
                let newest = newest(reader, link)?.ok().map(|(_, whole)| whole);
                return Ok(newest.filter(|whole| whole.cut >= self.start()));
            };
            match Whole::read(reader, supplied)? {
                Some(whole) if whole.cut >= self.start() && has_all_members(reader, &whole)? => {
                    return Ok(Some(whole));
                }
                _ => limit = *damaged.insert(supplied),
            }
        }
        // With the whole log at hand, replaying it makes up for any snapshot.
        if needs_supplied && self.has_expired_parts() {
            let expired = Gap::between(GapCause::Expired, Offset::ZERO, self.start());
            semantic.gap(damaged.map_or(expired, damage_at))?;
        }
        Ok(None)
    }

    /// The offset of the last whole snapshot before `limit`, whether or not the index knows it.
    fn snapshot_before(&self, limit: Offset) -> Result<Option<Offset>> {
        let indexed = Positioner::open(self.file.dir(), self.id()).snapshot_before(limit);
        let mut last = indexed.filter(|&link| self.start() <= link && link < limit);
        let mut scan = self.file.reader();
        scan.seek(last.unwrap_or(self.start())..limit);
        while let Some(item) = scan.next()? {
            if let Item::Entry(offset, entry) = item
                && entry.header.kind == Type::WHOLE_SNAPSHOT
                && offset < limit
            {
                last = Some(offset);
            }
        }
        Ok(last)
    }
}

fn has_all_members(reader: &mut Reader, whole: &Whole) -> Result<bool> {
    whole
        .members(Role::SUPPLIED)
        .try_fold(true, |all, member| Ok(all && reader.follow_link(member.link)?))
}

fn damage_at(offset: Offset) -> Gap {
    Gap { from: Some(offset), ..Gap::new(GapCause::Damaged) }
}
