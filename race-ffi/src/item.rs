//! What reading yields: entries and gaps.

use std::ffi::{c_char, c_void};
use std::ptr;

use racelog::{Declaration, Entry, Gap, GapCause, Offset, Time};

use crate::args;
use crate::draft::{RACE_CONTINUES, RACE_DELETED, RACE_MORE, race_flags, race_time};
use crate::dumpable::race_offset;
use crate::growable::{self, Growable};
use crate::guard::{CallResult, Failure};

/// An entry. Its pointers are valid until the next call on its reader.
#[repr(C)]
pub struct race_entry {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// 0 if it is still in a dead writer's queue.
    pub offset: race_offset,
    /// When it was appended, or the time that its writer gave it.
    pub time: race_time,
    /// Its type.
    pub r#type: u32,
    /// Any of `RACE_DELETED`, `RACE_MORE` and `RACE_CONTINUES`.
    pub flags: race_flags,
    /// NULL if it has no key.
    pub key: *const c_void,
    /// The length of `key`.
    pub key_len: usize,
    /// The payload. It is 8-aligned, so a struct can be read in place.
    pub data: *const c_void,
    /// The length of `data`.
    pub len: usize,
    /// The declared name of its type, without a NUL at the end; NULL if there is none.
    pub type_name: *const c_char,
    /// The length of `type_name`.
    pub type_name_len: usize,
    /// Private to RACE: what the `race_entry_` calls know the declaration by.
    pub declared: *const c_void,
}

/// Why entries are missing.
pub type race_gap_cause = u32;

/// Gap: discardable entries were dropped under load.
pub const RACE_GAP_DISCARDED: race_gap_cause = 1;
/// Gap: a crash took them, or may have.
pub const RACE_GAP_CRASH: race_gap_cause = 2;
/// Gap: retention has removed them.
pub const RACE_GAP_EXPIRED: race_gap_cause = 3;
/// Gap: a power cut came before they were synced.
pub const RACE_GAP_TORN_TAIL: race_gap_cause = 4;
/// Gap: bytes of the log are damaged.
pub const RACE_GAP_DAMAGED: race_gap_cause = 5;
/// Gap: a part is missing, or the log is a copy that never got these entries.
pub const RACE_GAP_MISSING_PART: race_gap_cause = 6;
/// Gap: a part belongs to another log.
pub const RACE_GAP_FOREIGN_PART: race_gap_cause = 7;
/// Gap: the log that this one was copied from was damaged.
pub const RACE_GAP_COPIED: race_gap_cause = 8;

/// A place where entries are missing.
#[repr(C)]
pub struct race_gap {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Why.
    pub cause: race_gap_cause,
    /// Nonzero if the state may be wrong: after damage, or if a crash took puts from among later entries.
    pub is_damage: u32,
    /// Where it starts; 0 if unknown.
    pub from: race_offset,
    /// Where it ends; 0 if unknown.
    pub to: race_offset,
    /// How many are missing; 0 if unknown.
    pub entries: u64,
    /// The earliest of their times; `INT64_MIN` if unknown.
    pub since: race_time,
    /// The latest of their times; `INT64_MAX` if unknown.
    pub until: race_time,
}

// SAFETY: integers and pointers that start with the size.
unsafe impl Growable for race_entry {
    const FIRST_SIZE_BYTES: usize = std::mem::offset_of!(race_entry, declared);
}
// SAFETY: integers that start with the size.
unsafe impl Growable for race_gap {}

impl From<Entry<'_>> for race_entry {
    #[inline]
    fn from(entry: Entry<'_>) -> Self {
        let (key, payload) = (entry.key(), entry.payload());
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let declaration = entry.declaration();
        let type_name = declaration.map(Declaration::name);
        Self {
            size: size_of::<Self>(),
            offset: entry.offset().map_or(0, Offset::to_bits),
            time: entry.time().0,
            r#type: entry.kind().0,
            flags: flag(entry.is_delete(), RACE_DELETED)
                | flag(!entry.ends_batch(), RACE_MORE)
                | flag(!entry.begins_batch(), RACE_CONTINUES),
            key: key.map_or(ptr::null(), |key| key.as_ptr().cast()),
            key_len: key.map_or(0, <[u8]>::len),
            data: payload.as_ptr().cast(),
            len: payload.len(),
            type_name: type_name.map_or(ptr::null(), |name| name.as_ptr().cast()),
            type_name_len: type_name.map_or(0, str::len),
            declared: declaration.map_or(ptr::null(), |it| ptr::from_ref(it).cast()),
        }
    }
}

impl race_entry {
    /// # Safety
    /// RACE has filled this, and it stays valid for `'a`.
    pub(crate) unsafe fn declaration<'a>(&self) -> Option<&'a Declaration> {
        // SAFETY: the caller's promise.
        unsafe { self.declared.cast::<Declaration>().as_ref() }
    }
}

/// # Safety
/// `entry` keeps to the conventions of race.h, and stays valid for `'a`.
pub(crate) unsafe fn declared_payload<'a>(
    entry: *const race_entry,
) -> CallResult<(&'a Declaration, &'a [u8])> {
    // SAFETY: the caller's promise.
    let entry = unsafe { growable::read("entry", entry) }?;
    // SAFETY: as above.
    match unsafe { (entry.declaration(), args::payload(entry.data, entry.len)?) } {
        _ if entry.flags & RACE_DELETED != 0 => {
            Err(Failure::Invalid("entry", "is a delete, and has no fields"))
        }
        (Some(declaration), payload) => Ok((declaration, payload)),
        (None, _) => Err(Failure::Invalid("entry", "is of a type that is not declared")),
    }
}

impl From<Gap> for race_gap {
    fn from(gap: Gap) -> Self {
        let (since, until) = gap.times.unwrap_or((Time::MIN, Time::MAX));
        Self {
            size: size_of::<Self>(),
            cause: match gap.cause {
                GapCause::Discarded => RACE_GAP_DISCARDED,
                GapCause::Crash | GapCause::LostChanges => RACE_GAP_CRASH,
                GapCause::Expired | GapCause::Thinned => RACE_GAP_EXPIRED,
                GapCause::TornTail => RACE_GAP_TORN_TAIL,
                GapCause::Damaged => RACE_GAP_DAMAGED,
                GapCause::MissingPart | GapCause::Absent => RACE_GAP_MISSING_PART,
                GapCause::ForeignPart => RACE_GAP_FOREIGN_PART,
                GapCause::Copied => RACE_GAP_COPIED,
            },
            is_damage: gap.casts_doubt().into(),
            from: gap.from.map_or(0, Offset::to_bits),
            to: gap.to.map_or(0, Offset::to_bits),
            entries: gap.entries.unwrap_or(0),
            since: since.0,
            until: until.0,
        }
    }
}
