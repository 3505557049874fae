//! The columns that no declaration names.

use crate::shape::Cell;

/// The columns that every table has, in their order.
#[derive(Clone, Copy)]
pub enum Common {
    Sequence,
    Offset,
    Time,
    TimeNs,
    Type,
    TypeName,
    Key,
    KeyBytes,
    Deleted,
    Misfit,
    Data,
    DataBytes,
}

/// With whether each can be null.
pub const COMMON: [(&str, Cell, bool); 12] = [
    ("sequence", Cell::I64, false),
    ("offset", Cell::Text, true),
    // In microseconds, as Spark reads no finer timestamp.
    ("time", Cell::Microseconds, false),
    ("time_ns", Cell::I64, false),
    ("type", Cell::I32, false),
    ("type_name", Cell::Text, true),
    ("key", Cell::Text, true),
    ("key_bytes", Cell::Binary, true),
    ("deleted", Cell::Bool, false),
    ("misfit", Cell::Bool, false),
    ("data", Cell::Text, true),
    ("data_bytes", Cell::Binary, true),
];

/// The column that names an entry's log, in a table of several.
pub const LOG_COLUMN: usize = COMMON.len();

pub const PACKET: [(&str, Cell); 2] = [("link_type", Cell::U32), ("original_bytes", Cell::U32)];

pub const MESSAGE: [(&str, Cell); 5] = [
    ("pid", Cell::U32),
    ("thread", Cell::U32),
    ("level", Cell::Text),
    ("category", Cell::Text),
    ("text", Cell::Text),
];

pub const STATEMENT: [(&str, Cell); 9] = [
    ("thread", Cell::U32),
    ("level", Cell::Text),
    ("category", Cell::Text),
    ("text", Cell::Text),
    ("file", Cell::Text),
    ("line", Cell::U32),
    ("function", Cell::Text),
    ("left_out", Cell::I64),
    ("arguments", Cell::Text),
];

/// What an event of `tracing` has in common with a statement.
pub const EVENT: &[(&str, Cell)] = STATEMENT.split_at(6).0;
