//! Named cursors.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use racelog::{Cursor, Offset};

use crate::args::{required, text};
use crate::dumpable::race_offset;
use crate::guard::{free, guard};
use crate::log::race_log;
use crate::status::race_status;

/// A consumer's position, kept with the log under a name.
pub struct race_cursor(Cursor);

/// Opens a cursor, and creates it if need be. It has one holder at a time: a second gets `RACE_LOCKED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_cursor_open(
    log: Option<&race_log>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<Box<race_cursor>>>,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for a C string.
        let name = unsafe { text("name", name) }?;
        required("out", out)?.write(Box::new(race_cursor(required("log", log)?.0.cursor(name)?)));
        Ok(())
    })
}

/// Tells the position that was committed last, or 0. Either suits a query's `from`.
#[unsafe(no_mangle)]
pub extern "C" fn race_cursor_position(
    cursor: Option<&race_cursor>,
    out: Option<&mut MaybeUninit<race_offset>>,
) -> race_status {
    guard(|| {
        required("out", out)?
            .write(required("cursor", cursor)?.0.position().map_or(0, Offset::to_bits));
        Ok(())
    })
}

/// Stores a position from `race_reader_position` on the disk.
#[unsafe(no_mangle)]
pub extern "C" fn race_cursor_commit(
    cursor: Option<&mut race_cursor>,
    position: race_offset,
) -> race_status {
    guard(|| Ok(required("cursor", cursor)?.0.commit(Offset::from_bits(position))?))
}

/// Notes that the entries from `from` up to `to`, such as those of a gap, will not be delivered, so
/// that `race_wait_cursor` gives `RACE_GAP` for them. The next commit stores that. Entries that
/// expire before a commit has passed them need no such call.
#[unsafe(no_mangle)]
pub extern "C" fn race_cursor_skip(
    cursor: Option<&mut race_cursor>,
    from: race_offset,
    to: race_offset,
) -> race_status {
    guard(|| {
        required("cursor", cursor)?.0.skip(Offset::from_bits(from)..Offset::from_bits(to));
        Ok(())
    })
}

/// Removes a cursor, so that retention keeps no deletes for it. One that is held gives `RACE_LOCKED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_cursor_remove(
    log: Option<&race_log>,
    name: *const c_char,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for a C string.
        let name = unsafe { text("name", name) }?;
        Ok(required("log", log)?.0.remove_cursor(name)?)
    })
}

/// Lets go of a cursor. Its position stays with the log.
#[unsafe(no_mangle)]
pub extern "C" fn race_cursor_free(cursor: Option<Box<race_cursor>>) {
    free(cursor);
}
