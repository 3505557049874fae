//! Records several inputs in the order of their times.
//!
//! Each input keeps its own order, and has one item in memory. A file is open only from its first time to its end, so
//! any number of rotated files cost no more than one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use racelog::Time;

use super::recorder::{Recorder, is_bad_input};
use super::{Importer, feed};
use crate::files::allow_many_files;
use crate::report::{Outcome, warn};

/// An input's place in the queue. The least goes next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MergeOrder {
    time: Time,
    /// A rotation may fall between two lines of one second. So a file that begins at a time waits for those that
    /// began earlier. Other ties go by the command line.
    is_first_time: bool,
    index: usize,
}

struct MergeInput<'a> {
    /// Open, with an item that is not recorded yet.
    input: Option<Box<dyn Importer + 'a>>,
    first_time: Option<Time>,
}

/// `open` is given a path and, once that is known, the first time in it. An input that fails is reported and ends, and
/// the others go on.
pub fn record<'a>(
    paths: &[PathBuf],
    open: impl Fn(&Path, Option<Time>) -> Result<Box<dyn Importer + 'a>>,
    recorder: &mut Recorder<'_>,
) -> Result<Outcome> {
    allow_many_files();
    let mut inputs = Vec::new();
    let mut turns = BinaryHeap::new();
    for (index, path) in paths.iter().enumerate() {
        let first_time = if feed::is_stream(path) { None } else { first_time(open(path, None)) };
        inputs.push(MergeInput { input: None, first_time });
        let time = first_time.unwrap_or(Time::MIN);
        turns.push(Reverse(MergeOrder { time, is_first_time: true, index }));
    }

    let mut outcome = Outcome::Done;
    while let Some(Reverse(turn)) = turns.pop() {
        recorder.turn_to(turn.index)?;
        let open = |first_time| open(&paths[turn.index], first_time);
        match inputs[turn.index].step(turn, open, recorder) {
            Ok(next) => turns.extend(next.map(Reverse)),
            Err(error) if is_bad_input(&error) => {
                warn(format_args!("{error:#}"));
                outcome = Outcome::Failed;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(outcome)
}

/// An error is left for the reading that records, which keeps what comes before it.
fn first_time(input: Result<Box<dyn Importer + '_>>) -> Option<Time> {
    let mut input = input.ok()?;
    while input.advance().ok()? {
        if let Some(time) = input.time() {
            return Some(time);
        }
    }
    None
}

impl<'a> MergeInput<'a> {
    /// Records the item, or opens the input, and reads on. `None` at its end.
    fn step(
        &mut self,
        turn: MergeOrder,
        open: impl FnOnce(Option<Time>) -> Result<Box<dyn Importer + 'a>>,
        recorder: &mut Recorder<'_>,
    ) -> Result<Option<MergeOrder>> {
        let mut input = match self.input.take() {
            Some(mut input) => input.record(recorder).map(|()| input)?,
            None => open(self.first_time)?,
        };
        if !input.advance()? {
            return Ok(None);
        }
        // An item without a time stays with the one before it.
        let next = input.time().map_or(turn, |time| MergeOrder {
            time,
            is_first_time: time == *self.first_time.get_or_insert(time),
            ..turn
        });
        self.input = Some(input);
        Ok(Some(next))
    }
}
