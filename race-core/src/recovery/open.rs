//! Makes a locked log whole, and ready for new entries.
//!
//! | The log | What happens |
//! |---|---|
//! | was closed | its last part goes on |
//! | is new | part 1 begins |
//! | was not closed | what is valid is synced; new parts name that end and take the queue's entries |
//!
//! A recovered part appears by rename, whole and durable, with a mark of how far it reaches into
//! the queue. So recovery can itself be killed at any point, and writes nothing twice.

use std::ops::Range;

use race_logfile::file_header::FileHeader;
use race_logfile::layout::{FileName, distant_queue_name, part_name, torn_part_name};
use race_logfile::{Condition, Error, ErrorKind, FileInfo, LogFile, MAX_PART_BYTES, Note, Offset};
use race_logfile::{DeadQueue, RawItem, Survey, Time, TimelineId, Type};
use race_logfile::{PartHeader, PartWriter, QueueMark, RawEntry, Result, Salt, Status, StatusFile};

use super::{LockedLog, Salvage};
use crate::declarations::Declarations;
use crate::queue::{self, Consumer, Producer, QueuePath};
use crate::{Config, Observer, PartProgress, sync::RESERVED_AHEAD};

const CHUNK_BYTES: usize = 256 << 10;

/// What the threads of a logger need of a log that is ready.
pub struct OpenLog {
    pub part: PartWriter,
    pub created: Time,
    pub declarations: Declarations,
    pub producer: Producer,
    pub consumer: Consumer,
    pub queue_path: QueuePath,
    pub status_file: StatusFile,
    pub status: Status,
    pub last_entry: Time,
}

impl LockedLog {
    /// Gives the log a durable last part and a new queue, and then durably marks it unclean.
    pub(crate) fn open(mut self, config: &Config, observer: &mut impl Observer) -> Result<OpenLog> {
        let (id, home) = (self.status.id, self.status.home);
        let path = QueuePath::choose(&self.dir, config.queue_dir.as_deref(), id, home)?;
        if path.note.len() > Note::QueuePath.capacity_bytes() {
            return Err(Error::new(ErrorKind::InvalidOption, "queue-dir is too long a path"));
        }
        let last_part = self.reopen_last_part(config)?;
        if let (None, Some(log)) = (&last_part, &self.log) {
            self.secure(log, 0)?;
        }
        self.ancestry.save_older(&self.dir, id)?;
        self.status_file.set_ancestry(&self.ancestry)?;
        let mut declarations = Declarations::new(&self.dir, id, observer.take_declarations());
        let (part, created) =
            last_part.map_or_else(|| self.recover(config, &mut declarations, observer), Ok)?;
        self.salvage = Salvage::default();
        let end = part.end();

        // All that the old queue held is durable by now, and the new one may need its room.
        self.remove_old_queue()?;
        declarations.begin_run()?;
        self.status_file.set_note(Note::QueuePath, &path.note)?;
        self.status_file.set_note(Note::Retention, &[])?;
        let (producer, consumer) = queue::create(&path, id, config, end)?;
        (self.status.condition, self.status.queue_seen) = (Condition::UNCLEAN, 0);
        (self.status.written, self.status.durable) = (end, end);
        self.reserve(end.part + RESERVED_AHEAD)?;
        let Self { status_file, status, last_entry, .. } = self;
        Ok(OpenLog {
            part,
            created,
            declarations,
            producer,
            consumer,
            queue_path: path,
            status_file,
            status,
            last_entry,
        })
    }

    pub(super) fn remove_old_queue(&mut self) -> Result<()> {
        let own_name = distant_queue_name(self.status.id, self.status.home);
        match self.old_path.take() {
            Some(old) if old.note.is_empty() || old.name == own_name => old.dir.remove(&old.name),
            _ => Ok(()),
        }
    }

    pub(super) fn reserve(&mut self, part: u32) -> Result<()> {
        self.status.reserved_part = self.status.reserved_part.max(part);
        self.status_file.write(&self.status)?;
        self.status_file.file().sync()
    }

    /// The last part, if the log was closed and that part is still as it was then. It must also be
    /// of this format and plain, have the file mode that new entries are to get, and have time left.
    fn reopen_last_part(&self, config: &Config) -> Result<Option<(PartWriter, Time)>> {
        let Some(log) = self.log.as_ref().filter(|log| log.is_clean()) else { return Ok(None) };
        let end = log.end();
        let is_fit = |info: FileInfo| {
            info.size_bytes >= end.byte.into() && Some(info.mode) == self.dir.permissions().mode
        };
        let has_time = |header: &PartHeader| {
            let deadline = config.part_times.deadline(|| header.created);
            end == header.start() || deadline.is_none_or(|deadline| Time::now() < deadline)
        };
        if end.part == self.status.reserved_part
            && log.status().is_some_and(|status| status.timeline != TimelineId::default())
            && self.dir.examine(&part_name(end.part))?.is_some_and(is_fit)
            && let Some(header) = log.part_header(end.part)?.filter(has_time)
            && let Some(file) = self.dir.reopen_part(end.part)?
        {
            return Ok(Some((PartWriter::resume(file, log.id(), end), header.created)));
        }
        Ok(None)
    }

    fn recover(
        &mut self,
        config: &Config,
        declarations: &mut Declarations,
        observer: &mut impl Observer,
    ) -> Result<(PartWriter, Time)> {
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
                let end =
                    self.fill(file, header.start(), limit, &mut next_find, declarations, observer)?;
                header.mark = QueueMark {
                    epoch: self.salvage.epoch,
                    position: self.salvage.position(next_find).0,
                };
                file.write_at(&header.encode(), 0).map(|()| end)
            })?;
            if self.salvage.item(next_find).is_none() {
                let path = self.dir.path().join(&name);
                let gone = || Error::io("open", &path, std::io::ErrorKind::NotFound.into());
                let file = self.dir.open_to_write(&name)?.ok_or_else(gone)?;
                return Ok((PartWriter::resume(file, header.id, end), header.created));
            }
        }
    }

    /// Makes all that is valid durable, and sets aside the parts beyond a torn tail, but for those up
    /// to `spared_part`.
    pub(super) fn secure(&self, log: &Survey, spared_part: u32) -> Result<()> {
        let (from, end) = (self.status.durable, log.end());
        let is_scratch = |name: &&String| FileName::parse(name) == Some(FileName::ScratchPart);
        for name in self.dir.names()?.iter().filter(is_scratch) {
            self.dir.remove(name)?;
        }
        for &number in log.listed_parts() {
            let name = part_name(number);
            if number > end.part.max(spared_part) {
                self.dir.rename(&name, &torn_part_name(number))?;
            } else if number <= end.part
                && (number >= from.part || log.status().is_none())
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

    /// Writes the preamble and as many finds as `limit` allows, but at least one. It splits no batch.
    fn fill(
        &self,
        file: &LogFile,
        start: Offset,
        limit: u64,
        next_find: &mut usize,
        declarations: &mut Declarations,
        observer: &mut impl Observer,
    ) -> Result<Offset> {
        let (salt, preamble) = (Salt::from(self.status.id), declarations.begin_part());
        let mut part = PartWriter::resume(file.clone(), self.status.id, start);
        let mut pending = Vec::new();
        // It takes one entry, or one batch.
        let mut add = |entries: &[RawEntry<'_>], must_fit: bool| -> Result<bool> {
            let offset = part.end().plus(pending.len() as u32);
            let size_bytes = declarations.bytes_for(entries.iter().map(|entry| entry.header));
            if must_fit && u64::from(offset.byte) + u64::from(size_bytes) > limit {
                return Ok(false);
            }
            let owed =
                Vec::from_iter(entries.iter().filter_map(|it| declarations.pay(it.header.kind)));
            for entry in
                owed.iter().map(|owed| owed.stamped(Time::now())).chain(entries.iter().copied())
            {
                let offset = part.end().plus(pending.len() as u32);
                observer.observe(offset, entry);
                entry.encode(salt.at(offset), &mut pending);
                if pending.len() >= CHUNK_BYTES {
                    part.write(&mut [std::io::IoSlice::new(&pending)])?;
                    pending.clear();
                }
            }
            for entry in entries {
                entry
                    .declared_type()
                    .inspect(|&kind| declarations.note(kind, entry.payload.into()));
            }
            Ok(true)
        };
        for own in &preamble {
            add(&[own.stamped(Time::now())], false)?;
        }
        let (first_find, mut batch) = (*next_find, Vec::new());
        while let Some(find) = self.salvage.item(*next_find) {
            let must_fit = *next_find > first_find;
            batch.clear();
            batch.extend(self.salvage.batch(*next_find));
            let is_added = match find {
                RawItem::Entry(..) => add(&batch, must_fit)?,
                RawItem::Gap(gap) => {
                    add(&[RawEntry::new(Type::GAP, Time::now(), &gap.encode())], must_fit)?
                }
            };
            if !is_added {
                break;
            }
            *next_find += batch.len().max(1);
        }
        part.write(&mut [std::io::IoSlice::new(&pending)]).map(|()| part.end())
    }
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
