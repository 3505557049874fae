//! Declared types, which let every reader decode a payload.

use std::ffi::c_char;

use racelog::Type;
use racelog::schema::{ByteOrder, Declaration, Encoding};

use crate::args::{required, text};
use crate::field::{FieldReader, RACE_SIGNED, RACE_UNSIGNED, race_field, race_field_kind};
use crate::growable::{self, Growable, OutStruct};
use crate::guard::{CallResult, Failure, guard};
use crate::item::race_entry;
use crate::logger::race_logger;
use crate::status::race_status;

/// What the payloads of a type hold.
pub type race_encoding = u32;

/// Encoding: anything. Readers show it as hex.
pub const RACE_ENCODING_BYTES: race_encoding = 0;
/// Encoding: text, normally UTF-8.
pub const RACE_ENCODING_TEXT: race_encoding = 1;
/// Encoding: one JSON value.
pub const RACE_ENCODING_JSON: race_encoding = 2;
/// Encoding: a line of a program's log, from `race_append_message`.
pub const RACE_ENCODING_MESSAGE: race_encoding = 3;
/// Encoding, as readers are told it: a packet, from `race_declare_packet`.
pub const RACE_ENCODING_PACKET: race_encoding = 4;
/// Encoding, as readers are told it: the bytes of a struct.
pub const RACE_ENCODING_STRUCT: race_encoding = 5;
/// Encoding, as readers are told it: a statement.
pub const RACE_ENCODING_STATEMENT: race_encoding = 6;
/// Encoding, as readers are told it: the fields of a record, one after another.
pub const RACE_ENCODING_RECORD: race_encoding = 7;

/// The byte order of a struct's numbers.
pub type race_byte_order = u32;

/// Byte order: this machine's.
pub const RACE_NATIVE_ENDIAN: race_byte_order = 0;
/// Byte order: least significant first.
pub const RACE_LITTLE_ENDIAN: race_byte_order = 1;
/// Byte order: most significant first, as on the network.
pub const RACE_BIG_ENDIAN: race_byte_order = 2;

/// # Safety
/// `name` is NULL or a C string.
pub(crate) unsafe fn declare(
    logger: Option<&race_logger>,
    kind: u32,
    name: *const c_char,
    encoding: Encoding,
) -> CallResult {
    // SAFETY: the caller's promise.
    let declaration = Declaration::new(unsafe { text("name", name) }?, encoding)?;
    Ok(required("logger", logger)?.0.declare(Type(kind), &declaration)?)
}

/// Gives a type a name and an encoding, for the entries that follow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_declare(
    logger: Option<&race_logger>,
    r#type: u32,
    name: *const c_char,
    encoding: race_encoding,
) -> race_status {
    guard(|| {
        let encoding = match encoding {
            RACE_ENCODING_BYTES => Encoding::Bytes,
            RACE_ENCODING_TEXT => Encoding::Text,
            RACE_ENCODING_JSON => Encoding::Json,
            RACE_ENCODING_MESSAGE => Encoding::Message,
            _ => return Err(Failure::Invalid("encoding", "is unknown")),
        };
        // SAFETY: race.h asks for a C string.
        unsafe { declare(logger, r#type, name, encoding) }
    })
}

/// Declares a type of captured packets. Each payload is the packet's original length, in 4
/// little-endian bytes, and then what was captured. `link_type` is pcap's `LINKTYPE_` number, and
/// `snap_bytes` the most that is kept of a packet, or 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_declare_packet(
    logger: Option<&race_logger>,
    r#type: u32,
    name: *const c_char,
    link_type: u32,
    snap_bytes: u32,
) -> race_status {
    // SAFETY: race.h asks for a C string.
    guard(|| unsafe { declare(logger, r#type, name, Encoding::Packet { link_type, snap_bytes }) })
}

/// Declares a type whose payloads are a struct of `size_bytes`. `RACE_DECLARE` is the short way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_declare_struct(
    logger: Option<&race_logger>,
    r#type: u32,
    name: *const c_char,
    size_bytes: usize,
    byte_order: race_byte_order,
    fields: *const race_field,
    count: usize,
) -> race_status {
    guard(|| {
        let mut reader = FieldReader::new(match byte_order {
            RACE_NATIVE_ENDIAN => ByteOrder::NATIVE,
            RACE_LITTLE_ENDIAN => ByteOrder::Little,
            RACE_BIG_ENDIAN => ByteOrder::Big,
            _ => return Err(Failure::Invalid("byte_order", "is unknown")),
        });
        // SAFETY: the conventions of race.h.
        let layout = unsafe { reader.layout(size_bytes, fields, count, 0) }?;
        // SAFETY: race.h asks for a C string.
        unsafe { declare(logger, r#type, name, Encoding::Struct(layout)) }
    })
}

/// What a type was declared as. `race_entry_value` gives the fields, with their names and kinds.
#[repr(C)]
pub struct race_declaration {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// What its payloads hold.
    pub encoding: race_encoding,
    /// `RACE_SIGNED` or `RACE_UNSIGNED` if its keys are numbers, or else 0.
    pub key_kind: race_field_kind,
    /// The size of such a key.
    pub key_width_bytes: usize,
    /// How many fields its struct or record has.
    pub field_count: usize,
    /// The size of its struct.
    pub struct_bytes: usize,
}

// SAFETY: integers that start with the size.
unsafe impl Growable for race_declaration {}

/// Gives the declaration that an entry's type had when it was appended. It fails if there was none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_entry_declaration(
    entry: *const race_entry,
    out: *mut race_declaration,
) -> race_status {
    guard(|| {
        // SAFETY: the conventions of race.h.
        let (declared, out) =
            unsafe { (growable::read("entry", entry)?.declaration(), OutStruct::new(out)?) };
        let declared =
            declared.ok_or(Failure::Invalid("entry", "is of a type that is not declared"))?;
        let (encoding, struct_bytes) = match declared.encoding() {
            Encoding::Bytes => (RACE_ENCODING_BYTES, 0),
            Encoding::Text => (RACE_ENCODING_TEXT, 0),
            Encoding::Json => (RACE_ENCODING_JSON, 0),
            Encoding::Message => (RACE_ENCODING_MESSAGE, 0),
            Encoding::Packet { .. } => (RACE_ENCODING_PACKET, 0),
            Encoding::Struct(layout) => (RACE_ENCODING_STRUCT, layout.size_bytes as usize),
            Encoding::Statement(_) => (RACE_ENCODING_STATEMENT, 0),
            Encoding::Record(_) => (RACE_ENCODING_RECORD, 0),
        };
        let key = declared.key();
        out.fill(race_declaration {
            size: size_of::<race_declaration>(),
            encoding,
            key_kind: key
                .map_or(0, |key| if key.is_signed() { RACE_SIGNED } else { RACE_UNSIGNED }),
            key_width_bytes: key.map_or(0, |key| key.size_bytes()),
            field_count: declared.fields().map_or(0, <[_]>::len),
            struct_bytes,
        });
        Ok(())
    })
}
