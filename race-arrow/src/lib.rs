//! Entries as Arrow's record batches, for Parquet and Python alike. docs/columns.md describes the columns.
//!
//! A [`ColumnPlan`] works the columns out from a log's declarations, and a [`TableBuilder`] fills them.
//!
//! ```
//! use race_arrow::{ColumnPlan, TableBuilder, TableForm};
//! use racelog::{Item, Log, Query};
//!
//! # let dir = tempfile::tempdir()?;
//! # racelog::info!(racelog::Logger::open(&dir)?, "{lots} filled", lots = 3);
//! let log = Log::open(&dir)?;
//! let plan = ColumnPlan::new(&[], log.declarations()?.into_iter().map(|(_, it)| it));
//! let mut table = TableBuilder::new(plan, TableForm::Whole);
//! let mut reader = log.read(&Query::default())?;
//! while let Some(item) = reader.next()? {
//!     match item {
//!         Item::Entry(entry) => table.push(0, entry)?,
//!         Item::Gap(gap) => eprintln!("{gap}"),
//!     }
//! }
//! assert_eq!(table.take()["arg_lots"].len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod column;
mod content;
mod fixed;
mod json;
mod leaf;
mod pandas;
mod plan;
mod shape;
mod streak;
mod strings;
mod table;

pub use json::JsonFields;
pub use plan::ColumnPlan;
pub use table::{TableBuilder, TableForm};
