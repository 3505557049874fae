//! Tells of what a dead writer left unsynced or in its queue, which cannot be shipped yet.

use std::path::Path;

use racelog::{Log, Offset};

/// Gives one notice for each writer that dies.
#[derive(Default)]
pub(crate) struct Withheld {
    /// Where the log ended when it was last found without a writer.
    abandoned_at: Option<Offset>,
}

impl Withheld {
    pub fn notice(&mut self, log: &Log) -> Option<String> {
        if log.writer().is_some() || self.abandoned_at.replace(log.end()) == Some(log.end()) {
            return None;
        }
        let unsynced =
            (log.durable() < log.end()).then(|| format!("the entries from {} on", log.durable()));
        let queued = match log.queued_entries() {
            0 => None,
            1 => Some("1 entry in its queue".into()),
            entries => Some(format!("{entries} entries in its queue")),
        };
        let what =
            [unsynced, queued].into_iter().flatten().reduce(|a, b| format!("{a}, and {b}"))?;
        Some(format!("the writer died; withheld until a writer has recovered the log: {what}"))
    }

    /// For a follower that is idle at `position`. A look reads a dead writer's whole queue, so it is not repeated
    /// until the log has grown.
    pub fn look_again(&mut self, dir: &Path, position: Offset) -> Option<String> {
        if self.abandoned_at >= Some(position) {
            return None;
        }
        // If the log cannot be read, it is for the follower's own reader to fail.
        self.notice(&Log::open(dir).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs;
    use std::net::TcpListener;

    use racelog::{Logger, Type};
    use tempfile::TempDir;

    use crate::{Event, Shipment};

    #[test]
    fn a_run_and_an_idle_follower_say_once_that_a_dead_writers_queue_is_withheld() {
        let dir = TempDir::new().unwrap();
        let logger = Logger::open(&dir).unwrap();
        logger.sync().unwrap();
        let _holds_up_the_rest = logger.entry(Type(1)).claim(8).unwrap();
        for payload in [b"a", b"b"] {
            logger.append(Type(1), payload).unwrap();
        }
        // Nothing is sent, so nobody has to answer.
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let brokers = silent.local_addr().unwrap().to_string();
        let notices = |follow, stop: &dyn Fn() -> bool| {
            let shipment = Shipment { follow, ..Shipment::new(&brokers, "topic".parse().unwrap()) };
            let mut notices = 0;
            let mut count = |event: Event<'_>| {
                notices += usize::from(
                    matches!(event, Event::Notice(text) if text.contains("2 entries in its queue")),
                );
            };
            shipment.run(dir.path(), stop, &mut count).unwrap();
            notices
        };
        assert_eq!(notices(false, &|| false), 0);

        // A follower asks this before each wait. The writer looks dead once its status file is an unlocked copy.
        let waits = Cell::new(0);
        let die_and_later_stop = || {
            if waits.replace(waits.get() + 1) == 0 {
                let [status, copy] = ["race.status", "copy"].map(|name| dir.path().join(name));
                fs::copy(&status, &copy).and_then(|_| fs::rename(&copy, &status)).unwrap();
            }
            waits.get() > 3
        };
        assert_eq!(notices(true, &die_and_later_stop), 1);
        assert_eq!(notices(false, &|| false), 1);
    }
}
