//! The handle that readers start from.

use std::{path::Path, sync::Arc};

use race_core::Salvage;
use race_logfile::layout::FileName;
use race_logfile::{Directory, Disk, RawItem, StatusFile, Survey};

use super::{Scan, Wanted, declared_type};
use crate::{Declaration, Error, LogId, Offset, Result, Storage, Time, Type};

/// A log as it was when it was opened for reading. Clones are cheap.
#[derive(Clone)]
pub struct Log {
    pub(super) file: Survey,
    queued_entries: u64,
}

impl Log {
    /// Opens the log in `dir`, which may also be some loose parts, or one part's file. This takes no
    /// lock and changes no file.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(Arc::new(Disk::default()), dir)
    }

    /// Like [`open`](Self::open), on other storage than the real file system.
    pub fn open_on(storage: Arc<dyn Storage>, dir: impl AsRef<Path>) -> Result<Self> {
        let found = Directory::root(storage).find_log(dir.as_ref())?;
        Self::open_dir(found.ok_or_else(|| Error::not_a_log(dir.as_ref()))?)
    }

    pub(crate) fn open_dir(dir: Directory) -> Result<Self> {
        let mut attempts = 0..8;
        loop {
            let file = Survey::open(dir.clone())?;
            let salvage = Salvage::read(&file)?;
            // A writer that started meanwhile has taken the queue, and the two do not match.
            let is_settled = salvage.is_empty()
                || StatusFile::open(&dir)?.map_or(Ok(true), |status| -> Result<_> {
                    Ok(status.writer()?.is_none() && status.read()?.as_ref() == file.status())
                })?;
            if is_settled || attempts.next().is_none() {
                let queued_entries = salvage.entries();
                return Ok(Self { file: file.with_queue(salvage), queued_entries });
            }
        }
    }

    /// Whether a log can have a file of this name as one of its own.
    pub fn has_file_named(name: &str) -> bool {
        matches!(
            FileName::parse(name),
            Some(FileName::Part(_) | FileName::Run(_) | FileName::EarlierBase(_) | FileName::Fixed)
        )
    }

    pub(crate) fn directory(&self) -> &Directory {
        self.file.dir()
    }

    /// The log's id.
    pub fn id(&self) -> LogId {
        self.file.id()
    }

    /// All before this offset has expired, though a part that is restored can be read again.
    pub fn start(&self) -> Offset {
        self.file.start()
    }

    /// The end of the last entry that is written.
    pub fn end(&self) -> Offset {
        self.file.end()
    }

    /// The end of the last entry that is known to be on the disk.
    pub fn durable(&self) -> Offset {
        self.file.durable()
    }

    /// Whether retention has deleted any part.
    pub fn has_expired_parts(&self) -> bool {
        self.start() != Offset::ZERO
    }

    /// Whether the part of this number was there when the log was opened, also before its start.
    pub fn has_part(&self, number: u32) -> bool {
        self.file.parts().contains(&number)
    }

    /// The earliest time whose state is known, if retention has made any unknown.
    pub fn horizon(&self) -> Option<Time> {
        Some(self.file.base().horizon).filter(|&horizon| horizon != Time::MIN)
    }

    /// The pid of the live writer. It is zero if it is unknown, or belongs to another namespace.
    pub fn writer(&self) -> Option<u32> {
        self.file.writer()
    }

    /// How many entries a dead writer left in its queue. They get offsets when a writer reopens.
    pub fn queued_entries(&self) -> u64 {
        self.queued_entries
    }

    /// About how many bytes of the log lie between two offsets.
    pub fn bytes_between(&self, from: Offset, to: Offset) -> u64 {
        bytes_between(&self.file, from, to)
    }

    /// Each distinct declaration in the log, oldest first. Those of call sites all have
    /// [`Type::STATEMENT`].
    pub fn declarations(&self) -> Result<Vec<(Type, Declaration)>> {
        let mut seen = std::collections::HashSet::new();
        let mut all = Vec::new();
        let mut scan = Scan::new(&self.file, Wanted::Declarations);
        scan.chain.read_base(None);
        while let Some(item) = scan.next()? {
            if let RawItem::Entry(_, entry) = item
                && let Some(kind) = declared_type(entry)
                && seen.insert((kind, entry.payload.to_vec()))
            {
                all.extend(
                    Declaration::decode(entry.payload).map(|declared| (kind.shown(), declared)),
                );
            }
        }
        // Those that only the file has were made in parts that have expired.
        let saved = self.file.saved_declarations()?.into_owned();
        let expired = saved.into_iter().filter(|declaration| !seen.contains(declaration));
        let decode = |(kind, payload): (Type, Vec<u8>)| {
            Some((kind.shown(), Declaration::decode(&payload).ok()?))
        };
        Ok(expired.filter_map(decode).chain(all).collect())
    }
}

/// A part that cannot be examined counts as empty: this is for lags and progress bars.
pub fn bytes_between(log: &Survey, from: Offset, to: Offset) -> u64 {
    bytes_by_part(log, from, to).map(|bytes| bytes.unwrap_or(0)).sum()
}

/// How many bytes each part has between two offsets.
pub fn bytes_by_part(log: &Survey, from: Offset, to: Offset) -> impl Iterator<Item = Result<u64>> {
    let to = to.min(log.end());
    let within = move |&part: &u32| {
        let end = if part == to.part { to.byte.into() } else { log.part_bytes(part)? };
        Ok(end.saturating_sub(if part == from.part { from.byte.into() } else { 0 }))
    };
    log.parts().iter().filter(move |part| (from.part..=to.part).contains(part)).map(within)
}
