//! The target's own retention and packing, on threads of their own as beside a logger.

use std::{sync::Arc, time::Duration};

use race_logfile::{Note, StatusFile};

use super::replica::Replica;
use crate::pack::BackgroundPacker;
use crate::write::retention::{Needs, Retainer, Retention, RetentionHost};
use crate::{Log, Offset, Options, Result};

/// Retention may fall behind as it would beside a queue of this size, and then holds up each part
/// for this long.
const BURST_BYTES: u64 = 16 << 20;
const LONGEST_HOLD: Duration = Duration::from_secs(5);

/// Retention is told only of what is durable.
impl RetentionHost for StatusFile {
    fn make_durable(&self, _: Offset) -> Result<()> {
        Ok(())
    }

    fn note_problem(&self, text: &str) -> Result<()> {
        self.set_note(Note::Retention, text.as_bytes())
    }
}

pub struct Upkeep {
    retainer: Option<Arc<Retainer>>,
    _packer: Option<BackgroundPacker>,
}

impl Upkeep {
    pub fn start(replica: &mut Replica, options: &Options) -> Result<Self> {
        let packer = options.packs().then(|| BackgroundPacker::start(&replica.dir)).transpose()?;
        let (limits, mut this) = (options.retention, Self { retainer: None, _packer: packer });
        if !limits.is_off() {
            replica.supplied_cut = Log::open_dir(replica.dir.clone())?.supplied_cut()?;
            let retainer = Arc::new(Retainer::new(limits.slack_bytes(BURST_BYTES), LONGEST_HOLD));
            let (retention, host) =
                (Retention::new(&replica.dir, limits), replica.status_file.clone());
            retainer.start(retention, host, Arc::clone(&replica.lock))?;
            this.retainer = Some(retainer);
            this.inform(replica);
        }
        Ok(this)
    }

    /// Called after each commit.
    pub fn inform(&self, replica: &Replica) {
        let needs = Needs { log_from: replica.supplied_cut, durable_past: None };
        self.retainer.iter().for_each(|retainer| retainer.inform(replica.end(), needs));
    }

    /// Called when a part has ended, so that a fast link cannot fill the disk.
    pub fn keep_pace(&self, replica: &mut Replica) {
        self.inform(replica);
        self.retainer.iter().for_each(|retainer| replica.index.expire(retainer.keep_pace()));
    }

    /// Waits for the steps of retention that are due. Returns why it keeps more than it was asked to.
    pub fn finish(&mut self) -> Option<String> {
        let retainer = self.retainer.take()?;
        retainer.wind_down();
        retainer.finish(Duration::MAX);
        retainer.problem()
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        self.finish();
    }
}
