//! An input's content, unpacked if it is compressed.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use liblzma::bufread::XzDecoder;

use super::feed::{self, Feed, ReadTimeout};
use crate::interrupt::Interrupt;

const BUFFER_BYTES: usize = 64 << 10;

/// logrotate can compress a file twice. The bound is for an archive that holds itself.
const MAX_LAYERS: usize = 8;

/// Enough for the mark of tar, which lies furthest in.
const HEAD_BYTES: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum FileKind {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Capture,
    /// With the format's name, and the command that unpacks it.
    Unsupported(&'static str, &'static str),
}

/// How each kind begins; `?` is any byte. niffler would take a line that begins with "BZ" for bzip2, wait for five bytes
/// of a pipe, and read only the first stream of an xz file.
const MARKS: &[(&[u8], FileKind)] = &[
    (b"\x1f\x8b\x08", FileKind::Gzip),
    (b"\x28\xb5\x2f\xfd", FileKind::Zstd),
    // pzstd begins with a frame that decoders skip.
    (b"\x50\x2a\x4d\x18", FileKind::Zstd),
    (b"\xfd7zXZ\0", FileKind::Xz),
    (b"BZh?1AY&SY", FileKind::Bzip2),
    (b"BZh?\x17\x72\x45\x38\x50\x90", FileKind::Bzip2),
    (b"\xa1\xb2??\0\x02", FileKind::Capture),
    (b"??\xb2\xa1\x02\0", FileKind::Capture),
    (b"\n\r\r\n????\x1a\x2b\x3c\x4d", FileKind::Capture),
    (b"\n\r\r\n????\x4d\x3c\x2b\x1a", FileKind::Capture),
    (b"\x04\x22\x4d\x18", FileKind::Unsupported("lz4", "lz4 -dc")),
    (b"\x1f\x9d\x90", FileKind::Unsupported("compress", "zcat")),
    (b"PK\x03\x04", FileKind::Unsupported("zip", "unzip -p")),
];

pub type Bytes<'a> = Box<dyn BufRead + 'a>;

pub struct Source<'a> {
    /// What messages call it.
    pub name: String,
    /// It can be read only once.
    pub is_stream: bool,
    pub interrupt: &'a Interrupt,
    pub bytes: Bytes<'a>,
    pub timeout: ReadTimeout,
}

impl<'a> Source<'a> {
    /// `in_lines` says that lines are expected, and not a capture.
    pub fn open(path: &Path, interrupt: &'a Interrupt, in_lines: bool) -> Result<Self> {
        let name = match feed::is_standard_input(path) {
            true => "standard input".into(),
            false => path.display().to_string(),
        };
        let feed =
            Feed::open(path, interrupt, in_lines).with_context(|| format!("cannot read {name}"))?;
        let timeout = feed.timeout.clone();
        let bytes = match unpack(buffered(feed), in_lines) {
            Err(error) if is_interruption(&error, interrupt) => Box::new(io::empty()),
            opened => opened.with_context(|| format!("cannot read {name}"))?,
        };
        Ok(Self { name, is_stream: feed::is_stream(path), interrupt, bytes, timeout })
    }
}

/// An interrupt may end a capture or compressed data anywhere, and that is a clean end.
pub fn is_interruption(error: &anyhow::Error, interrupt: &Interrupt) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::UnexpectedEof)
        && interrupt.requested()
}

pub fn buffered<'a>(input: impl Read + 'a) -> Bytes<'a> {
    Box::new(BufReader::with_capacity(BUFFER_BYTES, input))
}

fn unpack(mut input: Bytes<'_>, in_lines: bool) -> Result<Bytes<'_>> {
    for _ in 0..=MAX_LAYERS {
        let head = read_head(&mut input)?;
        let kind = kind_of(&head);
        input = Box::new(Cursor::new(head).chain(input));
        let (format, inner): (_, Box<dyn Read>) = match kind {
            Some(FileKind::Gzip) => ("gzip", Box::new(MultiGzDecoder::new(input))),
            Some(FileKind::Xz) => ("xz", Box::new(XzDecoder::new_multi_decoder(input))),
            Some(FileKind::Bzip2) => ("bzip2", Box::new(MultiBzDecoder::new(input))),
            Some(FileKind::Zstd) => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                // That of `zstd --long=31`. Only as much of a window is allocated as a file asks for.
                decoder.window_log_max(31)?;
                ("zstd", Box::new(decoder))
            }
            Some(FileKind::Capture) if in_lines => {
                bail!("it is a packet capture, and not lines; use --format pcap")
            }
            Some(FileKind::Unsupported(format, command)) => {
                bail!("it is packed with {format}; unpack it first, as with `{command}`")
            }
            Some(FileKind::Capture) | None => return Ok(input),
        };
        input = buffered(Decoder { format, inner });
    }
    bail!("it is compressed more than {MAX_LAYERS} times over")
}

/// Waits for more only while a mark may be under way and no line is whole, so that a slow pipe is not held up.
fn read_head(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut head, mut length) = (vec![0; HEAD_BYTES], 0);
    loop {
        let more = input.read(&mut head[length..])?;
        length += more;
        let so_far = &head[..length];
        let is_open = MARKS.iter().any(|(mark, _)| length < mark.len() && agree(mark, so_far));
        if more == 0 || !is_open || so_far.contains(&b'\n') {
            head.truncate(length);
            return Ok(head);
        }
    }
}

fn kind_of(head: &[u8]) -> Option<FileKind> {
    let marked = MARKS.iter().find(|(mark, _)| mark.len() <= head.len() && agree(mark, head));
    let is_tar = matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0"));
    marked.map(|(_, kind)| *kind).or(is_tar.then_some(FileKind::Unsupported("tar", "tar -xOf")))
}

/// Whether they are the same as far as both go.
fn agree(mark: &[u8], head: &[u8]) -> bool {
    mark.iter().zip(head).all(|(wanted, byte)| wanted == byte || *wanted == b'?')
}

/// Says which format failed, in the same words for all.
struct Decoder<R> {
    format: &'static str,
    inner: R,
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|error| {
            let what = match error.kind() {
                _ if error.raw_os_error().is_some() => return error,
                ErrorKind::UnexpectedEof => "is cut short".into(),
                _ => format!("is damaged ({error})"),
            };
            io::Error::new(error.kind(), format!("its {} data {what}", self.format))
        })
    }
}
