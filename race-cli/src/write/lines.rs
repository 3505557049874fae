//! Input that comes in lines.

use std::io::{BufRead, ErrorKind, Read};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use racelog::Time;

use super::Importer;
use super::recorder::Recorder;
use super::source::{Source, buffered, is_interruption};
use crate::report::warn;

pub const CR_ALONE: &str = r"the lines end with CR alone; `tr '\r' '\n'` converts them";

pub struct Lines<'a> {
    source: Source<'a>,
    max_line_bytes: usize,
    /// The line last asked for, and its number from 1.
    line: Vec<u8>,
    number: u64,
    /// The input fell silent before the line was whole.
    is_unfinished: bool,
}

impl<'a> Lines<'a> {
    /// A byte-order mark at the start is dropped, and if it is that of UTF-16, the text is converted to UTF-8.
    pub fn new(mut source: Source<'a>, max_line_bytes: usize) -> Result<Self> {
        let head =
            source.bytes.fill_buf().with_context(|| format!("cannot read {}", source.name))?;
        // The decoder waits for three bytes, and so would hold back a short first line of a live input.
        if let [0xef | 0xfe | 0xff, ..] = head {
            let mut decoder = DecodeReaderBytesBuilder::new();
            source.bytes =
                buffered(decoder.utf8_passthru(true).strip_bom(true).build(source.bytes));
        }
        Ok(Self { source, max_line_bytes, line: Vec::new(), number: 0, is_unfinished: false })
    }

    /// Like [`advance`](Importer::advance). `None` if the input is silent for `timeout`; the next call goes on from there.
    pub fn advance_within(&mut self, timeout: Option<Duration>) -> Result<Option<bool>> {
        if !std::mem::take(&mut self.is_unfinished) {
            self.line.clear();
            self.number += 1;
        }
        self.source.timeout.set(timeout);
        let most = self.max_line_bytes;
        let mut bytes = self.source.bytes.by_ref().take((most + 2 - self.line.len()) as u64);
        let read = bytes.read_until(b'\n', &mut self.line);
        if read.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            self.is_unfinished = true;
            return Ok(None);
        }
        match read.map_err(anyhow::Error::from) {
            Err(error) if is_interruption(&error, self.source.interrupt) => return Ok(Some(false)),
            read => read.with_context(|| self.place())?,
        };
        ensure!(
            self.line().len() <= most,
            "{}: the line is longer than {most} bytes",
            self.place()
        );
        Ok(Some(!self.line.is_empty()))
    }

    /// Without its LF or CRLF.
    pub fn line(&self) -> &[u8] {
        let line = &self.line;
        line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.source.name, self.number)
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub fn is_stream(&self) -> bool {
        self.source.is_stream
    }
}

impl Importer for Lines<'_> {
    fn advance(&mut self) -> Result<bool> {
        Ok(self.advance_within(None)? == Some(true))
    }

    fn time(&self) -> Option<Time> {
        None
    }

    fn record(&mut self, recorder: &mut Recorder<'_>) -> Result<()> {
        let is_all = self.number == 1 && !self.line.ends_with(b"\n");
        if is_all && self.line.trim_ascii().contains(&b'\r') {
            warn(format_args!("{} is recorded as one entry: {CR_ALONE}", self.name()));
        }
        recorder.line(recorder.entry(), self.line()).with_context(|| self.place())
    }
}
