//! RACE's snapshots: the keyed state at a cut, written into the log itself.
//!
//! The [`Collector`] is fed each entry with its offset, and on request gives back the entries that
//! make up a snapshot. It has no thread, no clock and no I/O. [`restore`] reads one back.
//!
//! ```text
//!  whole snapshot ─▶ keyed snapshot of a type ─▶ fragments ─▶ each key's latest entry
//!        │                    └─▶ the keyed snapshot beneath it ─▶ …
//!        └─▶ snapshots that the application supplied
//! ```
//!
//! ```
//! use race_logfile::*;
//! use race_snapshot::{Collector, Request, Selection, Whole, restore};
//!
//! # let scratch = tempfile::tempdir()?;
//! let (dir, id) = (Directory::on_disk(scratch.path())?, LogId::random()?);
//! let mut part = PartWriter::create(&dir, &PartHeader::new(id, 1, Offset::ZERO))?;
//! let mut collector = Collector::new(id);
//!
//! let put = RawEntry::keyed(Type(7), Time::now(), b"valve", Some(b"open"));
//! let put_at = part.append(put)?;
//! collector.observe(put_at, put);
//!
//! collector.begin(part.end(), Request::default());
//! let mut last = Offset::ZERO;
//! while let Some(output) = collector.next_entry() {
//!     let entry = RawEntry::new(output.kind, Time::now(), &output.payload);
//!     last = part.append(entry)?;
//!     collector.observe(last, entry);
//! }
//!
//! let mut reader = Survey::open(dir)?.reader();
//! let whole = Whole::read(&mut reader, last)?.expect("a whole snapshot comes last");
//! let keys = restore(&mut reader, None, Some(&whole), &Selection::ALL)?.expect("it is sound");
//! assert_eq!(keys.live().collect::<Vec<_>>(), [(Type(7), put_at)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod collector;
mod format;
mod growth;
mod hash_order;
mod keys;
mod merge;
mod restore;
mod runs;
mod slots;
mod table;
mod trigger;

pub use collector::{Collector, SnapshotEntry};
pub use format::{Keyed, Member, Role, Whole, supplied_key};
pub use keys::Keys;
pub use restore::{BrokenLink, Layers, Selection, restore};
pub use trigger::{Promises, Request, SnapshotProgress};
