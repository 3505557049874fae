//! The frame that every file's header shares.
//!
//! ```text
//!  0         8            9          10             12             16
//!  | magic   | version u8 | words u8 | features u16 | checksum u32 | body …
//! ```
//!
//! A header has 64 bytes and `words` times 8 more. The checksum is the CRC32C of all its other
//! bytes. So a reader can check a header of any version, and tells a newer file from a damaged one.
//! In version 1 it covers the body alone, whose length depends on the kind of file.
//!
//! A header never crosses a sector, so the disk replaces it whole or not at all.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Error, ErrorKind, PartSource, Result, crc::Crc};

/// The bytes before a record's body.
pub const FRAME_BYTES: usize = 16;
const LEAST_BYTES: usize = 64;
const MOST_BYTES: usize = 512;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Framing {
    magic: [u8; 8],
    version: u8,
    words: u8,
    /// Additions that a reader must know.
    features: u16,
    checksum: u32,
}

/// The checksum that belongs in a header of version 2 or later.
pub fn checksum(header: &[u8]) -> u32 {
    Crc::of(&header[..12]).and(&header[FRAME_BYTES..]).value()
}

/// A file's header.
pub trait FileHeader: Sized + FromBytes + IntoBytes + Immutable {
    /// The first bytes of such a file.
    const MAGIC: [u8; 8];
    /// The version that this release writes, and the newest that it reads.
    const VERSION: u8 = 2;
    /// The additions that such a file has.
    const FEATURES: u16 = 0;
    /// How long the body was in version 1. The fields that were added since then read as zeros.
    const FIRST_BODY_BYTES: usize = size_of::<Self>();

    /// The framed bytes.
    fn encode(&self) -> Vec<u8> {
        let size_bytes = (FRAME_BYTES + size_of::<Self>()).max(LEAST_BYTES).next_multiple_of(8);
        let words = ((size_bytes - LEAST_BYTES) / 8) as u8;
        let frame = Framing {
            magic: Self::MAGIC,
            version: Self::VERSION,
            words,
            features: Self::FEATURES,
            checksum: 0,
        };
        let mut bytes = [frame.as_bytes(), self.as_bytes()].concat();
        bytes.resize(size_bytes, 0);
        let sum = checksum(&bytes);
        bytes[12..FRAME_BYTES].copy_from_slice(sum.as_bytes());
        bytes
    }

    /// The record at the start of `file`, or `None` if it is cut short or damaged.
    fn read(file: &dyn PartSource) -> Result<Option<Self>> {
        Self::read_at(file, 0)
    }

    /// Like [`read`](Self::read), for a record that lies elsewhere.
    fn read_at(file: &dyn PartSource, position: u64) -> Result<Option<Self>> {
        // A read that races with a rewrite can see half of each, so a bad sum gets a second look.
        for _ in 0..3 {
            // Reading beyond the header of a packed part would unpack a block.
            let mut buffer = [0; MOST_BYTES];
            let most_bytes = if file.packed().is_some() { LEAST_BYTES } else { MOST_BYTES };
            let count = file.read_at(&mut buffer[..most_bytes], position)?;
            let framed = Framing::read_from_prefix(&buffer[..count]).map(|(frame, _)| frame).ok();
            let Some(frame) = framed.filter(|frame| frame.magic == Self::MAGIC) else { break };
            let is_first = (frame.version, frame.words, frame.features) == (1, 0, 0);
            let size_bytes = match is_first {
                true => FRAME_BYTES + Self::FIRST_BODY_BYTES,
                false => LEAST_BYTES + 8 * usize::from(frame.words),
            };
            let Some(header) = buffer[..count].get(..size_bytes) else { break };
            let sum =
                if is_first { Crc::of(&header[FRAME_BYTES..]).value() } else { checksum(header) };
            if sum == frame.checksum {
                refuse_if_newer(file, frame, Self::VERSION, Self::FEATURES)?;
                if frame.features != Self::FEATURES {
                    break;
                }
                buffer[size_bytes..].fill(0);
                return Ok(Self::read_from_prefix(&buffer[FRAME_BYTES..]).ok().map(|read| read.0));
            }
            std::thread::yield_now();
        }
        Ok(None)
    }
}

fn refuse_if_newer(file: &dyn PartSource, frame: Framing, known: u8, expected: u16) -> Result<()> {
    let (version, features) = (frame.version, frame.features & !expected);
    let what = if version > known {
        format!(
            "has format version {version}, and this release of RACE reads up to version {known}"
        )
    } else if features != 0 {
        format!("needs the features {features:#x}, which this release of RACE lacks")
    } else {
        return Ok(());
    };
    let message = format!("{} {what}: use a later release", file.path().display());
    Err(Error::new(ErrorKind::NewerFormat, message))
}
