//! RACE's index: one file that says, for each block of the log, which times it holds and which
//! whole snapshot came last.
//!
//! Stamps are not sorted, so the index is a tree of spans and not a list to bisect: one entry dated
//! 2099 widens one block and its few ancestors, and nothing else. The index only ever lets a reader
//! *skip*. Whatever it does not vouch for is read, so one that is missing, stale or damaged makes a
//! read slower and never wrong.
//!
//! ```
//! use race_index::{IndexWriter, Positioner};
//! use race_logfile::{Directory, RawEntry, LogId, Offset, Time, TimeSpan, Type};
//!
//! # let scratch = tempfile::tempdir()?;
//! let (dir, id) = (Directory::on_disk(scratch.path())?, LogId::random()?);
//! let mut index = IndexWriter::open(&dir, id, Default::default(), Offset::ZERO)?;
//! for part in 1..=100 {
//!     index.observe(Offset::new(part, 64), RawEntry::new(Type(7), Time(part.into()), b""));
//! }
//! index.finish();
//!
//! let wanted = TimeSpan::at(Time(42));
//! let range = Positioner::open(&dir, id).next_range(Offset::ZERO, |block| block.times.meets(wanted));
//! assert_eq!(range, Offset::new(41, 88)..Offset::new(42, 88));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod block;
mod descent;
mod positioner;
mod tree;
mod writer;

pub use block::Block;
pub use positioner::Positioner;
pub use writer::IndexWriter;
