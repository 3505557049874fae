//! Packets from a pcap or pcapng file.

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcap_file::pcapng::{Block, PcapNgReader};
use racelog::Time;
use racelog::schema::{Declaration, Encoding, Packet};

use super::recorder::Recorder;
use super::source::Source;

/// The name of the packets' type, unless the user gives one.
pub const TYPE_NAME: &str = "packet";

/// The longest packet or pcapng block, as in libpcap.
const MAX_BLOCK_BYTES: usize = 16 << 20;

pub fn record(source: Source<'_>, recorder: &mut Recorder<'_>) -> Result<()> {
    let (name, interrupt) = (source.name.clone(), source.interrupt());
    let mut packets = Packets { recorder, link: None, recorded: 0 };
    let Err(error) = packets.read(source) else { return Ok(()) };
    let ends_early = error.root_cause().downcast_ref().map(io::Error::kind)
        == Some(io::ErrorKind::UnexpectedEof);
    let place = if packets.link.is_some() {
        format!("{name}: packet {}", packets.recorded + 1)
    } else {
        name
    };
    match ends_early {
        true if interrupt.requested() => Ok(()),
        true => Err(anyhow!(
            "{place}: the capture is cut short, or has a block of over {MAX_BLOCK_BYTES} bytes"
        )),
        false => Err(error.context(place)),
    }
}

struct Packets<'a, 'b> {
    recorder: &'a mut Recorder<'b>,
    /// The link type and snap length that are declared.
    link: Option<(DataLink, u32)>,
    recorded: u64,
}

impl Packets<'_, '_> {
    fn read(&mut self, mut source: Source<'_>) -> Result<()> {
        let mut magic = Vec::new();
        source.by_ref().take(4).read_to_end(&mut magic)?;
        let interrupted = source.interrupt().requested();
        let input = magic.chain(source);
        match magic[..] {
            [b'\n', b'\r', b'\r', b'\n'] => self.read_pcapng(input),
            [0xa1, 0xb2, _, _] | [_, _, 0xb2, 0xa1] => self.read_pcap(input),
            [] if interrupted => Ok(()),
            [] => bail!("it is empty, and not a capture"),
            [0x1f, 0x8b, ..] => bail!("it is compressed; pipe it through zcat"),
            _ => bail!("it is neither pcap nor pcapng; tcpdump writes pcap with `-w -`"),
        }
    }

    fn read_pcap(&mut self, input: impl Read) -> Result<()> {
        let mut reader = PcapReader::with_capacity(input, MAX_BLOCK_BYTES)?;
        let header = reader.header();
        let tick = match header.ts_resolution {
            PcapTsResolution::MicroSecond => Duration::from_micros(1),
            PcapTsResolution::NanoSecond => Duration::from_nanos(1),
        };
        self.declare(header.datalink, header.snaplen)?;
        // Raw packets, because real captures break rules that the checked ones enforce, such as the snap length.
        while let Some(packet) = reader.next_raw_packet().transpose()? {
            let time = Duration::from_secs(packet.ts_sec.into()) + tick * packet.ts_frac;
            self.append(time, Packet { original_bytes: packet.orig_len, data: &packet.data })?;
        }
        Ok(())
    }

    fn read_pcapng(&mut self, input: impl Read) -> Result<()> {
        let mut reader = PcapNgReader::with_capacity(input, MAX_BLOCK_BYTES)?;
        while let Some((block, state)) = reader.next_block().transpose()? {
            let (interface, time, original_bytes, data) = match block {
                Block::EnhancedPacket(new) => {
                    (new.interface_id, new.timestamp, new.original_len, new.data)
                }
                Block::Packet(old) => {
                    (old.interface_id.into(), old.timestamp, old.original_len, old.data)
                }
                // It has no time, and tcpdump shows it at zero.
                Block::SimplePacket(simple) => {
                    (0, Duration::ZERO, simple.original_len, simple.data)
                }
                Block::InterfaceDescription(first) if self.link.is_none() => {
                    self.declare(first.linktype, first.snaplen)?;
                    continue;
                }
                _ => continue,
            };
            let interface = state
                .interfaces()
                .get(interface as usize)
                .context("its interface is not described")?;
            self.declare(interface.linktype, interface.snaplen)?;
            self.append(time, Packet { original_bytes, data: &data })?;
        }
        Ok(())
    }

    fn declare(&mut self, link_type: DataLink, snap_bytes: u32) -> Result<()> {
        if self.link.replace((link_type, snap_bytes)) == Some((link_type, snap_bytes)) {
            return Ok(());
        }
        let name = self.recorder.name.as_deref().unwrap_or(TYPE_NAME);
        let declaration =
            Declaration::new(name, Encoding::Packet { link_type: link_type.into(), snap_bytes })?;
        self.recorder.declare(self.recorder.kind, declaration)
    }

    fn append(&mut self, since_1970: Duration, packet: Packet<'_>) -> Result<()> {
        let time = since_1970.as_nanos().try_into().ok().context("its time is after 2261")?;
        self.recorder.entry().time(Time(time)).gather(&[&packet.header(), packet.data])?;
        self.recorded += 1;
        Ok(())
    }
}
