//! A payload read by its declaration, without copying.

use crate::wire::Input;
use crate::{ByteOrder, Declaration, Encoding, Fields, Level, Statement, decode};

/// A payload that fits its [`Encoding`].
#[derive(Clone, Copy, Debug)]
pub enum Decoded<'a> {
    /// Bytes.
    Bytes(&'a [u8]),
    /// Text. Old programs write other things than UTF-8, so it is not checked.
    Text(&'a [u8]),
    /// UTF-8 that is meant to be JSON. It has not been parsed.
    Json(&'a str),
    /// A packet.
    Packet(Packet<'a>),
    /// A line of a program's log.
    Message(Message<'a>),
    /// A struct or a record.
    Struct(Fields<'a>),
    /// A statement.
    Statement(Statement<'a>),
}

impl Declaration {
    /// Reads a payload of this type. `None` if it does not fit.
    pub fn read<'a>(&'a self, payload: &'a [u8]) -> Option<Decoded<'a>> {
        match &self.encoding {
            Encoding::Bytes => Some(Decoded::Bytes(payload)),
            Encoding::Text => Some(Decoded::Text(payload)),
            Encoding::Json => str::from_utf8(payload).ok().map(Decoded::Json),
            Encoding::Packet { .. } => Packet::parse(payload).map(Decoded::Packet),
            Encoding::Message => Message::parse(payload).map(Decoded::Message),
            Encoding::Struct(layout) => Fields::of_struct(layout, payload).map(Decoded::Struct),
            Encoding::Record(record) => {
                let mut input = Input(payload);
                let fields = decode::packed(&record.fields, ByteOrder::Little, &mut input);
                fields.filter(|_| input.0.is_empty()).map(Decoded::Struct)
            }
            Encoding::Statement(site) => Statement::parse(site, payload).map(Decoded::Statement),
        }
    }
}

/// A captured packet. Its payload is the [`header`](Self::header), then the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// Its length on the wire, which is more than that of `data` if the capture cut it short.
    pub original_bytes: u32,
    /// What was captured, from the link layer's header on.
    pub data: &'a [u8],
}

impl<'a> Packet<'a> {
    /// The start of the payload: the original length, little-endian.
    pub fn header(&self) -> [u8; 4] {
        self.original_bytes.to_le_bytes()
    }

    fn parse(payload: &'a [u8]) -> Option<Self> {
        let mut input = Input(payload);
        Some(Self { original_bytes: input.u32()?, data: input.0 })
    }
}

/// A line of a program's log. Its payload is the [`header`](Self::header), the category, then the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    /// The process that wrote it.
    pub pid: u32,
    /// The thread that wrote it.
    pub thread: u32,
    /// How grave it is.
    pub level: Level,
    /// The part of the program that it comes from. It may be empty.
    pub category: &'a [u8],
    /// What it says.
    pub text: &'a [u8],
}

impl<'a> Message<'a> {
    /// The start of the payload. `None` if the category is longer than 65,535 bytes.
    ///
    /// ```text
    /// pid u32 | thread u32 | level u8 | zero u8 | category length u16
    /// ```
    pub fn header(&self) -> Option<[u8; 12]> {
        let mut header = [0; 12];
        header[..4].copy_from_slice(&self.pid.to_le_bytes());
        header[4..8].copy_from_slice(&self.thread.to_le_bytes());
        header[8] = self.level.0;
        header[10..].copy_from_slice(&u16::try_from(self.category.len()).ok()?.to_le_bytes());
        Some(header)
    }

    fn parse(payload: &'a [u8]) -> Option<Self> {
        let mut input = Input(payload);
        let (pid, thread, level, _spare) =
            (input.u32()?, input.u32()?, Level(input.u8()?), input.u8()?);
        let category_bytes = input.u16()?;
        Some(Self { pid, thread, level, category: input.bytes(category_bytes)?, text: input.0 })
    }
}
