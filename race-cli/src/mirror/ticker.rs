//! What a mirror tells its user.

use indicatif::{BinaryBytes, ProgressBar};
use racelog::{Offset, mirror::MirrorEvent};

use crate::report::{Outcome, progress_bar, warn};

pub struct Ticker {
    is_silent: bool,
    /// It is there while the two ends are connected.
    bar: Option<ProgressBar>,
    sent_bytes: u64,
    has_lost: bool,
}

impl Ticker {
    pub fn new() -> Self {
        Self { is_silent: false, bar: None, sent_bytes: 0, has_lost: false }
    }

    pub fn silent() -> Self {
        Self { is_silent: true, ..Self::new() }
    }

    pub fn show(&mut self, event: MirrorEvent<'_>) {
        self.has_lost |= matches!(event, MirrorEvent::Loss(_));
        match event {
            _ if self.is_silent => {}
            MirrorEvent::Progress { sent_bytes, left_bytes } => {
                let bar = self.bar.get_or_insert_with(|| progress_bar("mirroring"));
                bar.set_length(sent_bytes.saturating_add(left_bytes));
                bar.set_position(sent_bytes);
                self.sent_bytes = sent_bytes;
            }
            MirrorEvent::Loss(text) | MirrorEvent::Notice(text) => match &self.bar {
                Some(bar) => bar.suspend(|| warn(text)),
                None => warn(text),
            },
        }
    }

    /// For ends that report elsewhere.
    pub fn assume_connection(&mut self) {
        self.bar = Some(ProgressBar::hidden());
    }

    /// Returns whether the ends had been connected.
    pub fn end_connection(&mut self) -> bool {
        self.bar.take().is_some()
    }

    pub fn finish(&mut self, end: Offset) -> Outcome {
        if self.end_connection() {
            warn(format_args!("mirrored {}, up to {end}", BinaryBytes(self.sent_bytes)));
        }
        self.outcome()
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::damaged_if(self.has_lost)
    }
}
