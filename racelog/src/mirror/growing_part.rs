//! The part that a target is appending to.

use race_logfile::{Directory, LogFile, part_name};

use crate::{Offset, Result};

/// The disk is set to work after each so many bytes.
const WRITEBACK_BYTES: u32 = 4 << 20;
/// After this many small syncs in a row, the source is taken to commit entry by entry.
const SMALL_SYNCS: u32 = 4;
const SMALL_SYNC_BYTES: u32 = 32 << 10;
const ZERO_AHEAD_BYTES: u32 = 256 << 10;
const COPY_BYTES: usize = 256 << 10;
static ZEROS: [u8; 4096] = [0; 4096];

pub struct GrowingPart {
    file: LogFile,
    /// Its name is not durable yet.
    is_new: bool,
    /// The bytes up to which it is written, handed to the disk, synced, and zeroed.
    end: u32,
    handed: u32,
    synced: u32,
    zeroed: u32,
    small_syncs: u32,
}

impl GrowingPart {
    pub fn create(dir: &Directory, number: u32, header: &[u8]) -> Result<Self> {
        let mut part = Self { is_new: true, ..Self::resume(dir.create(&part_name(number))?, 0) };
        part.write_at(header, 0).map(|()| part)
    }

    /// Goes on in a file that is durable up to `end`.
    pub fn resume(file: LogFile, end: u32) -> Self {
        Self { file, is_new: false, end, handed: end, synced: end, zeroed: 0, small_syncs: 0 }
    }

    pub fn write_at(&mut self, bytes: &[u8], byte: u32) -> Result<()> {
        self.file.write_at(bytes, byte.into())?;
        self.end = byte + bytes.len() as u32;
        let whole = self.end - self.end % WRITEBACK_BYTES;
        if whole > self.handed.max(self.synced) {
            self.file.start_writeback(self.handed.into(), (whole - self.handed).into());
            self.handed = whole;
        }
        Ok(())
    }

    pub fn sync(&mut self, dir: &Directory) -> Result<()> {
        if self.end > self.synced {
            let is_small = self.end - self.synced < SMALL_SYNC_BYTES;
            self.small_syncs = if is_small { self.small_syncs.saturating_add(1) } else { 0 };
            self.zero_ahead();
            self.file.sync()?;
            self.synced = self.end;
        }
        if std::mem::take(&mut self.is_new) { dir.sync() } else { Ok(()) }
    }

    /// A sync of blocks that the file already has spares the file system an update of its own
    /// records, which is most of the cost of a small one.
    fn zero_ahead(&mut self) {
        if self.small_syncs < SMALL_SYNCS || self.end < self.zeroed {
            return;
        }
        self.zeroed = (self.end + ZERO_AHEAD_BYTES) & !4095;
        // Page by page, or the kernel would use large pages, and sync more than each entry needs.
        let _ = (self.end & !4095..self.zeroed).step_by(ZEROS.len()).try_for_each(|page| {
            let at = page.max(self.end);
            self.file.write_at(&ZEROS[(at - page) as usize..], at.into())
        });
    }

    /// Takes those zeros away, and syncs.
    pub fn finish(mut self, dir: &Directory) -> Result<()> {
        if self.zeroed > self.end {
            self.file.resize(self.end.into())?;
        }
        self.small_syncs = 0;
        self.sync(dir)
    }
}

/// Durably cuts off what the part has beyond `end`, unless it is missing or packed.
pub fn trim(dir: &Directory, end: Offset) -> Result<Option<LogFile>> {
    let Some(file) = dir.reopen_part(end.part)? else { return Ok(None) };
    if file.info()?.size_bytes > end.byte.into() {
        file.resize(end.byte.into())?;
        file.sync()?;
    }
    Ok(Some(file))
}

/// Like [`trim`], and unpacks the part if need be.
pub fn reopen(dir: &Directory, end: Offset) -> Result<Option<LogFile>> {
    if let Some(file) = trim(dir, end)? {
        return Ok(Some(file));
    }
    let Some(packed) = dir.open_part(end.part)? else { return Ok(None) };
    let mut buffer = vec![0; COPY_BYTES];
    dir.replace(&part_name(end.part), |file| {
        (0..end.byte).step_by(COPY_BYTES).try_for_each(|at| {
            let wanted = COPY_BYTES.min((end.byte - at) as usize);
            let count = packed.read_at(&mut buffer[..wanted], at.into())?;
            file.write_at(&buffer[..count], at.into())
        })
    })?;
    dir.reopen_part(end.part)
}
