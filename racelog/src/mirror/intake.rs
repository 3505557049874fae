//! Checks the bytes of entries as they arrive. Only whole, valid batches reach the target's files.

use race_logfile::{HEADER_BYTES, Header, RawEntry, Salt, valid_bytes};

use super::{MirrorLink, replica::Replica};
use crate::{Offset, Result};

/// So much is read, checked and written while it is in the processor's cache.
const STEP_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Intake {
    buffer: Vec<u8>,
    /// How much of the buffer has arrived, and has not been written.
    held_bytes: usize,
    /// What was left at the last look. A large batch is looked at only as often as it doubles.
    unfinished_bytes: usize,
    /// Some bytes did not check, so the rest of the round is passed over.
    has_met_flaw: bool,
}

impl Intake {
    /// Whether the bytes at `from` are the next, for a target that has written up to `tail`.
    pub fn expects(&self, from: Offset, tail: Offset) -> bool {
        self.has_met_flaw || from == tail.plus(self.held_bytes as u32)
    }

    pub fn receive(
        &mut self,
        link: &mut MirrorLink<'_>,
        mut size_bytes: usize,
        replica: &mut Replica,
    ) -> Result<()> {
        while size_bytes > 0 {
            let (start, step) = (self.held_bytes, size_bytes.min(STEP_BYTES));
            self.buffer.resize(self.buffer.len().max(start + step), 0);
            link.read_exact(&mut self.buffer[start..start + step])?;
            size_bytes -= step;
            if !self.has_met_flaw {
                self.held_bytes += step;
                if self.held_bytes >= 2 * self.unfinished_bytes {
                    self.pass_on(replica)?;
                }
            }
        }
        Ok(())
    }

    fn pass_on(&mut self, replica: &mut Replica) -> Result<()> {
        let (held, salt) = (&self.buffer[..self.held_bytes], Salt::from(replica.id()));
        let (valid, rest) = held.split_at(valid_bytes(held, replica.tail(), salt, usize::MAX));
        replica.append(valid)?;
        self.has_met_flaw |= !is_unfinished(rest, replica.tail(), salt);
        let kept = valid.len()..if self.has_met_flaw { valid.len() } else { held.len() };
        (self.held_bytes, self.unfinished_bytes) = (kept.len(), kept.len());
        self.buffer.copy_within(kept, 0);
        Ok(())
    }

    /// For a message that belongs between two batches. False if it is to be passed over.
    pub fn is_between_batches(&mut self, replica: &mut Replica) -> Result<bool> {
        self.pass_on(replica)?;
        self.has_met_flaw |= std::mem::take(&mut self.held_bytes) > 0;
        Ok(!self.has_met_flaw)
    }

    /// An unfinished batch is dropped, and comes again. Returns whether the round had a flaw.
    pub fn end_round(&mut self, replica: &mut Replica) -> Result<bool> {
        self.pass_on(replica)?;
        (self.held_bytes, self.unfinished_bytes) = (0, 0);
        self.buffer.truncate(2 * STEP_BYTES);
        self.buffer.shrink_to(4 * STEP_BYTES);
        Ok(std::mem::take(&mut self.has_met_flaw))
    }
}

/// Whether more bytes could make a valid batch of these.
fn is_unfinished(mut bytes: &[u8], start: Offset, salt: Salt) -> bool {
    let mut at = start;
    while bytes.len() >= HEADER_BYTES {
        let header = Header::parse(bytes, salt.at(at));
        let Some(header) = header.filter(|header| header.continues() == (at != start)) else {
            return false;
        };
        let Some(rest) = bytes.get(header.size_bytes() as usize..) else { return true };
        if RawEntry::parse(bytes, salt.at(at)).is_none() {
            return false;
        }
        (bytes, at) = (rest, at.plus(header.size_bytes()));
    }
    true
}
