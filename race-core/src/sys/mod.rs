//! What the write path needs of the processor and the operating system.

pub mod clock;
pub mod cpu;
pub mod cpus;
pub mod futex;
pub mod threads;
pub mod timeout;

/// The ring and the progress take these from here, so that the loom models can supply their own.
pub use std::sync::{Condvar, Mutex, MutexGuard, atomic};
pub use threads::lock;
