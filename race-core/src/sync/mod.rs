//! Makes the log durable, and lets callers wait for that.

mod progress;
mod status;
mod tampering;
mod thread;

pub use progress::{FAST_SYNC, MOST_UNSYNCED_PARTS, Mark, Pace, Progress, RESERVED_AHEAD, Stage};
pub use {status::LiveStatus, tampering::Inspector, thread::Syncer};
