//! The reading side. It takes no lock, needs no write access, and works beside a live writer.

mod catalog;
mod changes;
mod cursor;
mod edges;
mod follow;
mod health;
mod item;
mod leap;
mod log;
mod query;
mod range;
mod reader;
mod recover;
mod repeats;
mod replay;
mod scan;
#[cfg(feature = "search")]
pub mod search;
mod state;
mod summary;
mod supplied;
mod verify;
mod watch;
mod withheld;

pub(crate) use catalog::declared_type;
pub use changes::ExpiredChanges;
pub(crate) use cursor::slowest_cursor;
pub use cursor::{Cursor, CursorSummary};
pub use edges::Edges;
pub use health::{ByteCount, CursorHealth, DiskSpace, Health, Problem, ProblemKind};
pub use health::{WriterReport, WriterState};
pub use item::{Entry, Item, Semantic};
pub use log::Log;
pub(crate) use log::bytes_between;
pub use query::{At, Filter, Query, Reach};
pub use reader::Reader;
pub(crate) use replay::{live_offsets, replay};
pub(crate) use scan::{Scan, Wanted};
pub use state::State;
pub use summary::{PartSummary, SnapshotSummary, Summary, TypeSummary};
pub use supplied::Supplied;
pub use verify::Verdict;
pub use withheld::Withheld;
