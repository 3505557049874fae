//! Tells of what a dead writer left beyond the reach of a follower or a cursor.

use race_logfile::Directory;

use crate::{Log, Offset, Reach};

/// Gives one notice for each writer that dies and leaves entries beyond a [`Reach`].
pub struct Withheld {
    dir: Option<Directory>,
    reach: Reach,
    /// Where the log ended when it was last found without a writer.
    abandoned_at: Option<Offset>,
}

impl Withheld {
    /// For a reader that goes as far as `reach`.
    pub fn new(reach: Reach) -> Self {
        Self { dir: None, reach, abandoned_at: None }
    }

    /// What `log` withholds, in words, unless that has been said.
    pub fn notice(&mut self, log: &Log) -> Option<String> {
        self.dir = Some(log.file.dir().clone());
        if log.writer().is_some() || self.abandoned_at.replace(log.end()) == Some(log.end()) {
            return None;
        }
        let queued = match log.queued_entries() {
            0 => None,
            1 => Some("1 entry in its queue".into()),
            entries => Some(format!("{entries} entries in its queue")),
        };
        let end = self.reach.end(&log.file);
        let unsynced = (end < log.end()).then(|| format!("the entries from {end} on unsynced"));
        let what = queued.into_iter().chain(unsynced).reduce(|a, b| format!("{a} and {b}"))?;
        let notice =
            format!("the writer died with {what}, withheld until a writer has recovered the log");
        (self.reach != Reach::All).then_some(notice)
    }

    /// The same for a follower of that log which is idle at `position`. A look reads a dead writer's
    /// whole queue, so it is not repeated until the log has grown.
    pub fn look_again(&mut self, position: Offset) -> Option<String> {
        let dir = self.dir.clone().filter(|_| self.abandoned_at < Some(position))?;
        // If the log cannot be read, it is for the follower's own reader to fail.
        self.notice(&Log::open_dir(dir).ok()?)
    }
}
