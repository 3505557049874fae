//! Where a block keeps its bytes.
//!
//! ```text
//! block   length | chunk of the outline | length | chunk of the shared bytes | further chunks
//! chunk   stored length | the bytes as they are if that is their length, or else a zstd frame
//! ```
//!
//! The *outline* describes the columns. Their data are *pieces*, each with a byte in the outline
//! that says where it is. A large piece has a chunk to itself, so that zstd fits its code to that
//! piece alone. Small ones would not repay that, and are compressed together.

use bumpalo::Bump;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, Strategy};

use crate::MAX_BLOCK_BYTES;

const IN_OUTLINE: u8 = 0;
const IN_SHARED: u8 = 1;
const IN_CHUNK: u8 = 2;
const REPEATED: u8 = 3;

/// From these sizes on, a piece gets a chunk.
const LARGE_PLANE_BYTES: usize = 256;
const LARGE_TEXT_BYTES: usize = 16 << 10;
/// The longest outline, and the most shared bytes.
const MAX_STREAM_BYTES: usize = 2 * MAX_BLOCK_BYTES;

/// Writes one block at a time.
pub struct PieceWriter {
    outline: Vec<u8>,
    shared: Vec<u8>,
    chunks: Vec<u8>,
    for_text: ChunkWriter,
    for_planes: ChunkWriter,
}

impl Default for PieceWriter {
    fn default() -> Self {
        use CParameter::{ChainLog, HashLog, MinMatch, WindowLog};
        let [fast, double] = [Strategy::ZSTD_fast, Strategy::ZSTD_dfast].map(CParameter::Strategy);
        Self {
            outline: Vec::new(),
            shared: Vec::new(),
            chunks: Vec::new(),
            // In lines, long matches pay from anywhere in the block, and short ones only from nearby.
            for_text: ChunkWriter::new(&[
                double,
                WindowLog(20),
                HashLog(15),
                ChainLog(8),
                MinMatch(5),
            ]),
            // In a plane, nearly all matches but runs are chance, and cost more than they save.
            for_planes: ChunkWriter::new(&[fast, HashLog(6), MinMatch(7)]),
        }
    }
}

impl PieceWriter {
    pub fn byte(&mut self, byte: u8) {
        self.outline.push(byte);
    }

    pub fn varint(&mut self, value: u64) {
        put_varint(&mut self.outline, value);
    }

    /// A varint that is short for numbers near zero, on either side.
    pub fn signed(&mut self, value: u64) {
        self.varint(value << 1 ^ (value as i64 >> 63) as u64);
    }

    /// The same byte of each of some numbers.
    pub fn plane(&mut self, plane: &[u8]) {
        match plane {
            [first, rest @ ..] if rest == &plane[..rest.len()] => {
                self.outline.extend([REPEATED, *first]);
            }
            _ if plane.len() < LARGE_PLANE_BYTES => {
                self.byte(IN_OUTLINE);
                self.outline.extend_from_slice(plane);
            }
            _ => {
                self.byte(IN_CHUNK);
                self.for_planes.write(plane, &mut self.chunks);
            }
        }
    }

    pub fn text(&mut self, text: &[u8]) {
        if text.len() < LARGE_TEXT_BYTES {
            self.byte(IN_SHARED);
            self.shared.extend_from_slice(text);
        } else {
            self.byte(IN_CHUNK);
            self.for_text.write(text, &mut self.chunks);
        }
    }

    /// Appends the block to `out`, and begins the next.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        for stream in [&mut self.outline, &mut self.shared] {
            put_varint(out, stream.len() as u64);
            self.for_text.write(stream, out);
            stream.clear();
        }
        out.append(&mut self.chunks);
    }
}

struct ChunkWriter {
    zstd: Compressor<'static>,
    frame: Vec<u8>,
}

impl ChunkWriter {
    fn new(parameters: &[CParameter]) -> Self {
        let mut zstd = Compressor::default();
        for &parameter in [CParameter::CompressionLevel(1)].iter().chain(parameters) {
            zstd.set_parameter(parameter).expect("the parameter is in zstd's range");
        }
        Self { zstd, frame: Vec::new() }
    }

    fn write(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        self.frame.clear();
        self.frame.reserve(zstd::zstd_safe::compress_bound(bytes.len()));
        // A slight gain is not worth the time of every reader.
        let stored = match self.zstd.compress_to_buffer(bytes, &mut self.frame) {
            Ok(size_bytes) if size_bytes < bytes.len() - bytes.len() / 32 => &self.frame,
            _ => bytes,
        };
        put_varint(out, stored.len() as u64);
        out.extend_from_slice(stored);
    }
}

fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Some bytes of a block, which have not been decompressed yet.
#[derive(Clone, Copy)]
pub enum StoredBytes<'a> {
    Plain(&'a [u8]),
    Compressed { frame: &'a [u8], size_bytes: usize },
    Repeated { byte: u8, size_bytes: usize },
}

impl<'a> StoredBytes<'a> {
    fn take_chunk(chunks: &mut &'a [u8], size_bytes: usize) -> Option<Self> {
        let stored_bytes = usize::try_from(take_varint(chunks)?).ok()?;
        let frame = chunks.split_off(..stored_bytes)?;
        let is_plain = stored_bytes == size_bytes;
        Some(if is_plain { Self::Plain(frame) } else { Self::Compressed { frame, size_bytes } })
    }

    /// The bytes. Unless they lie in the block as they are, they are put in the `room` for their size.
    fn load(
        self,
        zstd: &mut Decompressor<'_>,
        room: impl FnOnce(usize) -> &'a mut [u8],
    ) -> Option<&'a [u8]> {
        match self {
            Self::Plain(bytes) => Some(bytes),
            Self::Repeated { byte, size_bytes } => {
                let bytes = room(size_bytes);
                bytes.fill(byte);
                Some(bytes)
            }
            Self::Compressed { frame, size_bytes } => {
                // In one call zstd needs no window of its own, whatever the frame asks for.
                let bytes = room(size_bytes);
                (zstd.decompress_to_buffer(frame, bytes).ok()? == size_bytes).then_some(bytes)
            }
        }
    }
}

/// Decompresses pieces.
#[derive(Default)]
pub struct PieceLoader {
    zstd: Decompressor<'static>,
    buffer: Vec<u8>,
}

impl PieceLoader {
    /// The bytes, until the next call.
    pub fn lend<'a>(&'a mut self, stored: StoredBytes<'a>) -> Option<&'a [u8]> {
        stored.load(&mut self.zstd, |size_bytes| {
            self.buffer.resize(size_bytes.max(self.buffer.len()), 0);
            &mut self.buffer[..size_bytes]
        })
    }

    /// The bytes, for as long as `arena` has them.
    pub fn keep<'a>(&mut self, stored: StoredBytes<'a>, arena: &'a Bump) -> Option<&'a [u8]> {
        stored.load(&mut self.zstd, |size_bytes| arena.alloc_slice_fill_copy(size_bytes, 0))
    }
}

/// Reads what a [`PieceWriter`] wrote. Here and in its callers, `None` means a malformed block.
pub struct PieceReader<'a> {
    outline: &'a [u8],
    shared: &'a [u8],
    chunks: &'a [u8],
    /// For all that is needed until the block has been unpacked.
    pub arena: &'a Bump,
}

impl<'a> PieceReader<'a> {
    pub fn new(mut chunks: &'a [u8], loader: &mut PieceLoader, arena: &'a Bump) -> Option<Self> {
        let mut stream = || {
            let size_bytes =
                take_varint(&mut chunks).filter(|&it| it <= MAX_STREAM_BYTES as u64)?;
            loader.keep(StoredBytes::take_chunk(&mut chunks, size_bytes as usize)?, arena)
        };
        Some(Self { outline: stream()?, shared: stream()?, chunks, arena })
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.outline.split_off_first().copied()
    }

    pub fn varint(&mut self) -> Option<u64> {
        take_varint(&mut self.outline)
    }

    pub fn signed(&mut self) -> Option<u64> {
        self.varint().map(|value| value >> 1 ^ (value & 1).wrapping_neg())
    }

    /// A varint that may be no greater than `most`.
    pub fn count(&mut self, most: usize) -> Option<usize> {
        usize::try_from(self.varint()?).ok().filter(|&count| count <= most)
    }

    pub fn piece(&mut self, size_bytes: usize) -> Option<StoredBytes<'a>> {
        match self.byte()? {
            IN_OUTLINE => self.outline.split_off(..size_bytes).map(StoredBytes::Plain),
            IN_SHARED => self.shared.split_off(..size_bytes).map(StoredBytes::Plain),
            IN_CHUNK => StoredBytes::take_chunk(&mut self.chunks, size_bytes),
            REPEATED => Some(StoredBytes::Repeated { byte: self.byte()?, size_bytes }),
            _ => None,
        }
    }
}
