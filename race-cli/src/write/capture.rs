//! Packets from a pcap or pcapng file.

use anyhow::{Context, Result, ensure};
use racelog::Time;
use racelog::schema::{Declaration, Encoding, Packet};

use super::Importer;
use super::recorder::{Recorder, outlast_stalls};
use super::source::{Bytes, Source, is_interruption};
use crate::capture::{CaptureReader, Captured, Link};
use crate::interrupt::Interrupt;

/// The name of the packets' type, unless the user gives one.
pub const TYPE_NAME: &str = "packet";

/// The first item is the capture's header, so that even a capture without packets declares its link.
pub struct Packets<'a> {
    /// `None` if an interrupt came before the header.
    reader: Option<CaptureReader<Bytes<'a>>>,
    name: String,
    interrupt: &'a Interrupt,
    /// The packet last asked for, and how many items have been, with the header.
    packet: Option<Captured>,
    items: u64,
    declared: Option<Link>,
}

impl<'a> Packets<'a> {
    pub fn open(Source { name, interrupt, bytes, .. }: Source<'a>) -> Result<Self> {
        let reader = unless_interrupted(CaptureReader::new(bytes), interrupt)
            .with_context(|| name.clone())?;
        ensure!(
            reader.is_some() || interrupt.requested(),
            "{name}: it is empty, and not a capture"
        );
        Ok(Self { reader, name, interrupt, packet: None, items: 0, declared: None })
    }

    fn place(&self) -> String {
        format!("{}: packet {}", self.name, self.items - 1)
    }

    fn declare(&mut self, link: Link, recorder: &mut Recorder<'_>) -> Result<()> {
        if self.declared.replace(link) == Some(link) {
            return Ok(());
        }
        let name = recorder.name.as_deref().unwrap_or(TYPE_NAME);
        let encoding =
            Encoding::Packet { link_type: link.kind.into(), snap_bytes: link.snap_bytes };
        recorder.declare(recorder.kind, Declaration::new(name, encoding)?)
    }
}

impl Importer for Packets<'_> {
    fn advance(&mut self) -> Result<bool> {
        let Some(reader) = &mut self.reader else { return Ok(false) };
        self.items += 1;
        if self.items == 1 {
            return Ok(true);
        }
        self.packet = unless_interrupted(reader.next_packet(), self.interrupt)
            .with_context(|| self.place())?;
        Ok(self.packet.is_some())
    }

    fn time(&self) -> Option<Time> {
        self.packet.as_ref().map(|packet| packet.time)
    }

    fn record(&mut self, recorder: &mut Recorder<'_>) -> Result<()> {
        let Some(Captured { time, link, original_bytes, data }) = self.packet.take() else {
            let link = self.reader.as_ref().and_then(CaptureReader::first_link);
            return link.map_or(Ok(()), |link| self.declare(link, recorder));
        };
        self.declare(link, recorder)?;
        let header = Packet { original_bytes, data: &data }.header();
        let draft = recorder.entry().time(time);
        outlast_stalls(|| Ok(draft.gather(&[&header, &data]).map(drop)?))
            .with_context(|| self.place())
    }
}

fn unless_interrupted<T>(read: Result<Option<T>>, interrupt: &Interrupt) -> Result<Option<T>> {
    match read {
        Err(error) if is_interruption(&error, interrupt) => Ok(None),
        read => read,
    }
}
