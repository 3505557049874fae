//! librace: `racelog` for C.
//!
//! The comments on public items become `include/race.h`, so they speak C. That header's first
//! lines (in `cbindgen.toml`) are the safety contract of every function here. Handles arrive as
//! `Option<&T>`, owned handles as `Option<Box<T>>` and outputs as `Option<&mut MaybeUninit<T>>`,
//! so only lengths, strings, growable structs and callbacks need `unsafe`.

#![allow(unsafe_code, reason = "this crate is the boundary to C")]
#![allow(non_camel_case_types, reason = "types have the names that C sees")]
#![allow(clippy::missing_safety_doc, reason = "race.h states the contract once")]

// In the order in which race.h presents them.
pub mod status;

pub mod last_error;

pub mod options;

pub mod logger;

pub mod append;

pub mod draft;

pub mod claim;

pub mod batch;

pub mod snapshot;

pub mod field;

pub mod declare;

pub mod padding;

pub mod key;

pub mod message;

pub mod strategy;

pub mod log;

pub mod reader;

pub mod shape;

pub mod value;

pub mod recover;

pub mod cursor;

pub mod statement;

mod args;
mod dumpable;
mod growable;
mod guard;
mod item;
