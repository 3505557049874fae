//! What a copy lacks that was made while the log was being written.
//!
//! Such a copy has each file as it was at another moment. So its status may call entries durable
//! that its parts never got, and retention may have deleted a file before its turn came. Neither is
//! damage. Bytes that are there and do not check still are.

use std::sync::Arc;

use crate::survey::PartFile;
use crate::window::Window;
use crate::{GapCause, Offset, PART_HEADER_BYTES, PartSource, Result, Salt, Step, Survey};

/// A copy can see a write in progress, up to the end of one of these.
const PAGE_BYTES: u64 = 4096;

/// The first place at which the parts of `log` fall short of the end that its status claims.
pub fn first_shortfall(log: &Survey) -> Result<Option<Offset>> {
    let mut parts = Vec::new();
    for &number in log.parts().iter().filter(|&&number| number > log.start().part) {
        if let Some(file) = log.find_part(number)?.source()
            && file.size_bytes()? >= PART_HEADER_BYTES.into()
        {
            parts.push(number);
        }
    }
    let mut end = log.start();
    for &number in &parts {
        let Some(file) = log.find_part(number)?.source() else { continue };
        end = match log.part_end(number)? {
            Some(end) if looks_whole(&*file, end, parts.last() == Some(&number))? => end,
            _ => match read_to_end(log, number, file)? {
                Ok(end) => end,
                Err(shortfall) => return Ok(Some(shortfall)),
            },
        };
    }
    Ok((end < log.end()).then_some(end))
}

/// Spares the reading of nearly all parts. One that is longer than its entries was zeroed ahead,
/// and the copy may have zeros where entries came later.
fn looks_whole(file: &dyn PartSource, end: Offset, is_last: bool) -> Result<bool> {
    if file.size_bytes()? == end.byte.into() {
        return Ok(true);
    }
    let mut last_word = [0; 8];
    file.read_at(&mut last_word, u64::from(end.byte).saturating_sub(8))?;
    Ok(!is_last && last_word != [0; 8])
}

/// Where a part's entries end, or as an error where the first is that the copy came too early for.
fn read_to_end(
    log: &Survey,
    number: u32,
    file: Arc<dyn PartSource>,
) -> Result<Result<Offset, Offset>> {
    let (mut reader, mut window) = (log.reader(), Window::new(file, u64::MAX)?);
    let mut end = Offset::new(number, PART_HEADER_BYTES);
    reader.seek(end..Offset::new(number, u32::MAX));
    loop {
        match reader.advance()? {
            Step::Entry => {}
            Step::Gap(gap) if gap.cause == GapCause::Damaged && gap.from == Some(end) => {
                if is_unwritten(&mut window, end, log.id().into())? {
                    return Ok(Err(end));
                }
            }
            Step::Gap(_) | Step::End => return Ok(Ok(end)),
        }
        end = reader.position();
    }
}

/// Whether the file ends within the entry at `offset`, or has zeros for its start or its last page.
/// In a batch, that is asked of the first entry that is not valid.
pub fn is_unwritten(window: &mut Window, mut offset: Offset, salt: Salt) -> Result<bool> {
    while let Some(valid) = window.check(offset.byte.into(), salt.at(offset))? {
        offset = offset.plus(valid.size_bytes());
    }
    let position = offset.byte.into();
    let header = window.header(position, salt.at(offset))?;
    let size_bytes = header.map_or(crate::HEADER_BYTES as u64, |header| header.size_bytes().into());
    Ok(position + size_bytes > window.limit()
        || window.reach(position, 8)?.starts_with(&[0; 8])
        || size_bytes > PAGE_BYTES - position % PAGE_BYTES
            && window.is_blank_from((position + size_bytes - 1) & !(PAGE_BYTES - 1))?)
}

/// The end of the last part that `log` lacks before a part that it has. Zero if it lacks none.
pub fn end_of_absent_parts(log: &Survey) -> Result<Offset> {
    for &number in log.parts().iter().rev() {
        if let PartFile::Own(_, header) = log.find_part(number)?
            && header.previous_end > log.start()
            && log.listed_parts().binary_search(&header.previous_end.part).is_err()
        {
            return Ok(header.previous_end);
        }
    }
    Ok(Offset::ZERO)
}
