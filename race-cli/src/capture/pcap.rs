//! pcap: one header, then the packets.

use std::io::{self, BufRead, Write};

use anyhow::{Context, Result, bail};
use racelog::Time;
use racelog::schema::Packet;

use super::{CaptureInput, Captured, Link, write_words};

const MICROSECONDS: u32 = 0xa1b2_c3d4;
const NANOSECONDS: u32 = 0xa1b2_3c4d;
/// Kuznetzov's patched tcpdump, which some routers still run. Each packet's header is 8 bytes longer.
const MODIFIED: u32 = 0xa1b2_cd34;

const SECOND: u64 = 1_000_000_000;

pub struct PcapHeader {
    pub link: Link,
    magic: u32,
    lengths: Lengths,
}

/// The order of a packet's two lengths, which version 2.3 changed.
enum Lengths {
    CapturedFirst,
    OriginalFirst,
    Either,
}

impl PcapHeader {
    pub fn read(magic: [u8; 4], input: &mut CaptureInput<impl BufRead>) -> Result<Self> {
        let magic = input.learn_order(magic, &[MICROSECONDS, NANOSECONDS, MODIFIED]).context(
            "it is neither pcap nor pcapng; tcpdump writes pcap with `-w -`, and lines need no --format",
        )?;
        let lengths = match (input.u16()?, input.u16()?) {
            (2, ..3) | (543, 0) => Lengths::OriginalFirst,
            (2, 3) => Lengths::Either,
            (2, _) => Lengths::CapturedFirst,
            (major, minor) => bail!("pcap has no version {major}.{minor}"),
        };
        let _reserved: [u8; 8] = input.array()?;
        // The bits above the link type tell of a frame check sequence.
        let mut link = Link { snap_bytes: input.u32()?, kind: input.u32()? as u16 };
        if magic == MODIFIED && link.kind == Link::ETHERNET {
            // That tcpdump made up an Ethernet header after it had cut the packet.
            link.snap_bytes = link.limit_bytes().saturating_add(14).min(i32::MAX as u32);
        }
        Ok(Self { link, magic, lengths })
    }

    pub fn next_packet(&self, input: &mut CaptureInput<impl BufRead>) -> Result<Option<Captured>> {
        if input.is_at_end()? {
            return Ok(None);
        }
        let tick = if self.magic == NANOSECONDS { 1 } else { 1000 };
        let time = Time(i64::from(input.u32()?) * SECOND as i64 + i64::from(input.u32()?) * tick);
        let (first, second) = (input.u32()?, input.u32()?);
        let (captured_bytes, original_bytes) = match self.lengths {
            Lengths::CapturedFirst => (first, second),
            Lengths::OriginalFirst => (second, first),
            Lengths::Either => (first.min(second), first.max(second)),
        };
        if self.magic == MODIFIED {
            let _interface_and_protocol: [u8; 8] = input.array()?;
        }
        let data = input.bytes(captured_bytes)?;
        Ok(Some(Captured { time, link: self.link, original_bytes, data }))
    }
}

pub fn write_header(out: &mut impl Write, link: Link) -> io::Result<()> {
    const VERSION_2_4: u32 = 2 | 4 << 16;
    write_words(out, &[NANOSECONDS, VERSION_2_4, 0, 0, link.snap_bytes, link.kind.into()])
}

pub fn write_packet(out: &mut impl Write, nanos: u64, packet: Packet<'_>) -> Result<()> {
    let seconds = u32::try_from(nanos / SECOND).ok();
    let seconds = seconds.context("pcap has no times after 2106; use --format pcapng")?;
    let fraction = (nanos % SECOND) as u32;
    write_words(out, &[seconds, fraction, packet.data.len() as u32, packet.original_bytes])?;
    Ok(out.write_all(packet.data)?)
}
