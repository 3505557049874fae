//! Input in the jsonl form.

use anyhow::{Context, Result};
use racelog::Time;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::lines::Lines;
use super::recorder::{Recorder, is_bad_input, outlast_stalls};
use super::source::Source;
use super::{Importer, Times, fields, jsonl};

pub struct Records<'a> {
    lines: Lines<'a>,
    times: &'a Times,
}

impl<'a> Records<'a> {
    pub fn new(source: Source<'a>, times: &'a Times) -> Result<Self> {
        Ok(Self { lines: Lines::new(source, jsonl::MAX_LINE_BYTES)?, times })
    }
}

impl Importer for Records<'_> {
    fn advance(&mut self) -> Result<bool> {
        self.lines.advance()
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
        let recorded = outlast_stalls(|| jsonl::record(line, self.times, recorder));
        match recorded.with_context(|| self.lines.place()) {
            Err(error) if self.lines.is_stream() && is_bad_input(&error) => {
                recorder.bad_line(recorder.entry(), line, &error)
            }
            outcome => outcome,
        }
    }
}
