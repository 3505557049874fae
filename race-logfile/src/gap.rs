//! What readers get in place of entries that the log lacks.

use std::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{BASE_NAME, Offset, Time, TimeSpan, part_name};

/// Why entries are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum GapCause {
    /// Discardable entries were dropped under load.
    Discarded = 1,
    /// A crash caught entries that were not yet safe from it.
    Crash = 2,
    /// Retention deleted their parts.
    Expired = 3,
    /// The reader's position lies in a tail that a power cut took back.
    TornTail = 4,
    /// Bytes that were durable no longer check.
    Damaged = 5,
    /// A part's file is gone.
    MissingPart = 6,
    /// A part's file belongs to another log, or to another place in this one.
    ForeignPart = 7,
    /// The log that this one was copied from was damaged here.
    Copied = 8,
    /// A crash caught puts or deletes, and spared entries that came after them.
    LostChanges = 9,
    /// A state needs a version of a key that retention has dropped. That takes a key with many
    /// versions that were stamped in the future when they expired.
    Thinned = 10,
    /// Their files were never here: the log is some loose parts, or a copy that retention overtook.
    Absent = 11,
}

/// A range of the log that is missing, with as much as is known about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// Why it is missing.
    pub cause: GapCause,
    /// Where it begins, or where it was recorded.
    pub from: Option<Offset>,
    /// Where the log goes on.
    pub to: Option<Offset>,
    /// How many entries it held.
    pub entries: Option<u64>,
    /// The least and the greatest of their stamps.
    pub times: Option<(Time, Time)>,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct GapPayload {
    cause: u32,
    spare: u32,
    entries: u64,
    times: TimeSpan,
}

impl Gap {
    /// The size of the entry that records a gap.
    pub const ENTRY_BYTES: u32 = (crate::HEADER_BYTES + size_of::<GapPayload>()) as u32;

    /// A gap of which only the cause is known.
    pub fn new(cause: GapCause) -> Self {
        Self { cause, from: None, to: None, entries: None, times: None }
    }

    /// A gap in the bytes from `from` up to `to`.
    pub fn between(cause: GapCause, from: Offset, to: Offset) -> Self {
        Self { from: Some(from), to: Some(to), ..Self::new(cause) }
    }

    /// Whether something that should be there is not, as opposed to a loss that the rules allow.
    pub fn is_damage(&self) -> bool {
        use GapCause::{Copied, Damaged, ForeignPart, MissingPart};
        matches!(self.cause, Damaged | MissingPart | ForeignPart | Copied)
    }

    /// Whether a state that follows may be one that never was. After other gaps it is the true
    /// state of all that the log has taken.
    pub fn casts_doubt(&self) -> bool {
        self.is_damage()
            || matches!(self.cause, GapCause::LostChanges | GapCause::Thinned | GapCause::Absent)
    }

    /// Whether a crash took entries that had been accepted.
    pub fn is_of_crash(&self) -> bool {
        matches!(self.cause, GapCause::Crash | GapCause::LostChanges)
    }

    /// Whether snapshots and the base carry the record of such a gap on, as if it were a put.
    pub fn is_carried_on(&self) -> bool {
        self.is_of_crash() || self.cause == GapCause::Absent
    }

    /// The times at which the missing entries may have been stamped.
    pub fn span(&self) -> TimeSpan {
        self.times.map_or(TimeSpan::ALL, |(first, last)| TimeSpan { first, last })
    }

    /// The payload of the entry that records this gap.
    pub fn encode(&self) -> [u8; 32] {
        zerocopy::transmute!(GapPayload {
            cause: self.cause as u32,
            spare: 0,
            entries: self.entries.unwrap_or(0),
            times: if self.times.is_some() { self.span() } else { TimeSpan::EMPTY },
        })
    }

    /// The gap that an entry at `offset` records. One that makes no sense is damage.
    pub fn decode(payload: &[u8], offset: Option<Offset>) -> Self {
        use GapCause::*;
        let decoded = GapPayload::read_from_prefix(payload).ok().and_then(|(payload, _)| {
            let recordable =
                [Discarded, Crash, Expired, TornTail, Damaged, Copied, LostChanges, Absent];
            let cause = recordable.into_iter().find(|&cause| cause as u32 == payload.cause)?;
            let entries = (payload.entries > 0).then_some(payload.entries);
            Some(Self { entries, times: payload.times.ends(), ..Self::new(cause) })
        });
        Self { from: offset, ..decoded.unwrap_or(Self::new(Damaged)) }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.cause, self.from, self.to) {
            (GapCause::Damaged, Some(Offset::ZERO), Some(to)) => {
                return write!(f, "damage in {BASE_NAME}, or in the parts before {to}");
            }
            (GapCause::Damaged, Some(from), Some(to)) if from.part == to.part => {
                let part = part_name(from.part);
                return write!(f, "damage in {part}, bytes {} to {}", from.byte, to.byte);
            }
            (GapCause::MissingPart, _, Some(to)) => {
                write!(f, "damage: {} is missing, so the log lacks all", part_name(to.part))?;
            }
            (GapCause::ForeignPart, _, Some(to)) => {
                return write!(f, "damage: {} is not this log's part", part_name(to.part));
            }
            (GapCause::Thinned, _, Some(to)) => {
                let why = "since its stamps lay in the future";
                return write!(
                    f,
                    "the key of the entry at {to} had a value then that has expired, {why}"
                );
            }
            (cause, ..) => {
                match self.entries {
                    Some(1) => f.write_str("1 entry ")?,
                    Some(count) => write!(f, "{count} entries ")?,
                    None => f.write_str("entries ")?,
                }
                f.write_str(match cause {
                    GapCause::Discarded => "discarded under load",
                    GapCause::Crash if self.entries.is_none() => "may have been lost in a crash",
                    GapCause::Crash => "lost in a crash",
                    GapCause::LostChanges => "lost in a crash, with a put or a delete",
                    GapCause::Expired => "expired",
                    GapCause::Absent => "not in this copy of the log",
                    GapCause::TornTail => "taken back by a power cut",
                    GapCause::Copied => "lost to damage in the original of this log",
                    _ => "lost to damage",
                })?;
            }
        }
        match (self.from.and_then(Offset::link), self.to) {
            (Some(from), Some(to)) => write!(f, " from {from} to {to}")?,
            (Some(from), None) => write!(f, " at {from}")?,
            (None, Some(to)) => write!(f, " before {to}")?,
            (None, None) => {}
        }
        match self.times {
            Some((first, last)) => write!(f, ", stamped {first} to {last}"),
            None => Ok(()),
        }
    }
}
