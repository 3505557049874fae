//! The state at any moment, time ranges, snapshots, retention and followers.

mod bad_index;
mod base;
mod churn;
mod files;
mod follow;
mod history;
mod limits;
mod memory;
mod model;
mod packing;
mod questions;
mod recovery;
mod retention;
mod script;
mod seeking;
mod snapshots;
mod world;
