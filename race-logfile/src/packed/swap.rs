//! Puts a packed part in the place of the plain one, with one rename.
//!
//! A packer holds no lock that a writer needs. It first creates its scratch file, and only then
//! looks whether the part is still there and finished. Whoever deletes the part or goes on writing it
//! removes that file. So either the packer sees the change, or its rename fails, or the rename came
//! first and the other sees a packed part.

use super::{PACKED_HEADER_BYTES, PartPacker, Planner};
use crate::file_header::FileHeader;
use crate::layout::{packing_name, part_name};
use crate::{Directory, Error, ErrorKind, FileInfo, LogFile, PartHeader};
use crate::{Permissions, Result, StatusFile, Survey};

/// What a packer leaves free beside a live writer, or a 16th of a small disk.
const RESERVED_BYTES: u64 = 64 << 20;

/// A packed part that is being written. Dropping it leaves the plain one as it was.
///
/// Only the holder of the lock on [`PACK_NAME`](crate::layout::PACK_NAME) may have one.
pub struct PartSwap<'a> {
    log: &'a Survey,
    number: u32,
    plain: FileInfo,
    scratch: LogFile,
    written_bytes: u64,
}

impl<'a> PartSwap<'a> {
    /// Begins with one of [`Survey::finished_parts`]. `None` if it is gone or packed.
    pub fn begin(
        log: &'a Survey,
        number: u32,
        planner: Planner,
    ) -> Result<Option<(Self, PartPacker)>> {
        let source = log.dir().open_part(number)?;
        let Some(file) = source.as_ref().and_then(|source| source.plain_file()) else {
            return Ok(None);
        };
        let (plain, end) = (file.info()?, log.part_end(number)?.map(|end| end.byte));
        // A mirror may have only the beginning of a part that has expired.
        let end = end.filter(|&end| number > log.start().part || plain.size_bytes >= end.into());
        let is_own = |header: &PartHeader| (header.id, header.number) == (log.id(), number);
        let Some(header) = PartHeader::read(file)?.filter(is_own) else {
            let path = file.path().display();
            let message = format!("damage: {path} has a damaged header, or is not this log's part");
            return Err(Error::new(ErrorKind::Damaged, message));
        };
        let permissions = Permissions { mode: Some(plain.mode), owner: Some(plain.owner) };
        let scratch = log.dir().with_permissions(permissions).recreate(&packing_name(number))?;
        let this = Self { log, number, plain, scratch, written_bytes: PACKED_HEADER_BYTES.into() };
        if this.scratch.info()?.owner != plain.owner {
            let cause = std::io::Error::from_raw_os_error(libc::EPERM);
            let way_out =
                "a packed part keeps its owner and group, so pack as that user or as root";
            return Err(Error::io("pack", file.path(), cause).and(way_out));
        }
        Ok(this.is_unchanged()?.then_some((this, PartPacker::new(file, header, end, planner)?)))
    }

    /// Stores what `packer` has made since the last call.
    pub fn write(&mut self, packer: &mut PartPacker) -> Result<()> {
        self.check_room(packer.output.len() as u64)?;
        self.scratch.write_at(&packer.output, self.written_bytes)?;
        self.written_bytes += packer.output.len() as u64;
        packer.output.clear();
        Ok(())
    }

    /// A packer that took the disk's last bytes, even for a moment, would fail the logger's writes.
    fn check_room(&self, wanted_bytes: u64) -> Result<()> {
        let disk = self.scratch.descriptor().and_then(|file| rustix::fs::fstatvfs(file).ok());
        let Some(disk) = disk.filter(|disk| disk.f_blocks > 0 && self.log.writer().is_some())
        else {
            return Ok(());
        };
        let [free_bytes, all_bytes] =
            [disk.f_bavail, disk.f_blocks].map(|it| it.saturating_mul(disk.f_frsize));
        if free_bytes >= wanted_bytes + RESERVED_BYTES.min(all_bytes / 16) {
            return Ok(());
        }
        let path = self.scratch.path().display();
        Err(Error::new(
            ErrorKind::DiskFull,
            format!("cannot write {path}: the room that is left is for the log's writer"),
        ))
    }

    /// Durably replaces the part with all that `packer` has made. Returns the sizes of the plain file
    /// and of the packed one, or `None` if the part has been deleted or reopened meanwhile.
    pub fn commit(mut self, packer: &mut PartPacker) -> Result<Option<[u64; 2]>> {
        assert!(packer.is_done());
        let [header, ending] = packer.header_and_ending();
        packer.output.extend(ending);
        self.write(packer)?;
        self.scratch.write_at(&header, 0)?;
        self.scratch.sync()?;
        if !self.is_unchanged()? {
            return Ok(None);
        }
        let dir = self.log.dir();
        match dir.rename(&packing_name(self.number), &part_name(self.number)) {
            Err(error) if error.os_error() == Some(libc::ENOENT) => Ok(None),
            renamed => {
                renamed.and_then(|()| dir.sync())?;
                dir.uncache(&part_name(self.number), 0..u64::MAX);
                Ok(Some([self.plain.size_bytes, self.written_bytes]))
            }
        }
    }

    /// Whether the file still has its name, and if it is the last, no writer has come since the survey.
    fn is_unchanged(&self) -> Result<bool> {
        let dir = self.log.dir();
        if self.number == self.log.durable().part {
            let Some(file) = StatusFile::open(dir)? else { return Ok(false) };
            if file.writer()?.is_some() || file.read()?.as_ref() != self.log.status() {
                return Ok(false);
            }
        }
        Ok(dir
            .examine(&part_name(self.number))?
            .is_some_and(|named| named.inode == self.plain.inode))
    }
}

impl Drop for PartSwap<'_> {
    fn drop(&mut self) {
        // After a rename there is nothing to remove. What a failure leaves, the next packer removes.
        let _ = self.log.dir().remove(&packing_name(self.number));
    }
}

impl Survey {
    /// The parts that nothing more is written to, and that are on the disk. The last part of a closed
    /// log counts, since a writer that finds it packed begins another.
    pub fn finished_parts(&self) -> &[u32] {
        let is_closed = self.is_clean() && self.writer().is_none();
        let is_finished = |&part: &u32| part < self.durable().part || is_closed;
        &self.parts()[..self.parts().partition_point(is_finished)]
    }
}

impl Directory {
    /// Deletes a part, so that a packer that is at work on it cannot bring it back.
    pub fn remove_part(&self, number: u32) -> Result<()> {
        let name = part_name(number);
        [&name, &packing_name(number), &name].into_iter().try_for_each(|name| self.remove(name))
    }

    /// Opens the last part to go on writing it, unless it is missing or packed. The caller has the
    /// writer's lock, and a packer that is at work on the part will leave it alone.
    pub fn reopen_part(&self, number: u32) -> Result<Option<LogFile>> {
        self.remove(&packing_name(number))?;
        let Some(file) = self.open_to_write(&part_name(number))? else { return Ok(None) };
        Ok(super::PackedPart::open(&file)?.is_none().then_some(file))
    }
}
