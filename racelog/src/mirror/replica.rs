//! The target's files, which are a sound log at every moment.
//!
//! The target holds the writer's lock, so readers believe its status, and that says only what has been
//! synced. After a crash they take the valid entries beyond that too, as in any log. Those are the
//! source's durable ones, and the status has their timelines and part numbers by then.
//!
//! Where the source's entries have expired, the target *leaps*: its end stays where it is, and what
//! it takes meanwhile does not count until the source's base has joined the two.

use std::sync::Arc;

use race_core::LockedLog;
use race_index::IndexWriter;
use race_logfile::layout::{FileName, part_name};
use race_logfile::{Ancestry, Condition, DeclarationMap, Directory, HEADER_BYTES, Header};
use race_logfile::{CacheHold, RawEntry, Status, StatusFile, Survey, TypesFile};
use race_snapshot::Whole;

use super::growing_part::{self, GrowingPart};
use crate::write::{reopen, retention::Retention};
use crate::{Error, ErrorKind, LogId, Offset, Result, Type};

/// How many part numbers are reserved beyond the current one, to spare syncs of the status.
const RESERVED_AHEAD: u32 = 16;

pub struct Replica {
    pub dir: Directory,
    pub status_file: StatusFile,
    pub index: IndexWriter,
    pub lock: Arc<dyn Send + Sync>,
    /// The cut of the newest snapshot that the application has supplied.
    pub supplied_cut: Option<Offset>,
    status: Status,
    /// The end of all that has been taken.
    tail: Offset,
    part: Option<GrowingPart>,
    in_force: DeclarationMap,
    has_unsaved_types: bool,
    is_leaping: bool,
    /// A flaw has been taken since the last commit. Until the status is past it, it looks like a torn tail.
    has_new_flaw: bool,
}

impl Replica {
    /// Makes a locked log a mirror of the log `id`, which it is unless it is new. If `kept` is beyond
    /// its end, a leap goes on from there.
    pub fn open(mut locked: LockedLog, id: LogId, kept: Offset) -> Result<Self> {
        let (dir, log) = (locked.dir().clone(), locked.log().cloned());
        Retention::prepare(&dir, id, log.is_none())?;
        let (status_file, status) = locked.become_mirror(id, kept)?;
        if log.as_ref().is_some_and(Survey::is_mirror) {
            // These are what an earlier run had only begun.
            remove_files(
                &dir,
                |name| matches!(name, FileName::TornPart(n) if n > status.durable.part),
            )?;
        }
        // Stale entries beyond a torn tail must not turn up behind those of another timeline.
        let tail = status.mirrored;
        let part = growing_part::trim(&dir, tail)?;
        let indexed = log.as_ref().map_or(Ok(Offset::ZERO), IndexWriter::believable_end)?;
        let mut index = IndexWriter::open(&dir, id, status.timeline, indexed)?;
        let mut in_force = DeclarationMap::new();
        if let Some(log) = &log {
            reopen::extend_index(&mut index, log)?;
            in_force = reopen::read_declarations(log)?;
        }
        Ok(Self {
            part: part.map(|file| GrowingPart::resume(file, tail.byte)),
            lock: locked.share(),
            supplied_cut: None,
            tail,
            has_unsaved_types: true,
            is_leaping: tail > status.durable,
            has_new_flaw: false,
            dir,
            status_file,
            index,
            status,
            in_force,
        })
    }

    pub fn id(&self) -> LogId {
        self.status.id
    }

    /// The end of what is durable, and readers see.
    pub fn end(&self) -> Offset {
        self.status.durable
    }

    pub fn tail(&self) -> Offset {
        self.tail
    }

    pub fn is_leaping(&self) -> bool {
        self.is_leaping
    }

    /// Durably takes on the timelines of a source that is the same up to the end.
    pub fn adopt(&mut self, ancestry: &Ancestry, absent_before: Offset) -> Result<()> {
        ancestry.save_older(&self.dir, self.id())?;
        self.status_file.set_ancestry(ancestry)?;
        self.status.timeline = ancestry.latest();
        self.status.absent_before = self.status.absent_before.max(absent_before);
        self.save_status()?;
        self.index.set_timeline(self.status.timeline)
    }

    fn save_status(&self) -> Result<()> {
        self.status_file.write(&self.status)?;
        self.status_file.file().sync()
    }

    /// Commits all so far, so that only one part is ever unsynced, and begins the next.
    pub fn begin_part(&mut self, number: u32, header: &[u8]) -> Result<()> {
        self.leave_part()?;
        if !CacheHold::is_held(&self.status_file, self.tail.part) {
            self.dir.uncache(&part_name(self.tail.part), 0..u64::MAX);
        }
        self.save_types()?;
        if number > self.status.reserved_part {
            self.status.reserved_part = number + RESERVED_AHEAD;
            self.save_status()?;
        }
        self.part = Some(GrowingPart::create(&self.dir, number, header)?);
        self.tail = Offset::new(number, header.len() as u32);
        Ok(())
    }

    fn leave_part(&mut self) -> Result<()> {
        self.part.take().map_or(Ok(()), |part| part.finish(&self.dir))?;
        self.commit()
    }

    /// Call sites are left out: they are saved only for a queue, and a mirror has none.
    fn save_types(&mut self) -> Result<()> {
        if std::mem::take(&mut self.has_unsaved_types) {
            self.in_force.retain(|kind, _| !kind.is_statement());
            TypesFile::new(&self.dir, self.id()).replace(&self.in_force)?;
        }
        Ok(())
    }

    pub fn declare(&mut self, kind: Type, payload: &[u8]) {
        if !kind.is_statement() && self.in_force.get(&kind).is_none_or(|known| known != payload) {
            self.in_force.insert(kind, payload.into());
            self.has_unsaved_types = true;
        }
    }

    /// Takes the next entries, which are valid and whole batches.
    pub fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        let mut offset = self.tail;
        self.write(bytes)?;
        while let Some(header) = Header::words(bytes).map(Header::from_words)
            && !self.is_leaping
        {
            let (this, rest) = bytes.split_at(header.size_bytes() as usize);
            let entry = RawEntry::split(header, &this[HEADER_BYTES..]);
            self.index.observe(offset, entry);
            if header.kind.is_own() {
                self.observe_own(offset, entry);
            }
            (offset.byte, bytes) = (offset.byte + header.size_bytes(), rest);
        }
        Ok(())
    }

    #[cold]
    fn observe_own(&mut self, offset: Offset, entry: RawEntry<'_>) {
        if let Some(kind) = entry.declared_type() {
            self.declare(kind, entry.payload);
        } else if entry.header.kind == Type::WHOLE_SNAPSHOT
            && let Some(whole) = Whole::decode(entry.payload, offset)
            && whole.supplied.is_none()
        {
            self.supplied_cut = whole.is_supplied().then_some(whole.cut);
        }
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let part = match &mut self.part {
            Some(part) => part,
            none => {
                let Some(file) = growing_part::reopen(&self.dir, self.tail)? else {
                    let path = self.dir.path().join(part_name(self.tail.part));
                    let message =
                        format!("{} is missing: mirror into an empty directory", path.display());
                    return Err(Error::new(ErrorKind::Damaged, message));
                };
                none.insert(GrowingPart::resume(file, self.tail.byte))
            }
        };
        part.write_at(bytes, self.tail.byte)?;
        self.tail = self.tail.plus(bytes.len() as u32);
        Ok(())
    }

    /// Takes the next bytes, which are damaged at the source.
    pub fn append_damage(&mut self, bytes: &[u8]) -> Result<()> {
        self.write(bytes)?;
        self.pass_flaw(self.tail)
    }

    /// Goes on at `to`, after a flaw that the source has too.
    pub fn pass_flaw(&mut self, to: Offset) -> Result<()> {
        if to.part != self.tail.part {
            self.leave_part()?;
            self.save_types()?;
        }
        if !self.is_leaping {
            self.index.observe_damage(to);
        }
        (self.tail, self.has_new_flaw) = (to, true);
        Ok(())
    }

    /// Goes on at `to`, after entries that have expired at the source.
    pub fn leap(&mut self, to: Offset) -> Result<()> {
        self.leave_part()?;
        (self.tail, self.is_leaping, self.supplied_cut) = (to, true, None);
        Ok(())
    }

    /// Ends a leap. `install` durably puts a base in place that ends at the tail.
    pub fn land(&mut self, install: impl FnOnce() -> Result<()>) -> Result<()> {
        self.leave_part()?;
        self.save_types()?;
        install()?;
        self.is_leaping = false;
        self.commit()
    }

    /// Makes all so far durable, and shows it to readers.
    pub fn commit(&mut self) -> Result<()> {
        self.part.as_mut().map_or(Ok(()), |part| part.sync(&self.dir))?;
        let end = if self.is_leaping { self.end() } else { self.tail };
        if (self.status.mirrored, self.end()) == (self.tail, end) {
            return Ok(());
        }
        (self.status.written, self.status.durable, self.status.mirrored) = (end, end, self.tail);
        match std::mem::take(&mut self.has_new_flaw) {
            true => self.save_status()?,
            false => self.status_file.write(&self.status)?,
        }
        self.index.written(end);
        Ok(())
    }

    /// If the source was closed at this log's end, so is this log, and a promotion loses nothing.
    pub fn close(&mut self, source_closed_at: Offset) -> Result<()> {
        self.leave_part()?;
        self.index.finish();
        if self.end().link() == Some(source_closed_at) {
            (self.status.condition, self.status.reserved_part) =
                (Condition::CLEAN, self.end().part);
        }
        self.save_status()
    }
}

/// Removes the files of a log that are of some kind.
pub fn remove_files(dir: &Directory, is_meant: impl Fn(FileName) -> bool) -> Result<()> {
    let names =
        dir.names()?.into_iter().filter(|name| FileName::parse(name).is_some_and(&is_meant));
    names.into_iter().try_for_each(|name| dir.remove(&name))
}
