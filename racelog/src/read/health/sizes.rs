//! Sizes, from a bounded number of parts. No file keeps a running total, since parts are packed,
//! mirrored, archived and restored behind any writer's back.

use std::ops::Range;

use race_logfile::{Directory, Survey, part_name};
use rustix::fs::StatVfsMountFlags;

use crate::{Offset, Result};

/// Up to this many parts are added up. Of more, this many are a sample.
const MOST_PARTS: u64 = 128;
/// The same where many numbers have no part, since each crash skips some.
const MOST_SPARSE_PARTS: u64 = 2048;
/// The writer's usual write does not fit in less.
const LEAST_ROOM_BYTES: u64 = 256 << 10;

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteCount {
    /// The number.
    pub bytes: u64,
    /// It spans over 128 parts, and was worked out from a sample.
    pub is_estimate: bool,
}

impl ByteCount {
    pub(super) fn plus(self, bytes: u64) -> Self {
        Self { bytes: self.bytes.saturating_add(bytes), ..self }
    }
}

/// The file system that a log is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiskSpace {
    /// Its size.
    pub total_bytes: u64,
    /// The room that is left for users other than root.
    pub free_bytes: u64,
    /// It can be written, and is out of room or of inodes.
    pub is_full: bool,
}

impl DiskSpace {
    pub(super) fn of(dir: &Directory) -> Option<Self> {
        let found = rustix::fs::fstatvfs(dir.descriptor()?).ok().filter(|it| it.f_blocks > 0)?;
        let free_bytes = found.f_bavail.saturating_mul(found.f_frsize);
        let is_spent = free_bytes < LEAST_ROOM_BYTES || found.f_files > 0 && found.f_favail == 0;
        Some(Self {
            total_bytes: found.f_blocks.saturating_mul(found.f_frsize),
            free_bytes,
            is_full: is_spent && !found.f_flag.contains(StatVfsMountFlags::RDONLY),
        })
    }
}

/// How much of the log lies beyond `from`, as it was written.
pub fn bytes_from(log: &Survey, from: Offset) -> Result<ByteCount> {
    let (end, from) = (log.end(), from.min(log.end()));
    if from.part == end.part {
        return Ok(ByteCount { bytes: (end.byte - from.byte).into(), is_estimate: false });
    }
    let first_bytes = log.part_bytes(from.part)?.saturating_sub(from.byte.into());
    // Parts that have expired may have been restored.
    let passed =
        if log.has_part(from.part) { from.part } else { from.part.max(last_missing_part(log)) };
    let between = passed.saturating_add(1)..end.part;
    Ok(sum(between, |part| log.part_bytes(part))?.plus(first_bytes).plus(end.byte.into()))
}

/// What the files of the parts take.
pub fn parts_on_disk(log: &Survey) -> Result<ByteCount> {
    let size_of = |part| log.dir().size_of(&part_name(part));
    let finished = last_missing_part(log).saturating_add(1)..log.end().part;
    Ok(sum(finished, size_of)?.plus(size_of(log.end().part)?))
}

/// The parts up to this one have expired, or were never in this directory.
fn last_missing_part(log: &Survey) -> u32 {
    log.start().max(log.absent_before()).part
}

fn sum(parts: Range<u32>, size_of: impl Fn(u32) -> Result<u64>) -> Result<ByteCount> {
    let (total, has_holes) = sample(parts.clone(), MOST_PARTS, &size_of)?;
    if total.is_estimate && has_holes {
        return Ok(sample(parts, MOST_SPARSE_PARTS, &size_of)?.0);
    }
    Ok(total)
}

/// Cuts `parts` into equal groups, and lets one of each stand for the others. Also returns whether
/// one of those was not there.
fn sample(
    parts: Range<u32>,
    most_groups: u64,
    size_of: &impl Fn(u32) -> Result<u64>,
) -> Result<(ByteCount, bool)> {
    let count = parts.len() as u64;
    let groups = count.min(most_groups);
    let (mut total, mut has_holes) = (ByteCount { bytes: 0, is_estimate: count > groups }, false);
    for group in 0..groups {
        let (start, end) = (count * group / groups, count * (group + 1) / groups);
        // Not always the first, or hourly parts might all be sampled at night.
        let chosen = start + (group.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) % (end - start);
        let size_bytes = size_of(parts.start + chosen as u32)?;
        has_holes |= size_bytes == 0;
        total = total.plus(size_bytes.saturating_mul(end - start));
    }
    Ok((total, has_holes))
}
