//! The writing side: race-core's logger, with the index, snapshots and retention wired to it.

mod batch;
mod cursor_wait;
mod declare;
mod logger;
mod promise;
mod recorder;
pub(crate) mod reopen;
pub(crate) mod retention;
mod typed;

pub use batch::Batch;
pub use declare::types_for_name;
pub use logger::Logger;
pub use promise::Promise;
pub(crate) use retention::RetentionLimits;
pub use typed::{IntegerKey, IntoKey};
