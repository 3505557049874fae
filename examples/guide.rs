//! Compiles and runs the Rust snippets of the guide and of the page on statements.

#![cfg_attr(doctest, doc = include_str!("../docs/guide.md"))]

#[cfg(doctest)]
#[doc = include_str!("../docs/statements.md")]
mod statements {}
