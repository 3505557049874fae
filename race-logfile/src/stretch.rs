//! A summary of neighbouring entries, with which the index and the snapshots keep up with the writer.

use std::ops::Range;

use crate::{Offset, TimeSpan, Type};

/// Neighbouring entries of the application's in one part, less their payloads. It holds whole batches.
#[derive(Clone, Debug)]
pub struct Stretch<'a> {
    /// From the first one's offset to the last one's end.
    pub range: Range<Offset>,
    /// Their stamps.
    pub times: TimeSpan,
    /// The stamps of those that have a key.
    pub keyed_times: TimeSpan,
    /// Those that have a key, in order.
    pub changes: &'a [Change<'a>],
}

/// A put or a delete.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// Its type.
    pub kind: Type,
    /// Its key.
    pub key: &'a [u8],
    /// Where it is.
    pub offset: Offset,
    /// Which of the two it is.
    pub is_delete: bool,
}
