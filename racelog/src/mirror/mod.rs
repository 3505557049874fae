//! Mirrors: a copy of a log with the same id, and the same entries at the same offsets. This is the
//! work behind `race mirror`.
//!
//! A [`MirrorSource`] and a [`MirrorTarget`] speak over a [`MirrorLink`], which is two pipes. The
//! target says where it stands, and the source sends a *round* of what follows. The target checks
//! that, syncs it, and says where it stands.
//!
//! ```
//! use racelog::mirror::{MirrorSource, MirrorTarget, copy};
//!
//! # let dir = tempfile::tempdir()?;
//! # let (log, backup) = (dir.path().join("log"), dir.path().join("backup"));
//! racelog::Logger::open(&log)?.append(racelog::Type(1), b"hello")?;
//! let end = copy(&MirrorSource::new(&log), &MirrorTarget::new(&backup), &|| false, &mut |_| {})?;
//! assert_eq!(end, racelog::Log::open(&log)?.end());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aside;
mod base;
mod cursors;
mod fork;
mod growing_part;
mod intake;
mod link;
mod message;
mod pipe;
mod replica;
mod round;
mod source;
mod takeover;
mod target;
#[cfg(test)]
mod tests;
mod upkeep;

use std::{panic::resume_unwind, thread};

pub use link::MirrorLink;
pub use pipe::MirrorPipes;
pub use source::MirrorSource;
pub use target::MirrorTarget;

use crate::{Offset, Result};

/// What happens on the way. Both ends are told of each.
#[derive(Clone, Copy, Debug)]
pub enum MirrorEvent<'a> {
    /// The target has accepted the source, or a round has been sent.
    Progress {
        /// How much has been sent over this link.
        sent_bytes: u64,
        /// About how much more the source has.
        left_bytes: u64,
    },
    /// The source could not deliver some entries: they are damaged, or retention has overtaken the mirror.
    Loss(&'a str),
    /// A sentence for the operator.
    Notice(&'a str),
}

/// Runs both ends in this process, until the target has all or `stop` returns true. Returns the
/// target's end.
pub fn copy(
    source: &MirrorSource,
    target: &MirrorTarget,
    stop: &(dyn Fn() -> bool + Sync),
    report: &mut dyn FnMut(MirrorEvent<'_>),
) -> Result<Offset> {
    let [near, far] = MirrorPipes::pair()?;
    thread::scope(|scope| {
        let sending = scope.spawn(|| source.send(MirrorLink::new(far, stop, &mut |_| {})?));
        let received = MirrorLink::new(near, stop, report).and_then(|link| target.receive(link));
        let sent = sending.join().unwrap_or_else(|panic| resume_unwind(panic));
        received.and(sent)
    })
}
