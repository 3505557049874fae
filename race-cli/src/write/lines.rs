//! Input that comes in lines.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::source::Source;

const BUFFER_BYTES: usize = 256 << 10;

/// Calls `record` with each line, less its LF or CRLF. An error is given the file and the line.
///
/// A byte-order mark at the start is dropped, and if it is that of UTF-16, the text is converted to UTF-8.
pub fn each(
    source: Source<'_>,
    max_line_bytes: usize,
    mut record: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let name = source.name.clone();
    let mut input = BufReader::with_capacity(BUFFER_BYTES, source.in_lines());
    // The decoder waits for three bytes, and so would hold back a short first line of a live input.
    let mut input: Box<dyn BufRead> =
        match input.fill_buf().with_context(|| format!("cannot read {name}"))? {
            [] => return Ok(()),
            [0xef | 0xfe | 0xff, ..] => Box::new(BufReader::new(
                DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input),
            )),
            _ => Box::new(input),
        };

    let mut buffer = Vec::new();
    for number in 1_u64.. {
        let place = || format!("{name}:{number}");
        buffer.clear();
        input
            .by_ref()
            .take(max_line_bytes as u64 + 2)
            .read_until(b'\n', &mut buffer)
            .with_context(place)?;
        let line =
            buffer.strip_suffix(b"\r\n").or_else(|| buffer.strip_suffix(b"\n")).unwrap_or(&buffer);
        ensure!(
            line.len() <= max_line_bytes,
            "{}: the line is longer than {max_line_bytes} bytes",
            place()
        );
        if !buffer.is_empty() {
            record(line).with_context(place)?;
        }
        // A terminal can be read on after its end, which would ask for a second Ctrl-D.
        if !buffer.ends_with(b"\n") {
            break;
        }
    }
    Ok(())
}
