//! The state at any moment, time ranges, snapshots, retention and followers.

mod bad_index;
mod files;
mod follow;
mod history;
mod memory;
mod model;
mod questions;
mod recovery;
mod retention;
mod script;
mod seeking;
mod snapshots;
mod world;
