//! Input in the jsonl form.

use anyhow::{Context, Error, Result, anyhow};
use racelog::Time;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::batch::{PendingBatch, WAY_OUT};
use super::lines::Lines;
use super::recorder::{Recorder, is_bad_input, outlast_stalls};
use super::source::Source;
use super::{Importer, Times, fields, jsonl};

pub struct Records<'a> {
    lines: Lines<'a>,
    times: &'a Times,
    batch: PendingBatch,
    /// A stream's lines that the batch was made of.
    batch_lines: Vec<Vec<u8>>,
    has_ended: bool,
    /// Why the input has ended, while the lines of its last batch are still to be kept.
    failure: Option<Error>,
}

impl<'a> Records<'a> {
    pub fn new(source: Source<'a>, times: &'a Times) -> Result<Self> {
        let lines = Lines::new(source, jsonl::MAX_LINE_BYTES)?;
        Ok(Self {
            lines,
            times,
            batch: PendingBatch::default(),
            batch_lines: vec![],
            has_ended: false,
            failure: None,
        })
    }

    /// No entry of a batch that has a flaw is recorded as such.
    fn keep_batch_as_text(&mut self, recorder: &mut Recorder<'_>, why: &Error) -> Result<()> {
        self.batch.entries.clear();
        self.batch_lines
            .drain(..)
            .try_for_each(|line| recorder.bad_line(recorder.entry(), &line, why))
    }
}

impl Importer for Records<'_> {
    /// An end within a batch counts as an item, which is reported when it is recorded.
    fn advance(&mut self) -> Result<bool> {
        if !self.has_ended {
            let advanced = self.lines.advance();
            self.has_ended = !matches!(advanced, Ok(true));
            self.failure = advanced.err();
        }
        if let Some(failure) = self.failure.take_if(|_| self.batch_lines.is_empty()) {
            return Err(failure);
        }
        Ok(!self.has_ended || self.batch.is_open())
    }

    /// Whatever is wrong with the line is reported when it is recorded.
    fn time(&self) -> Option<Time> {
        #[derive(Deserialize)]
        struct Timed<'a> {
            #[serde(borrow)]
            time: &'a RawValue,
        }
        self.times.read(fields::parse::<Timed<'_>>(self.lines.line()).ok()??.time).ok()
    }

    /// A file can be mended and read again, but a stream's line would be gone.
    fn record(&mut self, recorder: &mut Recorder<'_>) -> Result<()> {
        let line = self.lines.line();
        let recorded = match self.has_ended {
            true => Err(anyhow!("the input ends within a batch; {WAY_OUT}")),
            false => outlast_stalls(|| jsonl::record(line, self.times, &mut self.batch, recorder)),
        };
        match recorded.with_context(|| self.lines.place()) {
            Ok(()) if self.lines.is_stream() && self.batch.is_open() => {
                self.batch_lines.push(line.into())
            }
            Ok(()) => self.batch_lines.clear(),
            Err(error) if !self.lines.is_stream() || !is_bad_input(&error) => return Err(error),
            Err(error) if self.batch.is_open() => {
                self.keep_batch_as_text(recorder, &error)?;
                // The line itself may be sound.
                if !self.has_ended {
                    self.record(recorder)?;
                }
            }
            Err(error) => recorder.bad_line(recorder.entry(), line, &error)?,
        }
        Ok(())
    }
}
