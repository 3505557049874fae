//! RACE's write path. Any thread appends to one lock-free queue, which is a mapped file; a logger
//! thread writes the queue to parts, and a sync thread makes them durable. The logger knows
//! entries and one [`Observer`], and nothing of keys, snapshots or the index.
//!
//! ```
//! use race_core::{Config, Lease, Logger};
//! use race_logfile::{Directory, RawItem, Survey, Type};
//!
//! # let scratch = tempfile::tempdir()?;
//! let dir = Directory::on_disk(scratch.path())?;
//! let logger = Logger::start(Lease::acquire(dir.clone())?, Config::default(), ())?;
//! let ticket = logger.entry(Type(7)).copy(b"hello")?;
//! logger.wait_durable(ticket)?;
//!
//! let mut reader = Survey::open(dir)?.reader();
//! assert!(matches!(reader.next()?, Some(RawItem::Entry(_, entry)) if entry.payload == b"hello"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accumulator;
mod admission;
mod append;
mod bell;
mod clock;
mod config;
mod cpu;
mod discards;
mod drain;
mod lease;
mod loan;
mod logger;
mod mapping;
mod observer;
mod parcel;
mod parcel_ring;
mod parts;
mod progress;
mod queue;
mod queue_file;
mod ring;
mod salvage;
mod shared;
mod syncer;
mod tampering;
pub mod threads;
mod timeout;
mod waiters;
mod words;

pub use admission::AppendError;
pub use append::{Claim, Draft, Ticket};
pub use config::{
    Config, Levels, PartLimits, PartProgress, QueueStrategy, Reaction, SwitchStrategy,
};
pub use lease::{Lease, Opening};
pub use logger::{Appender, Counters, Logger};
pub use observer::{Backlog, Observer, OwnEntry};
pub use parcel::Dumpable;
pub use queue_file::{MAX_QUEUE_BYTES, MIN_QUEUE_BYTES};
pub use salvage::{Salvage, Salvaged};

/// The ring takes its atomics from here, so that the loom model can supply its own.
use std::sync::atomic;
