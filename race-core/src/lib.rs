//! RACE's write path. Any thread appends to one lock-free queue, which is a mapped file; a logger
//! thread writes the queue to parts, and a sync thread makes them durable. The logger knows
//! entries and one [`Observer`], and nothing of keys, snapshots or the index.
//!
//! ```
//! use race_core::{Config, LockedLog, CoreLogger};
//! use race_logfile::{Directory, RawItem, Survey, Type};
//!
//! # let scratch = tempfile::tempdir()?;
//! let dir = Directory::on_disk(scratch.path())?;
//! let logger = CoreLogger::start(LockedLog::acquire(dir.clone())?, Config::default(), ())?;
//! let ticket = logger.entry(Type(7)).copy(b"hello")?;
//! logger.wait_durable(ticket)?;
//!
//! let mut reader = Survey::open(dir)?.reader();
//! assert!(matches!(reader.next()?, Some(RawItem::Entry(_, entry)) if entry.payload == b"hello"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each module uses only those that come after it, and only two may have unsafe code.
#[forbid(unsafe_code)]
mod logger;

#[forbid(unsafe_code)]
mod append;
#[forbid(unsafe_code)]
mod recovery;
#[forbid(unsafe_code)]
mod writer;

#[forbid(unsafe_code)]
mod sync;

#[allow(unsafe_code)]
mod queue;

#[allow(unsafe_code)]
mod sys;

mod config;
mod declarations;
mod error;
mod observer;

pub use append::{Appender, Claim, Counters, Draft, RawBatch, Ticket};
pub use append::{KeySizes, MAX_NUMBER_KEYED_TYPES};
pub use config::{
    Config, Levels, PartLimits, PartProgress, PartTimes, QueueStrategy, Reaction, SwitchStrategy,
};
pub use error::AppendError;
pub use logger::CoreLogger;
pub use observer::{Backlog, Observer, OwnEntry};
pub use queue::{Dumpable, LEVEL_BYTES, MAX_QUEUE_BYTES, MIN_QUEUE_BYTES, locate_queue};
pub use recovery::{LockedLog, Opening, Salvage};
pub use sys::{cpus::Cpus, threads};
