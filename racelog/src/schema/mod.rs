//! Declared types, which let any reader decode a payload, and a program read what its earlier
//! versions wrote.
//!
//! ```
//! use racelog::schema::{Decimal, Record};
//! use racelog::{At, Filter, Item, Log, Logger, Type};
//!
//! #[derive(Record, Debug, PartialEq)]
//! enum Side { Buy, Sell }
//!
//! #[derive(Record, Debug, PartialEq)]
//! struct Order { side: Side, price: Decimal<2>, venue: String, fills: Vec<u32> }
//!
//! const ORDER: Type = Type(1);
//! # let dir = tempfile::tempdir()?;
//! let logger = Logger::open(&dir)?;
//! logger.declare(ORDER, &Order::declaration("order")?)?;
//! logger.declare_key::<u64>(ORDER)?;
//! let order = Order { side: Side::Buy, price: Decimal(101_25), venue: "XNAS".into(), fills: vec![3] };
//! logger.put_record(ORDER, 1042, &order)?;
//! logger.close()?;
//!
//! let mut state = Log::open(&dir)?.state(At::End, &Filter::default())?;
//! let Some(Item::Entry(entry)) = state.next()? else { panic!("there is one key") };
//! assert_eq!((entry.key_number(), entry.read::<Order>()?), (Some(1042), order));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A type cannot hold itself, since its shape would have no end:
//!
//! ```compile_fail,E0391
//! #[derive(racelog::schema::Record)]
//! struct Tree { branches: Vec<Tree> }
//! racelog::schema::Record::to_payload(&Tree { branches: Vec::new() });
//! ```

#[doc(hidden)]
pub mod expansion;
mod readable;
mod record;
mod shaped;
mod values;

pub use race_macros::Record;
pub use race_schema::*;
pub use readable::Readable;
pub use record::Record;
pub use shaped::{Shaped, ValueOutput};
pub use values::{Chars, Decimal};
