//! A survey that lists no directory, and so costs the same for any number of parts.

use std::sync::Arc;

use super::Survey;
use crate::{Directory, Result, StatusFile, base::BaseHeader, part_name};

/// More numbers than a crash skips, even one that took the status with it.
const MOST_SKIPPED_PARTS: u32 = 160;

impl Survey {
    /// The log as its status describes it, with no [`parts`](Self::parts) listed and no
    /// [base](Self::open_base) opened. It ends at the written offset, whatever became of the writer,
    /// and any flaw before that is a gap. Without a sound status this is [`open`](Self::open).
    pub fn glance(dir: Directory, file: Option<&StatusFile>) -> Result<Self> {
        let Some(file) = file else { return Self::open(dir) };
        let earlier_writer = file.writer()?;
        let Some(status) = file.read()? else { return Self::open(dir) };
        let ancestry = Arc::new(file.ancestry()?.with_older(&dir)?);
        Ok(Self {
            dir,
            id: status.id,
            status: Some(status),
            // One may have come or gone meanwhile, and must not be taken for dead.
            writer: file.writer()?.or(earlier_writer),
            ancestry,
            parts: Arc::default(),
            base: BaseHeader::empty(status.id),
            durable: status.written,
            end: status.written,
            queue: None,
            plain_sizes: Default::default(),
            absent_before: status.absent_before,
            is_live_copy: false,
            is_cut_short: false,
            is_unfolded: false,
            earlier_base: None,
            is_glance: true,
        })
    }

    /// Whether the directory has a part with this number.
    pub fn has_part(&self, number: u32) -> bool {
        match self.is_glance {
            true => matches!(self.dir.examine(&part_name(number)), Ok(Some(_))),
            false => self.parts.binary_search(&number).is_ok(),
        }
    }

    pub(super) fn look_for_part_after(&self, number: u32) -> Option<u32> {
        let following = |number: u32| {
            let last = number.saturating_add(MOST_SKIPPED_PARTS).min(self.end.part);
            (number..last).map(|before| before + 1).find(|&next| self.has_part(next))
        };
        let resumption = self.start().max(self.absent_before).part;
        following(number).or_else(|| following(resumption).filter(|&next| next > number))
    }
}
