//! Makes the log durable, and lets callers wait for that.

mod eviction;
mod progress;
mod reporter;
mod status;
mod tampering;
mod thread;

pub use progress::{MOST_UNSYNCED_PARTS, Mark, Progress, RESERVED_AHEAD, Stage};
pub use {status::LiveStatus, tampering::Inspector, thread::Syncer};
