//! A recovery takes in a dead writer's queue, and the next writer then adds the same entries to the
//! log. The reader that follows on from that recovery must pass over them.

use race_logfile::{RawEntry, RawItem, Step, Survey};

use super::Scan;
use crate::{Error, ErrorKind, Gap, GapCause, Result};

/// What a reader has lent out of a queue, and has not yet met in the parts.
pub struct Repeats {
    log: Survey,
    next: usize,
}

impl Repeats {
    /// All of the queue that `log` has.
    pub fn of(log: &Survey) -> Option<Self> {
        log.queued(0).map(|_| Self { log: log.clone(), next: 0 })
    }

    /// Moves `scan` past the repeats that are next. Returns false if it has ended before them.
    pub fn skip(&mut self, scan: &mut Scan) -> Result<bool> {
        while let Some(expected) = self.log.queued(self.next) {
            let expected = match expected {
                RawItem::Entry(_, entry) => Repeat::of(entry),
                RawItem::Gap(gap) => Some(Repeat::Gap(gap.cause)),
            };
            let Some(expected) = expected else {
                self.next += 1;
                continue;
            };
            let before = scan.chain.parts.resume_offset();
            let found = match scan.advance()? {
                Step::Entry => Repeat::of(scan.chain.entry()),
                // Nothing tells how many of the repeats it has hidden.
                Step::Gap(gap) if gap.is_damage() => {
                    scan.seek(before..before);
                    return Err(self.not_recovered());
                }
                // It is the reader's to fail on.
                Step::Gap(_) => {
                    scan.move_to(before);
                    return Ok(true);
                }
                Step::End => return Ok(false),
            };
            match (expected, found) {
                (_, None) => continue,
                (_, Some(found)) if found == expected => {}
                // The writer may have known more about the crash than the reader did.
                (Repeat::Gap(_), _) => scan.move_to(before),
                (Repeat::Entry(_), _) => {
                    scan.seek(before..before);
                    return Err(self.not_recovered());
                }
            }
            self.next += 1;
        }
        Ok(true)
    }

    fn not_recovered(&self) -> Error {
        let path = self.log.dir().path().display();
        let message = format!(
            "{path} has lost entries that were recovered from a dead writer's queue: recover anew"
        );
        Error::new(ErrorKind::Damaged, message)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Repeat<'a> {
    Entry(RawEntry<'a>),
    Gap(GapCause),
}

impl<'a> Repeat<'a> {
    /// RACE's other entries do not count: a writer adds declarations where it needs them.
    fn of(entry: RawEntry<'a>) -> Option<Self> {
        let gap = entry.gap(None).map(|Gap { cause, .. }| Self::Gap(cause));
        gap.or((!entry.header.kind.is_own()).then_some(Self::Entry(entry)))
    }
}
