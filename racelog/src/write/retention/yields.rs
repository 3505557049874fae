//! What folding packed parts would free. The base is not packed, so a part whose keys stay live
//! takes more room there than it does now, and folding it for the sake of room would run away.

use std::collections::BTreeMap;

use race_logfile::{Survey, base::BaseRun};
use race_snapshot::Selection;

use super::inventory::FinishedPart;
use crate::read::live_offsets;
use crate::{Offset, Result};

/// So many of a part's live entries stand for all of them.
const SAMPLE: usize = 64;

/// The estimates for one survey of a log.
#[derive(Default)]
pub struct FoldYields {
    /// The entries of the state at the survey's end, in order. They are found when they are first needed.
    live: Option<Vec<Offset>>,
    /// What those of each part would take in the base.
    live_bytes: BTreeMap<u32, u64>,
}

impl FoldYields {
    /// Whether folding the first of `parts`, or the first few, leaves the log smaller in the end.
    pub fn frees_room(
        &mut self,
        log: &Survey,
        parts: impl Iterator<Item = FinishedPart>,
    ) -> Result<bool> {
        let (mut freed_bytes, mut added_bytes) = (0, 0);
        for part in parts {
            let is_folded = part.number <= log.start().part;
            if added_bytes == 0 && (is_folded || !part.is_packed) {
                return Ok(true);
            }
            freed_bytes += part.size_bytes;
            added_bytes += self.live_bytes(log, part.number)?;
            if freed_bytes > added_bytes {
                return Ok(true);
            }
        }
        Ok(added_bytes == 0)
    }

    fn live_bytes(&mut self, log: &Survey, part: u32) -> Result<u64> {
        if let Some(&known) = self.live_bytes.get(&part) {
            return Ok(known);
        }
        let live = match &mut self.live {
            Some(live) => live,
            none => {
                let (_, [mut live, _]) = live_offsets(log, log.end(), &Selection::ALL)?;
                live.sort_unstable();
                none.insert(live)
            }
        };
        let live = &live[live.partition_point(|offset| offset.part < part)..];
        let live = &live[..live.partition_point(|offset| offset.part == part)];
        let (mut reader, mut sampled_bytes) = (log.reader(), 0);
        reader.skip_payloads();
        for sample in live.chunks(live.len().div_ceil(SAMPLE).max(1)) {
            if reader.follow_link(sample[0])? {
                sampled_bytes +=
                    u64::from(BaseRun::bytes_for(reader.entry())) * sample.len() as u64;
            }
        }
        Ok(*self.live_bytes.entry(part).or_insert(sampled_bytes))
    }
}
