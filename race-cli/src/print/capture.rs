//! Packets as a pcap or pcapng file, with their times in nanoseconds.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use racelog::schema::{Declaration, Decoded, Encoding, Packet};
use racelog::{Entry, Log, Time};

use super::Format;
use crate::capture::{Link, pcap, pcapng};
use crate::report::{count, warn};

pub struct Capture {
    is_pcapng: bool,
    /// The link types in the output so far. A pcap file has one, in its header; in pcapng, each is an interface.
    link_types: Vec<u16>,
    /// The link type of an output without packets.
    default_link_type: u16,
    /// The greatest in the log: readers cut a packet that is longer than the header allows.
    snap_bytes: u32,
    left_out: u64,
    cut: u64,
}

fn link(declaration: &Declaration) -> Option<Link> {
    let Encoding::Packet { link_type, snap_bytes } = *declaration.encoding() else { return None };
    Some(Link { kind: link_type as u16, snap_bytes })
}

impl Capture {
    pub fn new<'a>(
        format: Format,
        logs: impl Iterator<Item = &'a Log>,
        follow: bool,
    ) -> Result<Self> {
        let mut links = Vec::new();
        for log in logs {
            links.extend(
                log.declarations()?.iter().filter_map(|(_, declaration)| link(declaration)),
            );
        }
        if follow {
            // What is yet to come may have no limit.
            links.push(Link { kind: Link::ETHERNET, snap_bytes: 0 });
        }
        ensure!(
            !links.is_empty(),
            "the log has no packets; `race write --format pcap` records them"
        );
        Ok(Self {
            is_pcapng: matches!(format, Format::Pcapng),
            link_types: Vec::new(),
            default_link_type: links[0].kind,
            snap_bytes: links.iter().map(|link| link.limit_bytes()).fold(0, u32::max),
            left_out: 0,
            cut: 0,
        })
    }

    pub fn entry(&mut self, out: &mut impl Write, entry: Entry<'_>) -> Result<()> {
        if let Some(declaration) = entry.declaration()
            && let Some(link) = link(declaration)
            && let Some(Decoded::Packet(packet)) = declaration.read(entry.payload())
        {
            let printed = self.packet(out, link.kind, entry.time(), packet);
            return printed.with_context(|| format!("cannot print the packet of {}", entry.time()));
        }
        self.left_out += 1;
        Ok(())
    }

    pub fn finish(&mut self, out: &mut impl Write) -> Result<()> {
        if self.link_types.is_empty() {
            self.interface(out, self.default_link_type)?;
        }
        if self.left_out > 0 {
            let entries =
                count(self.left_out, "entry that is no packet", "entries that are no packets");
            warn(format_args!("left out {entries}"));
        }
        if self.cut > 0 {
            let (packets, snap) = (count(self.cut, "packet", "packets"), self.snap_bytes);
            warn(format_args!(
                "cut {packets} to the snap length of {snap} bytes; --format pcap keeps all"
            ));
        }
        Ok(())
    }

    fn packet(
        &mut self,
        out: &mut impl Write,
        link_type: u16,
        time: Time,
        mut packet: Packet<'_>,
    ) -> Result<()> {
        packet.original_bytes = packet.original_bytes.max(packet.data.len() as u32);
        // tcpdump cuts such a packet itself in pcap, but stops at it in pcapng.
        if self.is_pcapng && packet.data.len() > self.snap_bytes as usize {
            packet.data = &packet.data[..self.snap_bytes as usize];
            self.cut += 1;
        }
        let interface = self.interface(out, link_type)?;
        let nanos = time.0.try_into().ok().context("a capture has no times before 1970")?;
        match self.is_pcapng {
            true => pcapng::write_packet(out, interface, nanos, packet),
            false => pcap::write_packet(out, nanos, packet),
        }
    }

    /// The number of a link type in the output, which is told of it the first time.
    fn interface(&mut self, out: &mut impl Write, link_type: u16) -> Result<u32> {
        if let Some(known) = self.link_types.iter().position(|known| *known == link_type) {
            return Ok(known as u32);
        }
        let number = self.link_types.len() as u32;
        let link = Link { kind: link_type, snap_bytes: self.snap_bytes };
        match (self.is_pcapng, number) {
            (true, _) => pcapng::write_interface(out, number, link)?,
            (false, 0) => pcap::write_header(out, link)?,
            (false, _) => {
                bail!("it has a second link type, and pcap holds one; use --format pcapng")
            }
        }
        self.link_types.push(link_type);
        Ok(number)
    }
}
