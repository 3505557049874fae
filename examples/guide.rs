//! Compiles and runs the Rust snippets of the guide.

#![cfg_attr(doctest, doc = include_str!("../docs/guide.md"))]
