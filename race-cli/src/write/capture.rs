//! Packets from a pcap or pcapng file.

use std::io::BufReader;

use anyhow::{Context, Result, ensure};
use racelog::schema::{Declaration, Encoding, Packet};

use super::recorder::Recorder;
use super::source::Source;
use crate::capture::{Captured, CutShort, Link, Reader};
use crate::interrupt::Interrupt;

/// The name of the packets' type, unless the user gives one.
pub const TYPE_NAME: &str = "packet";

const BUFFER_BYTES: usize = 64 << 10;

pub fn record(source: Source<'_>, recorder: &mut Recorder<'_>) -> Result<()> {
    let Some(mut packets) = Packets::open(source)? else { return Ok(()) };
    let mut recorder = PacketRecorder::new(recorder);
    if let Some(link) = packets.first_link() {
        recorder.declare(link)?;
    }
    while let Some(packet) = packets.next_packet()? {
        recorder.append(&packet).with_context(|| packets.place())?;
    }
    Ok(())
}

/// One input's packets, one at a time. Its errors name their place.
pub struct Packets<'a> {
    reader: Reader<BufReader<Source<'a>>>,
    name: String,
    interrupt: &'a Interrupt,
    /// That of the packet last asked for, from 1.
    number: u64,
}

impl<'a> Packets<'a> {
    /// `None` if an interrupt came before the capture's header.
    pub fn open(source: Source<'a>) -> Result<Option<Self>> {
        let (name, interrupt) = (source.name.clone(), source.interrupt());
        let reader = Reader::new(BufReader::with_capacity(BUFFER_BYTES, source));
        let reader = unless_interrupted(reader, interrupt).with_context(|| name.clone())?;
        ensure!(
            reader.is_some() || interrupt.requested(),
            "{name}: it is empty, and not a capture"
        );
        Ok(reader.map(|reader| Self { reader, name, interrupt, number: 0 }))
    }

    pub fn first_link(&self) -> Option<Link> {
        self.reader.first_link()
    }

    pub fn next_packet(&mut self) -> Result<Option<Captured>> {
        self.number += 1;
        unless_interrupted(self.reader.next_packet(), self.interrupt).with_context(|| self.place())
    }

    /// Where the packet last asked for is.
    pub fn place(&self) -> String {
        format!("{}: packet {}", self.name, self.number)
    }
}

/// An interrupt may end the input anywhere, and that is a clean end.
fn unless_interrupted<T>(read: Result<Option<T>>, interrupt: &Interrupt) -> Result<Option<T>> {
    match read {
        Err(error) if error.is::<CutShort>() && interrupt.requested() => Ok(None),
        read => read,
    }
}

/// Appends the packets of any number of inputs, and declares their type anew whenever the link changes.
pub struct PacketRecorder<'a, 'b> {
    recorder: &'a mut Recorder<'b>,
    declared: Option<Link>,
}

impl<'a, 'b> PacketRecorder<'a, 'b> {
    pub fn new(recorder: &'a mut Recorder<'b>) -> Self {
        Self { recorder, declared: None }
    }

    pub fn declare(&mut self, link: Link) -> Result<()> {
        if self.declared.replace(link) == Some(link) {
            return Ok(());
        }
        let name = self.recorder.name.as_deref().unwrap_or(TYPE_NAME);
        let encoding =
            Encoding::Packet { link_type: link.kind.into(), snap_bytes: link.snap_bytes };
        self.recorder.declare(self.recorder.kind, Declaration::new(name, encoding)?)
    }

    pub fn append(&mut self, captured: &Captured) -> Result<()> {
        self.declare(captured.link)?;
        let packet = Packet { original_bytes: captured.original_bytes, data: &captured.data };
        self.recorder.entry().time(captured.time).gather(&[&packet.header(), packet.data])?;
        Ok(())
    }
}
