//! A consumer's own position in a log, under a name.

use std::ops::Range;

use race_logfile::layout::{BASE_NAME, CURSORS_NAME};
use race_logfile::{Directory, Lock, LogFile, MAX_PART_NUMBER, Permissions, Survey};
use race_logfile::{StatusFile, Step, TimelineId, base::BaseHeader, file_header::FileHeader};

use super::CursorRecord;
use crate::{Error, ErrorKind, Gap, GapCause, Log, Offset, Result};

const MAX_NAME_BYTES: usize = 100;

/// A named position, which one consumer holds at a time. Commit it after the entries before it
/// have had their effect: after a crash they then come at least once.
pub struct Cursor {
    log_dir: Directory,
    file: LogFile,
    record: CursorRecord,
    is_committed: bool,
    _lock: Box<dyn Send + Sync>,
}

/// Where a cursor stands.
#[derive(Clone, Debug)]
pub struct CursorSummary {
    /// Its name.
    pub name: String,
    /// Where it was committed, unless it never was or is damaged.
    pub position: Option<Offset>,
    /// How much of the log lies beyond it.
    pub lag_bytes: u64,
    /// The entries that expired before it had passed them.
    pub missed: Option<Gap>,
}

impl Log {
    /// Where to read from to get the entry at `offset`: the start of its batch, if a part has that.
    /// Entries of a state or of the base do not know their batches.
    pub fn batch_offset(&self, offset: Offset) -> Result<Offset> {
        let mut reader = self.file.reader();
        Ok(if reader.follow_link(offset)? { reader.batch_offset() } else { offset })
    }

    /// Takes the cursor `name`, creating it if need be. This needs write access to `cursors/`.
    ///
    /// Retention keeps each delete until all cursors have passed it, so
    /// [remove](Self::remove_cursor) one that has no more use.
    pub fn cursor(&self, name: &str) -> Result<Cursor> {
        let mut cursor = Cursor::take(&self.file, name)?;
        // The last consumer may have gone on since this log was opened.
        let mut log = self.file.clone();
        log.refresh()?;
        cursor.load(&log).map(|()| cursor)
    }

    /// Removes the cursor `name`, even a damaged one. It fails while a consumer holds it.
    pub fn remove_cursor(&self, name: &str) -> Result<()> {
        check_name(name)?;
        match self.file.dir().find_dir(CURSORS_NAME)? {
            Some(dir) if dir.examine(name)?.is_some() => {
                let _lock = take_lock(&dir, name)?;
                dir.remove(name)?;
                dir.sync()
            }
            _ => {
                let message = format!("{} has no cursor {name}", self.file.dir().path().display());
                Err(Error::new(ErrorKind::InvalidArgument, message))
            }
        }
    }

    /// All cursors, by name.
    pub fn cursors(&self) -> Result<Vec<CursorSummary>> {
        let summarize = |(name, position): (String, Result<Option<Offset>>)| {
            let position = position.ok().flatten();
            let lag_bytes = self.bytes_between(position.unwrap_or_default(), self.end());
            let missed = position.map_or(Ok(None), |position| self.missed_from(position))?;
            Ok(CursorSummary { name, position, lag_bytes, missed })
        };
        read_all(&self.file)?.into_iter().map(summarize).collect()
    }

    /// The first gap of expired entries from `position` on.
    fn missed_from(&self, position: Offset) -> Result<Option<Gap>> {
        let mut reader = self.file.reader();
        reader.seek(position..self.file.base().entries_end);
        loop {
            match reader.advance()? {
                // The stamps are those of all that has expired, and not of this gap.
                Step::Gap(gap) if gap.cause == GapCause::Expired => {
                    return Ok(Some(Gap { times: None, ..gap }));
                }
                Step::End => return Ok(None),
                _ => {}
            }
        }
    }
}

/// How far all cursors have got, and which is the last. One that was never committed, or cannot be
/// read just now, may be anywhere. One that is damaged will never be used again.
pub fn slowest_cursor(log: &Survey) -> (Offset, Option<String>) {
    let Ok(cursors) = read_all(log) else { return (Offset::ZERO, None) };
    let places = cursors.into_iter().filter_map(|(name, position)| match position {
        Err(error) if error.kind() == ErrorKind::Damaged => None,
        position => Some((position.ok().flatten().unwrap_or_default(), Some(name))),
    });
    places.min().unwrap_or((Offset::MAX, None))
}

pub(super) fn read_all(log: &Survey) -> Result<Vec<(String, Result<Option<Offset>>)>> {
    let Some(dir) = log.dir().find_dir(CURSORS_NAME)? else { return Ok(Vec::new()) };
    let names = dir.names()?.into_iter().filter(|name| is_valid_name(name));
    let position = |name: &str| {
        let record = dir.open(name)?.map_or(Ok(None), |file| read_record(&file, log))?;
        Ok(record.map(|record| record.position))
    };
    Ok(names.map(|name| (name.clone(), position(&name))).collect())
}

fn take_lock(dir: &Directory, name: &str) -> Result<Box<dyn Send + Sync>> {
    match dir.lock(name)? {
        Lock::Taken(lock) => Ok(lock),
        Lock::HeldBy(pid) => {
            let path = dir.path().join(name);
            let holder = race_logfile::describe_process(pid);
            let message = format!("the cursor {} is in use by {holder}", path.display());
            Err(Error::new(ErrorKind::Locked, message))
        }
    }
}

pub fn check_name(name: &str) -> Result<()> {
    if is_valid_name(name) {
        return Ok(());
    }
    let message = format!(
        "{name:?} cannot name a cursor: use up to {MAX_NAME_BYTES} letters, digits, dots, dashes and underscores, and no dot first"
    );
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

/// Root gives a cursor to the log's owner, who must not be able to say by a link where that goes.
fn cursors_dir(log_dir: &Directory) -> Result<Directory> {
    let permissions = Permissions::of_log(log_dir)?;
    let dir = log_dir.with_permissions(permissions).create_dir(CURSORS_NAME)?;
    let is_given_away = rustix::process::geteuid().is_root()
        && permissions.owner.is_some_and(|owner| owner.user != 0);
    let inode =
        |dir: &Directory, name| dir.examine(name).map(|found| found.map(|found| found.inode));
    if is_given_away && inode(&dir, "..")? != inode(log_dir, ".")? {
        let message = format!(
            "{} is a link, which root does not follow: run as the log's owner",
            dir.path().display()
        );
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(dir)
}

fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && !name.starts_with('.')
        && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

pub fn read_record(file: &LogFile, log: &Survey) -> Result<Option<CursorRecord>> {
    let mut start = [0; 8];
    file.read_at(&mut start, 0)?;
    let problem = match CursorRecord::load(file)? {
        Some(record) if record.id != log.id() => "belongs to another log",
        Some(record) => match log.check_descent(record.timeline, record.position) {
            Err(fork) if fork.kind() == ErrorKind::Damaged => {
                &format!("is not of this log, since {fork}")
            }
            checked => return checked.map(|()| Some(record)),
        },
        None if start == [0; 8] => return Ok(None),
        None => "is damaged",
    };
    let message = format!(
        "the cursor {} {problem}: delete it to start from the beginning",
        file.path().display()
    );
    Err(Error::new(ErrorKind::Damaged, message))
}

impl Cursor {
    /// Locks the cursor `name`, creating it if need be, and does not read it.
    pub(crate) fn take(log: &Survey, name: &str) -> Result<Self> {
        check_name(name)?;
        let dir = cursors_dir(log.dir())?;
        let file = dir.open_or_create(name)?;
        let lock = take_lock(&dir, name)?;
        dir.sync()?;
        let (log_dir, record) = (log.dir().clone(), CursorRecord::new(log.id()));
        Ok(Self { log_dir, file, record, is_committed: false, _lock: lock })
    }

    pub(crate) fn load(&mut self, log: &Survey) -> Result<()> {
        if let Some(record) = read_record(&self.file, log)? {
            (self.record, self.is_committed) = (record, true);
        }
        Ok(())
    }

    /// Where it was last committed.
    pub fn position(&self) -> Option<Offset> {
        self.is_committed.then_some(self.record.position)
    }

    /// Notes that the entries in `range` will not be delivered, so that
    /// [`Logger::wait_cursor`](crate::Logger::wait_cursor) fails for them. The next commit stores
    /// that. Entries that expire before a commit has passed them count as such in any case.
    pub fn skip(&mut self, range: Range<Offset>) {
        self.record.miss(range);
    }

    /// Durably moves it to `position`, which is usually a [`Reader::position`](crate::Reader::position).
    pub fn commit(&mut self, position: Offset) -> Result<()> {
        if position.part > MAX_PART_NUMBER {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                format!("the position {position} is beyond any log"),
            ));
        }
        if self.position() == Some(position) {
            return Ok(());
        }
        let base =
            self.log_dir.open(BASE_NAME)?.map_or(Ok(None), |file| BaseHeader::read(&file))?;
        let mut record = self.record;
        record.miss(record.position..base.map_or(Offset::ZERO, |base| base.end).min(position));
        record.move_to(position, self.timeline_at(position)?);
        self.store(record)
    }

    fn timeline_at(&self, position: Offset) -> Result<TimelineId> {
        let status = StatusFile::open(&self.log_dir)?;
        let latest = status.map(|status| status.ancestry()).transpose()?.unwrap_or_default();
        let is_older = position <= latest.start();
        Ok(if is_older { latest.with_older(&self.log_dir)? } else { latest }.at(position))
    }

    /// Durably replaces all that it holds.
    pub(crate) fn store(&mut self, record: CursorRecord) -> Result<()> {
        self.file.write_at(&record.encode(), 0)?;
        self.file.sync()?;
        (self.record, self.is_committed) = (record, true);
        Ok(())
    }

    /// Like [`commit`](Self::commit) without the sync, for a mirror, which knows its own position and
    /// calls [`skip`](Self::skip) for all that it misses.
    pub(crate) fn publish(&mut self, position: Offset, timeline: TimelineId) -> Result<()> {
        self.record.move_to(position, timeline);
        self.record.mark_as_of_mirror();
        self.is_committed = true;
        self.file.write_at(&self.record.encode(), 0)
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.file.sync()
    }
}
