//! Sets aside what a target has beyond the fork: it is copied into a log of its own, within the
//! target's directory, and only then is the target cut back.
//!
//! If that is interrupted, the target is still a fork, and the next attempt sets aside what is left.

use std::path::PathBuf;

use race_core::LockedLog;
use race_logfile::base::{BaseHeader, stub_gap};
use race_logfile::layout::{FileName, aside_name};
use race_logfile::{Chain, DeclarationMap, Directory, PartHeader, RawEntry, RawItem, Salt, Step};
use race_logfile::{
    Condition, Status, StatusFile, Survey, TimelineId, TypesFile, file_header::FileHeader,
};

use super::replica::{Replica, remove_files};
use super::{base, growing_part};
use crate::read::{Scan, Wanted};
use crate::{Error, ErrorKind, Gap, GapCause, LogId, Offset, PartLimits, Result, Time, Type};

const WRITE_BYTES: usize = 256 << 10;

/// `log` is the survey of `locked`, with a dead writer's queue. Returns the new log's path, and how
/// many entries it has.
pub fn set_aside(
    mut locked: LockedLog,
    log: &Survey,
    fork: Offset,
    stop: &dyn Fn() -> bool,
) -> Result<(PathBuf, u64)> {
    let dir = locked.dir().clone();
    let aside = empty_dir(&dir, fork)?;
    // A base cannot be unfolded. If it reaches beyond the fork, all goes, and the mirror begins anew.
    let from = if log.start() > fork { Offset::ZERO } else { fork };
    let entries = TailLog::create(&aside, log)?.fill(log, from, stop)?;

    let in_force = declarations_at(log, from)?;
    let (status_file, mut status) = locked.become_mirror(log.id(), Offset::ZERO)?;
    (status.written, status.durable, status.mirrored) = (from, from, from);
    status_file.write(&status)?;
    status_file.file().sync()?;
    TypesFile::new(&dir, log.id()).replace(&in_force)?;
    for &number in log.parts().iter().rev().take_while(|&&number| number > from.part) {
        dir.remove_part(number)?;
    }
    dir.sync()?;
    if from == Offset::ZERO {
        let mut empty = BaseHeader::empty(log.id());
        empty.next_run = log.base().next_run;
        remove_files(&dir, |name| matches!(name, FileName::EarlierBase(_)))?;
        base::replace(&dir, &empty, &[])?;
    } else {
        growing_part::reopen(&dir, from)?;
    }
    Ok((aside.path().into(), entries))
}

/// A tail's log is closed before the target is cut. So one that is not holds nothing of its own, and
/// its directory is used again.
fn empty_dir(dir: &Directory, fork: Offset) -> Result<Directory> {
    let mut attempt = 1;
    while let Some(found) = dir.find_dir(aside_name(fork, attempt))? {
        let status = StatusFile::open(&found)?.map_or(Ok(None), |file| file.read())?;
        let is_begun = |status: Status| {
            (status.condition, status.timeline) == (Condition::MIRROR, TimelineId::default())
        };
        let inode = |dir: &Directory, name| dir.examine(name).map(|it| it.map(|it| it.inode));
        if status.map_or(found.parts()?.is_empty(), is_begun)
            && inode(&found, "..")? == inode(dir, ".")?
        {
            // Without its parts it is as good as new, whatever becomes of the other files.
            remove_files(&found, |name| matches!(name, FileName::Part(_)))?;
            found.sync()?;
            return remove_files(&found, |_| true).map(|()| found);
        }
        attempt += 1;
    }
    dir.create_dir(aside_name(fork, attempt))
}

/// Those in force at `end`, and those that were first made later.
fn declarations_at(log: &Survey, end: Offset) -> Result<DeclarationMap> {
    let mut in_force = log.saved_declarations()?.into_owned();
    let mut scan = Scan::new(log, Wanted::Declarations);
    scan.chain.read_base(None);
    scan.seek(Offset::ZERO..end);
    while let Some(item) = scan.next()? {
        if let RawItem::Entry(_, entry) = item {
            in_force.extend(entry.declared_type().map(|kind| (kind, entry.payload.into())));
        }
    }
    in_force.retain(|kind, _| !kind.is_statement() && end != Offset::ZERO);
    Ok(in_force)
}

/// A new log for the tail. It has an id of its own, so that nothing can take it for the original.
struct TailLog {
    replica: Replica,
    id: LogId,
    in_force: DeclarationMap,
    pending: Vec<u8>,
    entries: u64,
}

impl TailLog {
    fn create(dir: &Directory, original: &Survey) -> Result<Self> {
        let locked = LockedLog::acquire(dir.clone())?;
        let (id, in_force) = (locked.id(), original.saved_declarations()?.into_owned());
        Ok(Self {
            replica: Replica::open(locked, id, Offset::ZERO)?,
            id,
            in_force,
            pending: vec![],
            entries: 0,
        })
    }

    fn fill(mut self, log: &Survey, from: Offset, stop: &dyn Fn() -> bool) -> Result<u64> {
        let (mut chain, mut base) = (Chain::new(log), log.clone().open_base()?);
        // The entries of the fork's part and of the queue were declared earlier.
        let declared_from = Scan::start_of(from.part).min(log.unsaved_from()?).max(log.start());
        chain.seek(declared_from.min(from)..Offset::MAX);
        loop {
            if stop() {
                return Err(Error::new(ErrorKind::Closed, "the mirror was asked to stop"));
            }
            match chain.advance()? {
                Step::Entry => self.take(chain.entry(), chain.offset() >= from)?,
                Step::Gap(Gap { cause: GapCause::Expired, from: Some(mut at), to, .. })
                    if let Some(base) = &mut base =>
                {
                    while let Some(offset) = base.seek(at)?.filter(|&offset| Some(offset) < to) {
                        self.take(base.entry(), stub_gap(offset).is_none())?;
                        at = Offset::from_bits(offset.to_bits() + 1);
                    }
                }
                Step::Gap(gap) => {
                    let cause = if gap.is_damage() { GapCause::Copied } else { gap.cause };
                    let record = Gap { cause, ..gap }.encode();
                    let is_beyond = gap.to.is_none_or(|to| to > from);
                    self.take(RawEntry::new(Type::GAP, Time::now(), &record), is_beyond)?;
                }
                Step::End => break,
            }
        }
        self.make_room()?;
        self.write()?;
        self.replica.close(self.replica.tail()).map(|()| self.entries)
    }

    /// Snapshots are left out: their links lead into the original.
    fn take(&mut self, entry: RawEntry<'_>, is_beyond_fork: bool) -> Result<()> {
        let kind = entry.header.kind;
        if let Some(declared) = entry.declared_type() {
            self.in_force.insert(declared, entry.payload.into());
            if self.replica.tail() != Offset::ZERO {
                self.add(entry)?;
            }
        } else if is_beyond_fork && (!kind.is_own() || kind == Type::GAP) {
            if !entry.header.continues() {
                self.make_room()?;
            }
            self.add(entry)?;
            self.entries += u64::from(!kind.is_own());
        }
        Ok(())
    }

    /// Begins a part, unless there is one that is not full.
    fn make_room(&mut self) -> Result<()> {
        let tail = self.replica.tail();
        if tail != Offset::ZERO && u64::from(tail.byte) < PartLimits::DEFAULT.soft_bytes {
            return Ok(());
        }
        self.write()?;
        let header = PartHeader::new(self.id, tail.part + 1, self.replica.tail());
        self.replica.begin_part(header.number, &header.encode())?;
        for (kind, payload) in self.in_force.clone() {
            let key = kind.0.to_le_bytes();
            self.add(RawEntry::keyed(Type::DECLARATION, Time::now(), &key, Some(&payload)))?;
        }
        Ok(())
    }

    fn add(&mut self, entry: RawEntry<'_>) -> Result<()> {
        let offset = self.replica.tail().plus(self.pending.len() as u32);
        entry.encode(Salt::from(self.id).at(offset), &mut self.pending);
        let is_due = self.pending.len() >= WRITE_BYTES && !entry.header.has_more();
        if is_due { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<()> {
        self.replica.append(&self.pending)?;
        self.pending.clear();
        Ok(())
    }
}
