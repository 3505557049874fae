//! Packets as a pcap or pcapng file, with their times in nanoseconds.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use byteorder::NativeEndian;
use pcap_file::Endianness;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapTsResolution};
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use racelog::schema::{Declaration, Decoded, Encoding, Packet};
use racelog::{Entry, Log, Time};

use super::Format;
use crate::report::{count, warn};

/// What tcpdump takes for "no limit".
const UNLIMITED_BYTES: u32 = 262_144;

pub struct Capture {
    /// `None` for pcap. It writes to memory, which is passed on to the output.
    pcapng: Option<PcapNgWriter<Vec<u8>>>,
    /// The link types in the output so far. A pcap file has one, in its header; in pcapng, each is an interface.
    link_types: Vec<u32>,
    /// The link type of an output without packets.
    default_link_type: u32,
    /// The greatest in the log: readers cut a packet that is longer than the header allows.
    snap_bytes: u32,
    left_out: u64,
}

/// The link type and snap length of a type of packets.
fn link(declaration: &Declaration) -> Option<(u32, u32)> {
    match *declaration.encoding() {
        Encoding::Packet { link_type, snap_bytes: 0 } => Some((link_type, UNLIMITED_BYTES)),
        Encoding::Packet { link_type, snap_bytes } => Some((link_type, snap_bytes)),
        _ => None,
    }
}

impl Capture {
    pub fn new(format: Format, log: &Log, follow: bool) -> Result<Self> {
        let links: Vec<_> =
            log.declarations()?.iter().filter_map(|(_, declaration)| link(declaration)).collect();
        ensure!(
            follow || !links.is_empty(),
            "the log has no packets; `race write --format pcap` records them"
        );
        Ok(Self {
            pcapng: matches!(format, Format::Pcapng)
                .then(|| PcapNgWriter::new(Vec::new()))
                .transpose()?,
            link_types: Vec::new(),
            default_link_type: links
                .first()
                .map_or(pcap_file::DataLink::ETHERNET.into(), |link| link.0),
            snap_bytes: links
                .iter()
                .map(|link| link.1)
                .fold(if follow { UNLIMITED_BYTES } else { 0 }, u32::max),
            left_out: 0,
        })
    }

    pub fn entry(&mut self, out: &mut impl Write, entry: Entry<'_>) -> Result<()> {
        match entry
            .declaration()
            .and_then(|declaration| link(declaration).zip(declaration.read(entry.payload())))
        {
            Some(((link_type, _), Decoded::Packet(packet))) => self
                .packet(out, link_type, entry.time(), packet)
                .with_context(|| format!("cannot print the packet of {}", entry.time())),
            _ => {
                self.left_out += 1;
                Ok(())
            }
        }
    }

    pub fn finish(&mut self, out: &mut impl Write) -> Result<()> {
        if self.link_types.is_empty() {
            self.interface(out, self.default_link_type)?;
        }
        if self.left_out > 0 {
            warn(format_args!(
                "left out {}",
                count(self.left_out, "entry that is no packet", "entries that are no packets")
            ));
        }
        self.pass_on(out)
    }

    fn packet(
        &mut self,
        out: &mut impl Write,
        link_type: u32,
        time: Time,
        packet: Packet<'_>,
    ) -> Result<()> {
        let timestamp = Duration::from_nanos(
            time.0.try_into().ok().context("a capture has no times before 1970")?,
        );
        let original_len = packet.original_bytes.max(packet.data.len() as u32);
        let interface_id = self.interface(out, link_type)?;
        let data = packet.data.into();
        match &mut self.pcapng {
            Some(writer) => {
                let options = Vec::new();
                writer.write_pcapng_block(EnhancedPacketBlock {
                    interface_id,
                    timestamp,
                    original_len,
                    data,
                    options,
                })?
            }
            None => PcapPacket::new(timestamp, original_len, data)?
                .into_raw_packet(PcapTsResolution::NanoSecond)
                .write_to::<_, NativeEndian>(out)?,
        };
        self.pass_on(out)
    }

    /// The number of a link type in the output, which is told of it the first time.
    fn interface(&mut self, out: &mut impl Write, link_type: u32) -> Result<u32> {
        if let Some(known) = self.link_types.iter().position(|known| *known == link_type) {
            return Ok(known as u32);
        }
        let (datalink, snaplen) = (link_type.into(), self.snap_bytes);
        if let Some(writer) = &mut self.pcapng {
            let options = vec![InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO)];
            writer.write_pcapng_block(InterfaceDescriptionBlock {
                linktype: datalink,
                snaplen,
                options,
            })?;
        } else {
            ensure!(
                self.link_types.is_empty(),
                "it has a second link type, and pcap holds one; use --format pcapng"
            );
            let (ts_resolution, endianness) = (PcapTsResolution::NanoSecond, Endianness::native());
            PcapHeader { datalink, snaplen, ts_resolution, endianness, ..PcapHeader::default() }
                .write_to(out)?;
        }
        self.link_types.push(link_type);
        Ok(self.link_types.len() as u32 - 1)
    }

    fn pass_on(&mut self, out: &mut impl Write) -> Result<()> {
        if let Some(writer) = &mut self.pcapng {
            out.write_all(writer.get_ref())?;
            writer.get_mut().clear();
        }
        Ok(())
    }
}
