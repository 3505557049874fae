//! The two ways in which the base changes: parts are folded onto its end, and a run is rewritten
//! without its dead entries. Either is committed by replacing `race.base`, and only then is a file
//! deleted.

use race_logfile::base::{Base, BaseHeader, BaseRun};
use race_logfile::{
    Directory, PartHeader, RawEntry, RawReader, Step, Survey, TimeSpan, layout::FileName,
};

use super::copier::{Copier, CopyRules, digest};
use super::doubt;
use super::lookahead::Lookahead;
use super::usage::{BaseUsage, RunUsage};
use super::versions::Versions;
use crate::read::declared_type;
use crate::{Error, ErrorKind, Offset, Result, Time, Type};

/// The base, with all that it takes to change it. After an error it no longer matches the files.
pub struct Folder {
    dir: Directory,
    header: BaseHeader,
    versions: Versions,
    pub usage: BaseUsage,
    /// What may yet be written, if the log is to take under 4 times its entries in writes.
    pub allowance_bytes: i64,
}

impl Folder {
    /// Reads the whole base. Runs that cannot be appended to are rewritten: those that are damaged,
    /// and that of format 1.
    pub fn load(log: &Survey, rules: CopyRules) -> Result<Self> {
        let (dir, mut base) = (log.dir().clone(), Base::open(log.dir(), log.id())?);
        let mut header = base.as_ref().map_or(*log.base(), |base| *base.header());
        if base.is_none() && header.end != Offset::ZERO {
            // It has been lost since the log was surveyed.
            header.cast_doubt([Offset::ZERO, header.end]);
        }
        let runs = base.iter().flat_map(Base::runs).copied().map(RunUsage::new).collect();
        let usage = BaseUsage { runs, end: header.end };
        let mut this =
            Self { dir, header, versions: Versions::new(log.id()), usage, allowance_bytes: 0 };
        let Some(base) = &mut base else { return Ok(this) };
        remove_leftovers(&this.dir, base)?;
        let mut unfit = Vec::new();
        for (index, run) in base.runs().to_vec().into_iter().enumerate() {
            let mut recalled = Lookahead::new(&mut this, |this, offset, entry| {
                this.recall(index, offset, entry);
                Ok(())
            });
            let is_whole = base.scan_run(index, |offset, entry| recalled.push(offset, entry))?;
            recalled.flush()?;
            unfit.extend((!is_whole || run.is_inline()).then_some(run));
        }
        for run in unfit {
            let index = this.usage.runs.iter().position(|usage| usage.run == run);
            index.map_or(Ok(()), |index| this.rewrite(index, rules))?;
        }
        Ok(this)
    }

    fn recall(&mut self, index: usize, offset: Offset, entry: RawEntry<'_>) {
        let usage = &mut self.usage.runs[index];
        if let Some(kind) = declared_type(entry) {
            usage.declared.insert(kind, digest(entry));
            return;
        }
        usage.entry_bytes += u64::from(BaseRun::bytes_for(entry));
        let is_inline = usage.run.is_inline();
        if entry.header.changes_state() {
            self.versions.add(offset, entry, self.header.horizon, |loss| self.usage.note(loss));
            if is_inline {
                self.versions.thin(entry, |loss| self.usage.note(loss));
            }
        }
    }

    /// Replaces the run at `index` with what is still needed of it.
    pub fn rewrite(&mut self, index: usize, rules: CopyRules) -> Result<()> {
        let mut base = self.reopen()?.ok_or_else(|| self.changed())?;
        let old = self.usage.runs.remove(index).run;
        let parts = (&mut self.versions, &mut self.usage);
        let mut copier = Copier::new(&self.dir, &mut self.header, parts, index, rules);
        let mut offered = Lookahead::new(&mut copier, Copier::offer);
        let is_whole = base.scan_run(index, |offset, entry| offered.push(offset, entry))?;
        offered.flush()?;
        self.allowance_bytes -= copier.finish()? as i64;
        if !is_whole {
            self.header.cast_doubt([Offset::ZERO, self.header.end]);
        }
        self.commit()?;
        self.dir.remove(&old.name())
    }

    /// Moves the start of `log` up to the end of the part before `successor`.
    pub fn fold(&mut self, log: &Survey, successor: &PartHeader, rules: CopyRules) -> Result<()> {
        self.reopen()?;
        let range = self.header.end..successor.previous_end;
        let bound = successor.created.max(self.header.horizon);
        let settled = self.versions.settle(bound, |loss| self.usage.note(loss));
        self.header.horizon = self.header.horizon.max(settled);
        let (mut reader, mut changes, mut snapshot) = (log.reader(), 0_u64, None);
        let mut taken = Lookahead::new(self, |this, offset, entry| {
            this.take(offset, entry, bound);
            Ok(())
        });
        reader.seek(range.clone());
        loop {
            match reader.advance()? {
                Step::Entry => {
                    changes += u64::from(reader.header().changes_state());
                    snapshot = whole_snapshot(&reader).or(snapshot);
                    taken.push(reader.offset(), reader.entry())?;
                }
                Step::Gap(gap) => {
                    let header = &mut taken.taker.header;
                    if doubt::note_gap(header, &reader, &gap, bound)? {
                        header.cast_doubt([gap.from, gap.to].map(Option::unwrap_or_default));
                    }
                }
                Step::End => break,
            }
        }
        taken.flush()?;

        let (index, parts) = (self.usage.runs.len(), (&mut self.versions, &mut self.usage));
        let mut copier = Copier::new(&self.dir, &mut self.header, parts, index, rules);
        let mut offered = Lookahead::new(&mut copier, Copier::offer);
        reader.seek(range.clone());
        loop {
            match reader.advance()? {
                Step::Entry => {
                    changes = changes.wrapping_sub(reader.header().changes_state().into());
                    offered.push(reader.offset(), reader.entry())?;
                }
                Step::Gap(_) => {}
                Step::End => break,
            }
        }
        offered.flush()?;
        self.allowance_bytes -= copier.finish()? as i64;
        if changes != 0 {
            return Err(self.changed());
        }
        let latest = self.runs().iter().map(|run| run.latest).max();
        self.header.latest_kept = latest.unwrap_or(Time::MIN);
        doubt::review(&mut self.header, log, snapshot)?;
        (self.header.end, self.usage.end) = (range.end, range.end);
        self.commit()
    }

    fn take(&mut self, offset: Offset, entry: RawEntry<'_>, bound: Time) {
        note_entry(&mut self.header, offset, entry, bound);
        // The entry has been written once already, to its part.
        let size_bytes = i64::from(entry.header.size_bytes());
        self.allowance_bytes +=
            if entry.header.kind.is_own() { -size_bytes } else { size_bytes * 11 / 4 };
        if entry.header.changes_state() {
            self.versions.add(offset, entry, bound, |loss| self.usage.note(loss));
            if entry.header.time > bound {
                self.versions.thin(entry, |loss| self.usage.note(loss));
            }
        } else if entry.gap(None).is_some_and(|gap| gap.is_damage()) {
            self.header.cast_doubt([offset, offset.plus(entry.header.size_bytes())]);
        }
    }

    /// Takes up the header, which [`pass_over`] may have changed. The runs must be as they were left.
    fn reopen(&mut self) -> Result<Option<Base>> {
        let base = Base::open(&self.dir, self.header.id)?;
        if base.as_ref().map_or(&[][..], Base::runs) != self.runs() {
            return Err(self.changed());
        }
        self.header = base.as_ref().map_or(self.header, |base| *base.header());
        Ok(base)
    }

    fn runs(&self) -> Vec<BaseRun> {
        self.usage.runs.iter().map(|usage| usage.run).collect()
    }

    fn commit(&self) -> Result<()> {
        self.header.commit(&self.dir, &self.runs())
    }

    fn changed(&self) -> Error {
        let path = self.dir.path().display();
        Error::new(ErrorKind::Damaged, format!("{path} changed while it was being folded"))
    }
}

impl AsRef<Versions> for Folder {
    fn as_ref(&self) -> &Versions {
        &self.versions
    }
}

/// Moves the start of `log` past as many of the parts before `successors` as hold nothing to keep.
/// That needs no room on the disk. Returns whether it has passed any.
pub fn pass_over(log: &Survey, successors: &[PartHeader]) -> Result<bool> {
    let mut header = *log.base();
    for successor in successors {
        match past_one_part(log, header, successor)? {
            Some(passed) => header = passed,
            None => break,
        }
    }
    let has_passed = header.end > log.start();
    if has_passed {
        header.commit_in_place(log.dir())?;
    }
    Ok(has_passed)
}

fn past_one_part(
    log: &Survey,
    mut header: BaseHeader,
    successor: &PartHeader,
) -> Result<Option<BaseHeader>> {
    let (mut reader, mut snapshot) = (log.reader(), None);
    reader.seek(header.end..successor.previous_end);
    loop {
        match reader.advance()? {
            Step::End => break,
            Step::Gap(gap) => {
                if doubt::note_gap(&mut header, &reader, &gap, successor.created)? {
                    return Ok(None);
                }
            }
            Step::Entry => {
                snapshot = whole_snapshot(&reader).or(snapshot);
                let entry = reader.entry();
                // The record of a lost tail is not worth a fold, for which a full disk has no room.
                if entry.header.changes_state()
                    || entry.gap(None).is_some_and(|gap| gap.casts_doubt())
                {
                    return Ok(None);
                }
                note_entry(&mut header, reader.offset(), entry, successor.created);
            }
        }
    }
    doubt::review(&mut header, log, snapshot)?;
    header.end = successor.previous_end;
    Ok(Some(header))
}

/// A stamp from after the part's own end is a clock's error or an import. It must not carry the
/// horizon into the future.
fn note_entry(header: &mut BaseHeader, offset: Offset, entry: RawEntry<'_>, part_end: Time) {
    let race_logfile::Header { kind, time, .. } = entry.header;
    if !kind.is_own() {
        if entry.key.is_none() {
            header.note_keyless();
        }
        header.times.cover(TimeSpan::at(time));
        header.horizon = header.horizon.max(if time <= part_end { time } else { Time::MIN });
    }
    if !kind.is_own() || entry.gap(None).is_some() {
        header.entries_end = header.entries_end.max(offset.plus(entry.header.size_bytes()));
    }
}

fn whole_snapshot(reader: &RawReader) -> Option<Offset> {
    (reader.header().kind == Type::WHOLE_SNAPSHOT).then(|| reader.offset())
}

/// Frees what a change that failed, or was cut short by a crash, has left in and beside the runs.
pub fn remove_leftovers(dir: &Directory, base: &Base) -> Result<()> {
    let is_unlisted = |name: &String| {
        matches!(FileName::parse(name), Some(FileName::Run(number))
            if base.runs().iter().all(|run| run.number != number))
    };
    let unlisted: Vec<_> = dir.names()?.into_iter().filter(is_unlisted).collect();
    if !unlisted.is_empty() {
        // The list that lacks them must be the one that a power cut leaves.
        dir.sync()?;
    }
    unlisted.iter().try_for_each(|name| dir.remove(name))?;
    for run in base.runs() {
        if dir.size_of(&run.name())? > run.file_bytes() {
            dir.open_to_write(&run.name())?.map_or(Ok(()), |file| file.resize(run.file_bytes()))?;
        }
    }
    Ok(())
}
