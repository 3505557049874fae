//! Tells of the entries in a dead writer's queue, which a follower or a cursor cannot reach.

use std::path::Path;

use racelog::{Log, Offset};

use crate::report::{count, warn};

/// Reports once for each writer that dies.
pub struct Withheld<'a> {
    dir: &'a Path,
    /// Where the log ended when it was last found without a writer.
    abandoned_at: Option<Offset>,
}

impl<'a> Withheld<'a> {
    pub fn new(dir: &'a Path) -> Self {
        Self { dir, abandoned_at: None }
    }

    pub fn report(&mut self, log: &Log) {
        let is_news =
            log.writer().is_none() && self.abandoned_at.replace(log.end()) != Some(log.end());
        if is_news && log.queued_entries() > 0 {
            let entries = count(log.queued_entries(), "entry", "entries");
            warn(format_args!(
                "the writer died with {entries} in its queue, withheld until a writer has recovered the log; \
                 without --follow and --cursor, `race cat` prints the queue too"
            ));
        }
    }

    /// For a follower that is idle at `position`. A look reads a dead writer's whole queue, so it is not repeated
    /// until the log has grown.
    pub fn look_again(&mut self, position: Offset) {
        // If the log cannot be read, it is for the follower's own reader to fail.
        if self.abandoned_at < Some(position)
            && let Ok(log) = Log::open(self.dir)
        {
            self.report(&log);
        }
    }
}
