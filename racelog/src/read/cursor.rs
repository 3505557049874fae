//! A consumer's own position in a log, under a name.

use race_logfile::file_header::FileHeader;
use race_logfile::{Directory, Lock, LogFile, MAX_PART_NUMBER, Permissions, Survey};
use race_logfile::{StatusFile, TimelineId, layout::CURSORS_NAME};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Error, ErrorKind, Log, LogId, Offset, Result};

const MAX_NAME_BYTES: usize = 100;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct CursorRecord {
    id: LogId,
    position: Offset,
    /// The timeline in which that position was reached.
    timeline: TimelineId,
}

impl FileHeader for CursorRecord {
    const MAGIC: [u8; 8] = *b"RACEcurs";
    const FIRST_BODY_BYTES: usize = 24;
}

/// A named position, which one consumer holds at a time. Commit it after the entries before it
/// have had their effect: after a crash they then come at least once.
pub struct Cursor {
    log_dir: Directory,
    file: LogFile,
    record: CursorRecord,
    is_committed: bool,
    _lock: Box<dyn Send + Sync>,
}

impl Log {
    /// Takes the cursor `name`, creating it if need be. This needs write access to `cursors/`.
    pub fn cursor(&self, name: &str) -> Result<Cursor> {
        if !is_valid_name(name) {
            let message = format!(
                "{name:?} cannot name a cursor: use up to {MAX_NAME_BYTES} letters, digits, dots, dashes and underscores, and no dot first"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let log_dir = self.file.dir().clone();
        let dir = cursors_dir(&log_dir)?;
        let file = dir.open_or_create(name)?;
        let lock = match dir.lock(name)? {
            Lock::Taken(lock) => lock,
            Lock::HeldBy(pid) => {
                let message =
                    format!("the cursor {} is in use by process {pid}", file.path().display());
                return Err(Error::new(ErrorKind::Locked, message));
            }
        };
        dir.sync()?;
        // The last consumer may have gone on since this log was opened.
        let mut log = self.file.clone();
        log.refresh()?;
        let position = read_position(&file, &log)?;
        let (id, timeline) = (self.id(), TimelineId::default());
        let record = CursorRecord { id, position: position.unwrap_or_default(), timeline };
        Ok(Cursor { log_dir, file, record, is_committed: position.is_some(), _lock: lock })
    }

    /// Each cursor's name, and its position if it has a sound one.
    pub(super) fn cursors(&self) -> Result<Vec<(String, Option<Offset>)>> {
        let Some(dir) = self.file.dir().find_dir(CURSORS_NAME)? else { return Ok(Vec::new()) };
        let names = dir.names()?.into_iter().filter(|name| is_valid_name(name));
        let position = |name: &str| read_position(&dir.open(name).ok()??, &self.file).ok()?;
        Ok(names.map(|name| (name.clone(), position(&name))).collect())
    }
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

fn read_position(file: &LogFile, log: &Survey) -> Result<Option<Offset>> {
    let mut start = [0; 8];
    file.read_at(&mut start, 0)?;
    let problem = match CursorRecord::read(file)? {
        Some(record) if record.id != log.id() => "belongs to another log",
        Some(record) => match log.check_descent(record.timeline, record.position) {
            Err(fork) if fork.kind() == ErrorKind::Damaged => {
                &format!("is not of this log, since {fork}")
            }
            checked => return checked.map(|()| Some(record.position)),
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
    /// Where it was last committed.
    pub fn position(&self) -> Option<Offset> {
        self.is_committed.then_some(self.record.position)
    }

    /// Durably moves it to `position`, which is usually a [`Reader::position`](crate::Reader::position).
    pub fn commit(&mut self, position: Offset) -> Result<()> {
        if position.part > MAX_PART_NUMBER {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                format!("the position {position} is beyond any log"),
            ));
        }
        if self.position() != Some(position) {
            let ancestry = StatusFile::open(&self.log_dir)?.map(|status| status.ancestry());
            let timeline = ancestry.transpose()?.unwrap_or_default().at(position);
            let record = CursorRecord { position, timeline, ..self.record };
            self.file.write_at(&record.encode(), 0)?;
            self.file.sync()?;
            (self.record, self.is_committed) = (record, true);
        }
        Ok(())
    }
}
