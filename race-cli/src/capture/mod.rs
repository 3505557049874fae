//! The capture files pcap and pcapng.
//!
//! Real captures break many of their formats' rules. So, like libpcap, the readers look only at what a packet's time
//! and bytes depend on.

mod input;
mod pcap;
mod pcapng;
mod pseudo_header;

use std::io::{BufRead, Write};

use anyhow::{Result, bail};
use racelog::Time;
use racelog::schema::Packet;

use input::CaptureInput;
pub use input::CutShort;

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
    layout: Container,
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
        let layout = match input.array()? {
            pcapng::MAGIC => Container::Pcapng(pcapng::Section::read_first(&mut input)?),
            magic => match pcap::PcapHeader::read(magic, &mut input)? {
                Some(header) => Container::Pcap(header),
                None => bail!(
                    "it is neither pcap nor pcapng; tcpdump writes pcap with `-w -`, and lines need no --format"
                ),
            },
        };
        Ok(Some(Self { input, layout }))
    }

    /// The link of the first interface, which a capture has even if it has no packets.
    pub fn first_link(&self) -> Option<Link> {
        match &self.layout {
            Container::Pcap(header) => Some(header.link),
            Container::Pcapng(section) => section.first_link(),
        }
    }

    pub fn next_packet(&mut self) -> Result<Option<Captured>> {
        let mut packet = match &mut self.layout {
            Container::Pcap(header) => header.next_packet(&mut self.input)?,
            Container::Pcapng(section) => section.next_packet(&mut self.input)?,
        };
        if let Some(packet) = packet.as_mut().filter(|_| self.input.is_big_endian) {
            pseudo_header::to_little_endian(packet.link.kind, &mut packet.data);
        }
        Ok(packet)
    }
}

/// Writes either format, little-endian and with times in nanoseconds.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    Pcap,
    Pcapng,
}

impl Writer {
    /// Describes the next interface, whose number is `interface`. The first one begins the file.
    pub fn interface(self, out: &mut impl Write, interface: u32, link: Link) -> Result<()> {
        match (self, interface) {
            (Self::Pcap, 0) => pcap::write_header(out, link)?,
            (Self::Pcap, _) => {
                bail!("it has a second link type, and pcap holds one; use --format pcapng")
            }
            (Self::Pcapng, _) => pcapng::write_interface(out, interface, link)?,
        }
        Ok(())
    }

    pub fn packet(
        self,
        out: &mut impl Write,
        interface: u32,
        time: Time,
        packet: Packet<'_>,
    ) -> Result<()> {
        let Ok(nanos) = time.0.try_into() else { bail!("a capture has no times before 1970") };
        match self {
            Self::Pcap => pcap::write_packet(out, nanos, packet),
            Self::Pcapng => Ok(pcapng::write_packet(out, interface, nanos, packet)?),
        }
    }
}

fn write_words(out: &mut impl Write, words: &[u32]) -> std::io::Result<()> {
    words.iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))
}
