//! Compiles and runs the Rust snippets of the guide, and of the pages on statements and types.

#![cfg_attr(doctest, doc = include_str!("../docs/guide.md"))]

#[cfg(doctest)]
#[doc = include_str!("../docs/statements.md")]
mod statements {}

#[cfg(doctest)]
#[doc = include_str!("../docs/types.md")]
mod types {}
