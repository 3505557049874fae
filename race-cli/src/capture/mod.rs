//! The capture files pcap and pcapng.
//!
//! Real captures break many of their formats' rules. So, like libpcap, the readers look only at what a packet's time
//! and bytes depend on.

mod input;
pub mod pcap;
pub mod pcapng;
mod pseudo_header;

use std::io::{BufRead, Write};

use anyhow::Result;
use racelog::Time;

use input::CaptureInput;

/// What an interface's packets begin with, and how much of each was kept.
#[derive(Clone, Copy, PartialEq)]
pub struct Link {
    /// A `LINKTYPE_` number.
    pub kind: u16,
    /// Zero means no limit.
    pub snap_bytes: u32,
}

impl Link {
    pub const ETHERNET: u16 = 1;

    /// The most that libpcap takes of a packet.
    pub fn limit_bytes(self) -> u32 {
        const D_BUS: u16 = 231;
        const USBPCAP: u16 = 249;
        const EBHSCR: u16 = 279;
        match (self.snap_bytes.cast_signed(), self.kind) {
            (1.., _) => self.snap_bytes,
            (_, D_BUS) => 128 << 20,
            (_, EBHSCR) => 8 << 20,
            (_, USBPCAP) => 1 << 20,
            _ => 256 << 10,
        }
    }
}

/// A packet, with its pseudo-header little-endian whatever machine captured it.
pub struct Captured {
    pub time: Time,
    pub link: Link,
    pub original_bytes: u32,
    pub data: Vec<u8>,
}

/// Reads either format, and never waits for more than the packet that it is asked for.
pub struct CaptureReader<R> {
    input: CaptureInput<R>,
    container: Container,
}

enum Container {
    Pcap(pcap::PcapHeader),
    Pcapng(pcapng::Section),
}

impl<R: BufRead> CaptureReader<R> {
    /// Reads as far as the first link type. An empty input gives `None`.
    pub fn new(input: R) -> Result<Option<Self>> {
        let mut input = CaptureInput::new(input);
        if input.is_at_end()? {
            return Ok(None);
        }
        let container = match input.array()? {
            pcapng::MAGIC => Container::Pcapng(pcapng::Section::read_first(&mut input)?),
            magic => Container::Pcap(pcap::PcapHeader::read(magic, &mut input)?),
        };
        Ok(Some(Self { input, container }))
    }

    /// The link of the first interface, which a capture has even if it has no packets.
    pub fn first_link(&self) -> Option<Link> {
        match &self.container {
            Container::Pcap(header) => Some(header.link),
            Container::Pcapng(section) => section.first_link(),
        }
    }

    pub fn next_packet(&mut self) -> Result<Option<Captured>> {
        let mut packet = match &mut self.container {
            Container::Pcap(header) => header.next_packet(&mut self.input)?,
            Container::Pcapng(section) => section.next_packet(&mut self.input)?,
        };
        if let Some(packet) = packet.as_mut().filter(|_| self.input.is_big_endian) {
            pseudo_header::to_little_endian(packet.link.kind, &mut packet.data);
        }
        Ok(packet)
    }
}

/// Both formats are written little-endian.
fn write_words(out: &mut impl Write, words: &[u32]) -> std::io::Result<()> {
    words.iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))
}
