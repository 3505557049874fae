//! RACE's file format, and all that is needed to read or write it without a logger.
//!
//! A log is a directory of numbered parts, each a header followed by entries. `docs/format.md`
//! gives the bytes. [`Survey`] finds where a log starts and ends, [`RawReader`] lends out its
//! entries, and [`PartWriter`] appends to a part. All I/O passes the [`Storage`] seam.
//!
//! ```
//! use race_logfile::*;
//!
//! # let scratch = tempfile::tempdir()?;
//! let dir = Directory::on_disk(scratch.path())?;
//! let mut part = PartWriter::create(&dir, &PartHeader::new(LogId::random()?, 1, Offset::ZERO))?;
//! part.append(RawEntry::new(Type(7), Time::now(), b"hello"))?;
//!
//! let mut reader = Survey::open(dir)?.reader();
//! let Some(RawItem::Entry(offset, entry)) = reader.next()? else { panic!("an entry was written") };
//! assert_eq!((offset.to_string().as_str(), entry.payload), ("1:64", &b"hello"[..]));
//! assert!(reader.next()?.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(target_endian = "big")]
compile_error!("RACE's files are little-endian, and it reads them in place");

mod ahead;
pub mod base;
mod cache_hold;
mod chain;
mod copy;
pub mod crc;
mod declarations;
mod directory;
mod disk;
mod entry;
mod error;
pub mod file_header;
mod gap;
pub mod host;
pub mod layout;
mod lock;
mod lone_part;
mod names;
mod packed;
mod page_cache;
mod part;
mod permissions;
mod prefetch;
mod process;
mod reader;
mod source;
mod status;
mod storage;
mod stretch;
mod survey;
mod timeline;
mod vitals;
mod window;

pub use ahead::valid_bytes;
pub use cache_hold::CacheHold;
pub use chain::{Chain, DeadQueue};
pub use declarations::{DeclarationMap, TypesFile};
pub use directory::{Directory, LogFile};
pub use disk::Disk;
pub use entry::{Binding, HEADER_BYTES, Header, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, RawEntry, Salt};
pub use error::{Error, ErrorKind, Result};
pub use gap::{Gap, GapCause};
pub use layout::{BASE_NAME, INDEX_NAME, STATUS_NAME, part_name};
pub use names::{LogId, Offset, Time, TimeSpan, Type};
pub use packed::{PackedPart, PartPacker, PartSwap, Planner};
pub use page_cache::PageCache;
pub use part::{
    MAX_PART_BYTES, MAX_PART_NUMBER, PART_HEADER_BYTES, PartHeader, PartWriter, QueueMark,
};
pub use permissions::{Owner, Permissions};
pub use prefetch::prefetch;
pub use process::describe_process;
pub use reader::{RawItem, RawReader, Step};
pub use source::PartSource;
pub use status::{Condition, Note, Status, StatusFile};
pub use storage::{File, FileInfo, Lock, Open, Storage};
pub use stretch::{Change, Stretch};
pub use survey::Survey;
pub use timeline::{Ancestry, TimelineId};
pub use vitals::Vitals;
