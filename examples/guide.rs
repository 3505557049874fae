//! Compiles and runs the Rust snippets of the manual.

#![cfg_attr(doctest, doc = include_str!("../docs/guide.md"))]

#[cfg(doctest)]
#[doc = include_str!("../docs/statements.md")]
mod statements {}

#[cfg(doctest)]
#[doc = include_str!("../docs/types.md")]
mod types {}

#[cfg(doctest)]
#[doc = include_str!("../docs/batches.md")]
mod batches {}

#[cfg(doctest)]
#[doc = include_str!("../docs/search.md")]
mod search {}
