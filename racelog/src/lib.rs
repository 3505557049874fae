//! RACE is a flight recorder. Any thread appends typed binary entries without blocking, what was
//! accepted survives a crash, and later you can read any time range and the state at any moment.
//!
//! [`Logger`] writes a log and [`Log`] reads one.
//!
//! ```
//! use racelog::{At, Filter, Item, Log, Logger, Type};
//!
//! const VALVE: Type = Type(1);
//! # let dir = tempfile::tempdir()?;
//! let logger = Logger::open(&dir)?;
//! logger.put(VALVE, b"inlet", b"open")?;
//! logger.put(VALVE, b"inlet", b"shut")?;
//! logger.close()?;
//!
//! let mut state = Log::open(&dir)?.state(At::End, &Filter::default())?;
//! assert!(matches!(state.next()?, Some(Item::Entry(entry)) if entry.payload() == b"shut"));
//! assert!(state.next()?.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

pub mod mirror;
mod options;
mod pack;
mod read;
pub mod schema;
pub mod statement;
#[cfg(feature = "search")]
pub mod text;
#[cfg(feature = "tracing")]
mod tracing_layer;
mod write;

pub use options::{OPTIONS, OptionSpec, Options, parse_duration, parse_size};
pub use pack::{PackReport, Packer};
pub use race_core::{AppendError, Claim, Counters, Draft, Dumpable, Opening, Ticket};
pub use race_core::{Levels, PartLimits, PartProgress, QueueStrategy, Reaction, SwitchStrategy};
pub use race_logfile::{Ancestry, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, TimelineId, describe_process};
pub use race_logfile::{
    Error, ErrorKind, Gap, GapCause, LogId, Offset, Result, Storage, Time, Type,
};
pub use race_snapshot::SnapshotProgress;
#[cfg(feature = "search")]
pub use read::search;
pub use read::{
    At, Cursor, Entry, Filter, Item, Log, Query, Reach, Reader, Semantic, State, Verdict,
};
pub use read::{ByteCount, CursorHealth, DiskSpace, Health, Problem, ProblemKind};
pub use read::{
    CursorSummary, Edges, ExpiredChanges, PartSummary, SnapshotSummary, Summary, Supplied,
    TypeSummary, Withheld,
};
pub use read::{WriterReport, WriterState};
pub use schema::Declaration;
#[cfg(feature = "log")]
pub use statement::LogBackend;
#[cfg(feature = "tracing")]
pub use tracing_layer::TracingLayer;
pub use write::{Batch, IntegerKey, IntoKey, Logger, Promise, types_for_name};
