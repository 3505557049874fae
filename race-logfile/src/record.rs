//! The frame that every file's header shares.
//!
//! ```text
//!  0         8             12             16
//!  | magic   | version u32 | checksum u32 | body …
//! ```
//!
//! The checksum is the CRC32C of the body. A record never crosses a sector, so the disk replaces
//! it whole or not at all.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Error, ErrorKind, FORMAT_VERSION, LogFile, Result, crc::Crc};

/// The bytes before a record's body.
pub const FRAME_BYTES: usize = 16;

/// A file's header.
pub trait Record: Sized + FromBytes + IntoBytes + Immutable {
    /// The first bytes of such a file.
    const MAGIC: [u8; 8];

    /// The framed bytes.
    fn encode(&self) -> Vec<u8> {
        let checksum = Crc::of(self.as_bytes()).value();
        [&Self::MAGIC[..], FORMAT_VERSION.as_bytes(), checksum.as_bytes(), self.as_bytes()].concat()
    }

    /// The record at the start of `file`, or `None` if it is cut short or damaged.
    fn read(file: &LogFile) -> Result<Option<Self>> {
        Self::read_at(file, 0)
    }

    /// Like [`read`](Self::read), for a record that lies elsewhere.
    fn read_at(file: &LogFile, position: u64) -> Result<Option<Self>> {
        let mut buffer = [0; 512];
        let bytes = &mut buffer[..FRAME_BYTES + size_of::<Self>()];
        // A read that races with a rewrite can see half of each, so a bad sum gets a second look.
        for _ in 0..3 {
            if file.read_at(bytes, position)? < bytes.len() || bytes[..8] != Self::MAGIC {
                break;
            }
            let word = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|i| bytes[at + i]));
            let (version, checksum, body) = (word(8), word(12), &bytes[FRAME_BYTES..]);
            if version > FORMAT_VERSION {
                let message = format!(
                    "{} has format version {version}, and this release of RACE reads up to \
                     version {FORMAT_VERSION}: use a later release",
                    file.path().display()
                );
                return Err(Error::new(ErrorKind::NewerFormat, message));
            }
            if version == FORMAT_VERSION && checksum == Crc::of(body).value() {
                return Ok(Self::read_from_bytes(body).ok());
            }
            std::thread::yield_now();
        }
        Ok(None)
    }

    /// Like [`read_at`](Self::read_at), for a file that a log can do without. The parts have the last
    /// word on the format's version, so here a strange one is just damage.
    fn read_leniently(file: &LogFile, position: u64) -> Result<Option<Self>> {
        match Self::read_at(file, position) {
            Err(error) if error.kind() == ErrorKind::NewerFormat => Ok(None),
            read => read,
        }
    }
}
