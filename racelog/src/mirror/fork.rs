//! Finds where a target and its source part.
//!
//! Their timelines say so, if they have one in common. Format 1 has none, and damage can take them,
//! so otherwise the target compares bytes, by asking the source for their checksums.

use race_logfile::{Ancestry, PART_HEADER_BYTES, Step, Survey, crc::Crc};

use super::MirrorLink;
use super::message::{DigestReply, DigestRequest};
use crate::{Offset, Result};

/// Two copies of a part that agree in their header and in so many last bytes are the same.
const WITNESS_BYTES: u32 = 64 << 10;
const READ_BYTES: usize = 256 << 10;

/// The offset up to which `log` is the same as a source with that ancestry and end.
pub fn shared_end(
    link: &mut MirrorLink<'_>,
    log: &Survey,
    ancestry: &Ancestry,
    source_end: Offset,
) -> Result<Offset> {
    let end = log.end().min(source_end);
    if let Some(common) = log.ancestry().common_end(ancestry) {
        return Ok(common.min(end));
    }
    // Where the source has nothing left to compare, a timeline that it lacks is a fork.
    let unproven = log.ancestry().start();
    let mut shared = unproven.min(end);
    for &number in log.parts().iter().rev().filter(|&&number| number <= end.part) {
        let start = Offset::new(number, PART_HEADER_BYTES);
        let part_end = log.part_end(number)?.unwrap_or(start).min(end);
        match agree(link, log, Offset::new(number, 0), PART_HEADER_BYTES)? {
            Some(true) => return shared_in_part(link, log, start, part_end.max(start)),
            Some(false) => shared = Offset::ZERO,
            None => return Ok(unproven.min(part_end)),
        }
    }
    Ok(shared)
}

fn shared_in_part(
    link: &mut MirrorLink<'_>,
    log: &Survey,
    start: Offset,
    end: Offset,
) -> Result<Offset> {
    let mut same = |from: u32, to: u32| -> Result<bool> {
        Ok(agree(link, log, Offset::new(start.part, from), to - from)? == Some(true))
    };
    if same(end.byte.saturating_sub(WITNESS_BYTES), end.byte)? {
        return Ok(end);
    }
    // All before `low` is the same, and a byte before `high` is not.
    let (mut low, mut high) = (start.byte, end.byte);
    while high - low > 1 {
        let middle = low.midpoint(high);
        if same(low, middle)? { low = middle } else { high = middle }
    }
    let (mut reader, mut shared) = (log.reader(), start);
    reader.seek(start..end);
    while !matches!(reader.advance()?, Step::End) && reader.position() <= Offset::new(end.part, low)
    {
        shared = reader.resume_offset();
    }
    Ok(shared)
}

/// Whether both have the same bytes there, unless the source's have expired.
fn agree(
    link: &mut MirrorLink<'_>,
    log: &Survey,
    from: Offset,
    size_bytes: u32,
) -> Result<Option<bool>> {
    link.send(DigestRequest { from, size_bytes })?;
    link.flush()?;
    let (own, reply) = (digest(log, from, size_bytes)?, link.expect::<DigestReply>()?);
    Ok((reply.is_known != 0).then(|| own == Some(reply.digest)))
}

/// The checksum of what `log` has of those bytes, unless their part has expired or was never there.
pub fn digest(log: &Survey, from: Offset, size_bytes: u32) -> Result<Option<u32>> {
    let mut sum = Crc::NEW;
    let Some(part) = log.dir().open_part(from.part)? else {
        let start = log.clone().open_base()?.map_or(Offset::ZERO, |base| base.header().end);
        return Ok((from >= start.max(log.absent_before())).then(|| sum.value()));
    };
    // A torn tail beyond the part's end is not the log's.
    let end = log.part_end(from.part)?.unwrap_or(Offset::MAX).min(from.plus(size_bytes));
    let mut buffer = vec![0; READ_BYTES.min(size_bytes as usize)];
    for at in (from.byte..end.byte).step_by(READ_BYTES) {
        let wanted = READ_BYTES.min((end.byte - at) as usize);
        let count = part.read_at(&mut buffer[..wanted], at.into())?;
        sum = sum.and(&buffer[..count]);
    }
    Ok(Some(sum.value()))
}
