//! What a writer says of itself, for those who watch over it. It lies in the status file's one
//! block, so it can still be written when the disk is full.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::file_header::{FRAME_BYTES, FileHeader};
use crate::{Note, Result, Status, StatusFile, Time, TimelineId};

const POSITION: usize = 384;

/// A writer's counters and failures. The counts begin when it opens the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Vitals {
    /// The writer's timeline, which tells its report from an earlier writer's.
    pub timeline: TimelineId,
    /// When it was last seen to write, or to have nothing to write.
    pub active: Time,
    /// About when the last entry of the application's was written. Zero if that is unknown.
    pub last_entry: Time,
    /// About when an entry was last discarded or refused. Zero if none was.
    pub last_loss: Time,
    /// How much of the queue is in use.
    pub queue_bytes: u64,
    /// The queue's size.
    pub queue_capacity_bytes: u64,
    /// The discardable entries that were dropped.
    pub discarded: u64,
    /// The entries whose append failed for any other reason.
    pub refused: u64,
    /// The attempts to write that have failed.
    pub write_failures: u64,
    /// Why writes fail just now, or zero.
    pub write_errno: i32,
    /// Why nothing more is durable: an `errno` or [`TAMPERED`](Self::TAMPERED). Otherwise zero.
    pub sync_errno: i32,
    /// Whether the logging has stopped: one or zero.
    pub has_stopped: u64,
}

impl Vitals {
    /// In place of an `errno`: another program has deleted or cut the part that was being written.
    pub const TAMPERED: i32 = -1;
}

impl FileHeader for Vitals {
    const MAGIC: [u8; 8] = *b"RACEvitl";
}

const _: () = assert!(crate::status::SECOND_COPY + FRAME_BYTES + size_of::<Status>() <= POSITION);
const _: () = assert!(POSITION + FRAME_BYTES + size_of::<Vitals>() <= Note::Retention as usize);

impl StatusFile {
    /// The last report of any writer, unless there is none or it is damaged.
    pub fn vitals(&self) -> Result<Option<Vitals>> {
        Vitals::read_at(self.file(), POSITION as u64)
    }

    /// Replaces the report. Nothing is synced.
    pub fn set_vitals(&self, vitals: &Vitals) -> Result<()> {
        self.file().write_at(&vitals.encode(), POSITION as u64)
    }
}
