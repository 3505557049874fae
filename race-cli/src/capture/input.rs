//! Numbers in the byte order of the machine that wrote a capture.

use std::io::{self, BufRead, ErrorKind};

use anyhow::{Result, ensure};

/// The longest packet or pcapng block, as in libpcap.
const MAX_BLOCK_BYTES: u32 = 16 << 20;

pub struct CaptureInput<R> {
    bytes: R,
    pub is_big_endian: bool,
}

impl<R: BufRead> CaptureInput<R> {
    pub fn new(bytes: R) -> Self {
        Self { bytes, is_big_endian: false }
    }

    /// Other bytes in the same order.
    pub fn nested<'a>(&self, bytes: &'a [u8]) -> CaptureInput<&'a [u8]> {
        CaptureInput { bytes, is_big_endian: self.is_big_endian }
    }

    /// Takes on the byte order in which `magic` is one of the `known` numbers, and returns that number.
    pub fn learn_order(&mut self, magic: [u8; 4], known: &[u32]) -> Option<u32> {
        self.is_big_endian = known.contains(&u32::from_be_bytes(magic));
        Some(self.word(magic)).filter(|number| known.contains(number))
    }

    pub fn word(&self, bytes: [u8; 4]) -> u32 {
        if self.is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    pub fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.bytes.fill_buf()?.is_empty())
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    pub fn bytes(&mut self, length: u32) -> Result<Vec<u8>> {
        ensure!(
            length <= MAX_BLOCK_BYTES,
            "it claims {length} bytes, and the most is {MAX_BLOCK_BYTES}"
        );
        let mut bytes = vec![0; length as usize];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(if self.is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes })
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(|bytes| self.word(bytes))
    }

    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(if self.is_big_endian { i64::from_be_bytes } else { i64::from_le_bytes })
    }

    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.bytes.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::new(error.kind(), "the capture is cut short"),
            _ => error,
        })
    }
}
