//! pcapng: sections of blocks, each of which has its type and length before it and its length again after it.

use std::io::{self, BufRead, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use racelog::Time;
use racelog::schema::Packet;

use super::{CaptureInput, Captured, Link, write_words};

/// The type of a section's header, which reads the same in both byte orders.
pub const MAGIC: [u8; 4] = SECTION.to_le_bytes();
const BYTE_ORDER: u32 = 0x1a2b_3c4d;

const SECTION: u32 = 0x0a0d_0d0a;
const INTERFACE: u32 = 1;
const OLD_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const PACKET: u32 = 6;
/// A block's type and its two lengths.
const FRAME_BYTES: u32 = 12;

const END_OF_OPTIONS: u16 = 0;
const IF_TSRESOL: u16 = 9;
const IF_TSOFFSET: u16 = 14;

/// The section that is being read.
pub struct Section {
    interfaces: Vec<Interface>,
}

impl Section {
    /// Reads from after the magic to the end of the first interface's description.
    pub fn read_first(input: &mut CaptureInput<impl BufRead>) -> Result<Self> {
        let mut section = Self { interfaces: Vec::new() };
        section.read_block(SECTION, input)?;
        while section.interfaces.is_empty() && !input.is_at_end()? {
            section.read_block(input.u32()?, input)?;
        }
        Ok(section)
    }

    pub fn first_link(&self) -> Option<Link> {
        self.interfaces.first().map(|interface| interface.link)
    }

    pub fn next_packet(
        &mut self,
        input: &mut CaptureInput<impl BufRead>,
    ) -> Result<Option<Captured>> {
        while !input.is_at_end()? {
            if let Some(packet) = self.read_block(input.u32()?, input)? {
                return Ok(Some(packet));
            }
        }
        Ok(None)
    }

    fn read_block(
        &mut self,
        kind: u32,
        input: &mut CaptureInput<impl BufRead>,
    ) -> Result<Option<Captured>> {
        let length = input.array()?;
        let mut framing_bytes = FRAME_BYTES;
        if kind == SECTION {
            let magic = input.array()?;
            input.learn_order(magic, &[BYTE_ORDER]).context("a section has no byte order")?;
            framing_bytes += 4;
        }
        let length = input.word(length);
        ensure!(
            length >= framing_bytes && length.is_multiple_of(4),
            "no block is {length} bytes long"
        );
        let body = input.bytes(length - framing_bytes)?;
        // libpcap does not check this in a file's first block.
        ensure!(input.u32()? == length || kind == SECTION, "a block's two lengths differ");
        self.parse(kind, input.nested(&body)).map_err(|error| match error.is::<io::Error>() {
            true => anyhow!("a block of type {kind} is too short for what it holds"),
            false => error,
        })
    }

    fn parse(&mut self, kind: u32, mut body: CaptureInput<&[u8]>) -> Result<Option<Captured>> {
        let number = match kind {
            PACKET => body.u32()?,
            OLD_PACKET => {
                let (number, _drops) = (body.u16()?, body.u16()?);
                number.into()
            }
            SIMPLE_PACKET => 0,
            SECTION => {
                let (major, minor) = (body.u16()?, body.u16()?);
                ensure!(major == 1, "pcapng has no version {major}.{minor}");
                self.interfaces.clear();
                return Ok(None);
            }
            INTERFACE => {
                self.interfaces.push(Interface::parse(body)?);
                return Ok(None);
            }
            _ => return Ok(None),
        };
        let interface =
            self.interfaces.get(number as usize).context("its interface is not described")?;
        let (ticks, captured_bytes, original_bytes) = if kind == SIMPLE_PACKET {
            // It has no time, and tcpdump shows it at zero.
            let original_bytes = body.u32()?;
            (0, original_bytes.min(interface.link.limit_bytes()), original_bytes)
        } else {
            (u64::from(body.u32()?) << 32 | u64::from(body.u32()?), body.u32()?, body.u32()?)
        };
        let (time, data) = (interface.time(ticks)?, body.bytes(captured_bytes)?);
        Ok(Some(Captured { time, link: interface.link, original_bytes, data }))
    }
}

struct Interface {
    link: Link,
    ticks_per_second: u64,
    offset_seconds: i64,
}

impl Interface {
    fn parse(mut body: CaptureInput<&[u8]>) -> Result<Self> {
        let (kind, _reserved, snap_bytes) = (body.u16()?, body.u16()?, body.u32()?);
        let link = Link { kind, snap_bytes };
        let mut interface = Self { link, ticks_per_second: 1_000_000, offset_seconds: 0 };
        while !body.is_at_end()? {
            let (code, length) = (body.u16()?, body.u16()?);
            let value = body.bytes(u32::from(length).next_multiple_of(4))?;
            match (code, length) {
                (END_OF_OPTIONS, _) => break,
                (IF_TSRESOL, 1) => {
                    let base: u64 = if value[0] & 0x80 == 0 { 10 } else { 2 };
                    let power = value[0] & 0x7f;
                    interface.ticks_per_second = base
                        .checked_pow(power.into())
                        .with_context(|| format!("a tick of {base}^-{power} s is too short"))?;
                }
                (IF_TSOFFSET, 8) => interface.offset_seconds = body.nested(&value).i64()?,
                (IF_TSRESOL | IF_TSOFFSET, _) => bail!("an interface's clock is described wrongly"),
                _ => {}
            }
        }
        Ok(interface)
    }

    fn time(&self, ticks: u64) -> Result<Time> {
        const SECOND: i128 = 1_000_000_000;
        let nanos = i128::from(ticks) * SECOND / i128::from(self.ticks_per_second)
            + i128::from(self.offset_seconds) * SECOND;
        nanos.try_into().ok().map(Time).context("its time is outside the years 1678 to 2261")
    }
}

pub fn write_interface(out: &mut impl Write, number: u32, link: Link) -> io::Result<()> {
    if number == 0 {
        // Version 1.0, and no length given.
        write_block(out, SECTION, &[BYTE_ORDER, 1, u32::MAX, u32::MAX], &[])?;
    }
    // An option of one byte, for ticks of 10^-9 s.
    let resolution = u32::from(IF_TSRESOL) | 1 << 16;
    let words = [link.kind.into(), link.snap_bytes, resolution, 9, END_OF_OPTIONS.into()];
    write_block(out, INTERFACE, &words, &[])
}

pub fn write_packet(
    out: &mut impl Write,
    number: u32,
    nanos: u64,
    packet: Packet<'_>,
) -> Result<()> {
    let Packet { original_bytes, data } = packet;
    let words = [number, (nanos >> 32) as u32, nanos as u32, data.len() as u32, original_bytes];
    Ok(write_block(out, PACKET, &words, data)?)
}

fn write_block(out: &mut impl Write, kind: u32, words: &[u32], data: &[u8]) -> io::Result<()> {
    let padded_bytes = data.len().next_multiple_of(4);
    let length = FRAME_BYTES + (size_of_val(words) + padded_bytes) as u32;
    write_words(out, &[kind, length])?;
    write_words(out, words)?;
    out.write_all(data)?;
    out.write_all(&[0; 3][..padded_bytes - data.len()])?;
    write_words(out, &[length])
}
