//! Opening a log for writing: take its lock, see how it was left, and make it whole.
//!
//! | The log | What happens |
//! |---|---|
//! | was closed | its last part goes on |
//! | is new | part 1 begins |
//! | was not closed | what is valid is synced; new parts name that end and take the queue's entries |
//!
//! A recovered part appears by rename, whole and durable, with a mark of how far it reaches into
//! the queue. So recovery can itself be killed at any point, and writes nothing twice.

use std::{ops::Range, sync::Arc};

use race_logfile::file_header::FileHeader;
use race_logfile::layout::{FileName, distant_queue_name, torn_part_name};
use race_logfile::{Ancestry, FileInfo, Permissions, TimelineId};
use race_logfile::{
    Condition, Directory, Error, ErrorKind, Lock, LogFile, LogId, RawEntry, Survey,
};
use race_logfile::{
    MAX_PART_BYTES, MAX_PART_NUMBER, Note, Offset, PartHeader, PartWriter, QueueMark, Result,
};
use race_logfile::{STATUS_NAME, Salt, Status, StatusFile, Time, Type, part_name};

use crate::syncer::{MOST_UNSYNCED_PARTS, RESERVED_AHEAD};
use crate::{Config, Observer, PartProgress, Salvage, Salvaged, parts::Part};
use crate::{queue::Queue, queue_file::QueuePath};

const CHUNK_BYTES: usize = 256 << 10;

/// What opening a log found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    /// Whether the last writer closed the log. A new log is clean.
    pub clean: bool,
    /// The entries that were taken from the last writer's queue.
    pub recovered_entries: u64,
    /// The bytes of that queue that were damaged. A gap marks their place.
    pub unreadable_bytes: u64,
}

/// The sole right to write a log, and a survey of it. No part has changed yet.
pub struct Lease {
    pub(crate) dir: Directory,
    pub(crate) status_file: StatusFile,
    pub(crate) status: Status,
    ancestry: Ancestry,
    lock: Arc<dyn Send + Sync>,
    log: Option<Survey>,
    salvage: Salvage,
    /// Where the last writer had its queue.
    old_path: Option<QueuePath>,
}

impl Lease {
    /// Takes the lock of the log in `dir`, or of the one that will begin there.
    pub fn acquire(dir: Directory) -> Result<Self> {
        if StatusFile::open(&dir)?.map_or(Ok(false), |status| status.has_writer_without_lock())? {
            return Err(locked(&dir, 0));
        }
        let chosen_mode = dir.permissions().mode;
        let permitted = || {
            Permissions::of_log(&dir)
                .map(|own| dir.with_permissions(own.unless_chosen(chosen_mode)))
        };
        let status_file = StatusFile::open_to_write(&permitted()?)?;
        // The directory's lock holds even if somebody deletes or replaces the status.
        let lock = Arc::new([take_lock(&dir, STATUS_NAME)?, take_lock(&dir, ".")?]);
        let dir = permitted()?;
        let log = Survey::with_writer(dir.clone(), Some(&status_file), None)?;
        let found = log.as_ref().and_then(|log| log.status().copied());
        let salvage = log.as_ref().map(Salvage::read).transpose()?.unwrap_or_default();

        let end = log.as_ref().map_or(Offset::ZERO, Survey::end);
        let last_part =
            log.as_ref().and_then(|log| log.listed_parts().last().copied()).unwrap_or(0);
        // A status that is lost may have reserved any number that a writer could have reached.
        let unknown = if log.is_some() { last_part.saturating_add(MOST_UNSYNCED_PARTS) } else { 0 };
        let mut ancestry = log.as_ref().map(|log| log.ancestry().clone()).unwrap_or_default();
        let status = Status {
            id: log.as_ref().map_or_else(LogId::random, |log| Ok(log.id()))?,
            written: end,
            durable: found.map_or(end, |status| status.durable),
            home: status_file.file().info()?.inode,
            reserved_part: found
                .map_or(unknown, |status| status.reserved_part)
                .max(last_part)
                .max(end.part),
            condition: match found {
                Some(status) => status.condition,
                None if salvage.get(0).is_some() => Condition::UNCLEAN,
                None => Condition::CLEAN,
            },
            timeline: ancestry.begin(end)?,
            queue_seen: found.map_or(0, |status| status.queue_seen),
        };
        if status.reserved_part > MAX_PART_NUMBER {
            let message =
                format!("{} has run out of part numbers: begin a new log", dir.path().display());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let old_path = QueuePath::of_log(&dir, &status_file)?;
        chosen_mode.inspect(|&mode| status_file.file().try_set_mode(mode));
        status_file.allocate()?;
        Ok(Self { dir, status_file, status, ancestry, lock, log, salvage, old_path })
    }

    /// The log's directory, whose new files take the log's own permissions.
    pub fn dir(&self) -> &Directory {
        &self.dir
    }

    /// The timeline that this writer begins.
    pub fn timeline(&self) -> TimelineId {
        self.status.timeline
    }

    /// The log as it was left, unless it is new.
    pub fn log(&self) -> Option<&Survey> {
        self.log.as_ref()
    }

    /// The log's id.
    pub fn id(&self) -> LogId {
        self.status.id
    }

    /// A share in the lock, for a thread that changes the directory. The last share frees it.
    pub fn share(&self) -> Arc<dyn Send + Sync> {
        Arc::clone(&self.lock)
    }

    pub(crate) fn opening(&self) -> Opening {
        Opening {
            clean: self.log.as_ref().is_none_or(Survey::is_clean),
            recovered_entries: self.salvage.entries(),
            unreadable_bytes: self.salvage.unreadable_bytes,
        }
    }

    /// Gives the log a durable last part and a new queue, and then durably marks it unclean.
    pub(crate) fn begin(
        &mut self,
        config: &Config,
        observer: &mut impl Observer,
    ) -> Result<(Part, Queue, QueuePath)> {
        let (id, home) = (self.status.id, self.status.home);
        let path = QueuePath::choose(&self.dir, config.queue_dir.as_deref(), id, home)?;
        if path.note.len() > Note::QueuePath.capacity_bytes() {
            return Err(Error::new(ErrorKind::InvalidOption, "queue-dir is too long a path"));
        }
        let last_part = self.reopen_last_part()?;
        self.status_file.set_ancestry(&self.ancestry)?;
        let part = match last_part {
            Some(part) => part,
            None => self.recover(config, observer)?,
        };
        self.salvage = Salvage::default();
        let end = part.writer.end();

        // All that the old queue held is durable by now, and the new one may need its room.
        if let Some(old) = self.old_path.take()
            && (old.note.is_empty() || old.name == distant_queue_name(id, home))
        {
            old.dir.remove(&old.name)?;
        }
        self.status_file.set_note(Note::QueuePath, &path.note)?;
        self.status_file.set_note(Note::Retention, &[])?;
        let queue = Queue::create(&path, id, config.queue_bytes, end)?;
        (self.status.condition, self.status.queue_seen) = (Condition::UNCLEAN, 0);
        (self.status.written, self.status.durable) = (end, end);
        self.reserve(end.part + RESERVED_AHEAD)?;
        Ok((part, queue, path))
    }

    fn reserve(&mut self, part: u32) -> Result<()> {
        self.status.reserved_part = self.status.reserved_part.max(part);
        self.status_file.write(&self.status)?;
        self.status_file.file().sync()
    }

    /// The last part, if the log was closed and that part is still as it was then. It must also be
    /// of this format, and have the readers that new entries are meant for.
    fn reopen_last_part(&self) -> Result<Option<Part>> {
        let Some(log) = self.log.as_ref().filter(|log| log.is_clean()) else { return Ok(None) };
        let end = log.end();
        let is_fit = |info: FileInfo| {
            info.size_bytes >= end.byte.into() && Some(info.mode) == self.dir.permissions().mode
        };
        if end.part == self.status.reserved_part
            && log.status().is_some_and(|status| status.timeline != TimelineId::default())
            && self.dir.examine(&part_name(end.part))?.is_some_and(is_fit)
            && let Some(header) = log.part_header(end.part)?
            && let Some(file) = self.dir.open_to_write(&part_name(end.part))?
        {
            return Ok(Some(Part::new(PartWriter::resume(file, log.id(), end), header.created)));
        }
        Ok(None)
    }

    fn recover(&mut self, config: &Config, observer: &mut impl Observer) -> Result<Part> {
        if let Some(log) = &self.log {
            self.secure(log)?;
        }
        let (mut end, mut next_find) = (self.status.written, 0);
        loop {
            self.status.written = end;
            let number = self.status.reserved_part + 1;
            self.reserve(number)?;
            let mut header = PartHeader::new(self.status.id, number, end);
            let progress = PartProgress { number, size_bytes: 0, created: header.created };
            let limit = config.switch_strategy.limits(&progress).hard_bytes.min(MAX_PART_BYTES);
            let name = part_name(number);
            end = self.dir.replace(&name, |file| {
                let end = self.fill(file, header.start(), limit, &mut next_find, observer)?;
                header.mark = QueueMark {
                    epoch: self.salvage.epoch,
                    position: self.salvage.position(next_find),
                };
                file.write_at(&header.encode(), 0).map(|()| end)
            })?;
            if self.salvage.get(next_find).is_none() {
                let gone = || {
                    Error::io(
                        "open",
                        &self.dir.path().join(&name),
                        std::io::ErrorKind::NotFound.into(),
                    )
                };
                let file = self.dir.open_to_write(&name)?.ok_or_else(gone)?;
                return Ok(Part::new(PartWriter::resume(file, header.id, end), header.created));
            }
        }
    }

    /// Makes all that is valid durable, and sets aside the parts beyond a torn tail.
    fn secure(&self, log: &Survey) -> Result<()> {
        let (from, end) = (self.status.durable, log.end());
        for name in self
            .dir
            .names()?
            .iter()
            .filter(|name| FileName::parse(name) == Some(FileName::ScratchPart))
        {
            self.dir.remove(name)?;
        }
        for &number in log.listed_parts() {
            let name = part_name(number);
            if number > end.part {
                self.dir.rename(&name, &torn_part_name(number))?;
            } else if (number >= from.part || log.status().is_none())
                && let Some(file) = self.dir.open_to_write(&name)?
            {
                let byte = |offset: Offset, otherwise| {
                    if number == offset.part { offset.byte.into() } else { otherwise }
                };
                if number >= from.part {
                    write_again(&file, byte(from, 0)..byte(end, MAX_PART_BYTES))?;
                }
                file.trim();
                file.sync()?;
            }
        }
        self.dir.sync()
    }

    /// Writes the preamble and as many finds as `limit` allows, but at least one.
    fn fill(
        &self,
        file: &LogFile,
        start: Offset,
        limit: u64,
        next_find: &mut usize,
        observer: &mut impl Observer,
    ) -> Result<Offset> {
        let (salt, preamble) = (Salt::from(self.status.id), observer.preamble());
        let mut part = PartWriter::resume(file.clone(), self.status.id, start);
        let mut pending = Vec::new();
        let mut add = |entry: RawEntry<'_>, must_fit: bool| -> Result<bool> {
            let offset = part.end().plus(pending.len() as u32);
            if must_fit && u64::from(offset.byte) + u64::from(entry.header.size_bytes()) > limit {
                return Ok(false);
            }
            observer.observe(offset, entry);
            entry.encode(salt.at(offset), &mut pending);
            if pending.len() >= CHUNK_BYTES {
                part.write(&mut [std::io::IoSlice::new(&pending)])?;
                pending.clear();
            }
            Ok(true)
        };
        for own in &preamble {
            add(own.stamped(Time::now()), false)?;
        }
        let first_find = *next_find;
        while let Some(find) = self.salvage.get(*next_find) {
            let must_fit = *next_find > first_find;
            let is_added = match find {
                Salvaged::Entry(entry) => add(entry, must_fit)?,
                Salvaged::Gap(gap) => {
                    add(RawEntry::new(Type::GAP, Time::now(), &gap.encode()), must_fit)?
                }
            };
            if !is_added {
                break;
            }
            *next_find += 1;
        }
        part.write(&mut [std::io::IoSlice::new(&pending)]).map(|()| part.end())
    }
}

fn take_lock(dir: &Directory, name: &str) -> Result<Box<dyn Send + Sync>> {
    match dir.lock(name)? {
        Lock::Taken(lock) => Ok(lock),
        Lock::HeldBy(pid) => Err(locked(dir, pid)),
    }
}

fn locked(dir: &Directory, pid: u32) -> Error {
    let writer = if pid == 0 { "another process".into() } else { format!("process {pid}") };
    let path = dir.path().display();
    let message = format!("{path} is being written by {writer}, and a log has one writer");
    Error::new(ErrorKind::Locked, message)
}

/// The last writer may have had a sync fail. The kernel then takes the pages for clean, and another
/// sync would succeed without writing them.
fn write_again(file: &LogFile, range: Range<u64>) -> Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    let end = range.end.min(file.info()?.size_bytes);
    for position in (range.start..end).step_by(CHUNK_BYTES) {
        let count =
            file.read_at(&mut buffer[..CHUNK_BYTES.min((end - position) as usize)], position)?;
        file.write_at(&buffer[..count], position)?;
    }
    Ok(())
}
