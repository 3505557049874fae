//! Declared types, which let every reader decode a payload.

use std::ffi::{c_char, c_void};
use std::ops::Range;

use racelog::Type;
use racelog::schema::{ByteOrder, Declaration, Encoding, Field, FieldKind, Layout, MAX_FIELDS};
use smallvec::SmallVec;

use crate::args::{RACE_MAX_PAYLOAD_BYTES, required, text};
use crate::growable::{self, Growable};
use crate::guard::{CallResult, Failure, guard, guard_hot};
use crate::logger::race_logger;
use crate::status::{RACE_INVALID_ARGUMENT, race_status};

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

/// How to read a field. Its width is a separate matter.
pub type race_field_kind = u32;

/// Field kind: one byte that is true unless it is zero.
pub const RACE_BOOL: race_field_kind = 1;
/// Field kind: a signed integer of 1, 2, 4 or 8 bytes.
pub const RACE_SIGNED: race_field_kind = 2;
/// Field kind: an unsigned integer of 1, 2, 4 or 8 bytes.
pub const RACE_UNSIGNED: race_field_kind = 3;
/// Field kind: a `float` or a `double`.
pub const RACE_FLOAT: race_field_kind = 4;
/// Field kind: a byte of text. An array of them is a string, which needs no NUL if it is full.
pub const RACE_CHAR: race_field_kind = 5;

/// The byte order of a struct's numbers.
pub type race_byte_order = u32;

/// Byte order: this machine's.
pub const RACE_NATIVE_ENDIAN: race_byte_order = 0;
/// Byte order: least significant first.
pub const RACE_LITTLE_ENDIAN: race_byte_order = 1;
/// Byte order: most significant first, as on the network.
pub const RACE_BIG_ENDIAN: race_byte_order = 2;

/// A field of a struct. Write it with `RACE_FIELD`, `RACE_ARRAY` or `RACE_STRING`.
#[repr(C)]
pub struct race_field {
    /// The size of this struct.
    pub size: usize,
    /// The field's name.
    pub name: *const c_char,
    /// Its kind, or that of its elements.
    pub kind: race_field_kind,
    /// Its distance from the start of the struct.
    pub offset_bytes: usize,
    /// Its size, or that of one element.
    pub width_bytes: usize,
    /// The number of elements, or 0 if it is no array.
    pub count: usize,
}

// SAFETY: integers and pointers that start with the size.
unsafe impl Growable for race_field {}

fn field_kind(kind: race_field_kind, width_bytes: usize) -> Option<FieldKind> {
    Some(match (kind, width_bytes) {
        (RACE_BOOL, 1) => FieldKind::Bool,
        (RACE_SIGNED, 1) => FieldKind::I8,
        (RACE_SIGNED, 2) => FieldKind::I16,
        (RACE_SIGNED, 4) => FieldKind::I32,
        (RACE_SIGNED, 8) => FieldKind::I64,
        (RACE_UNSIGNED, 1) => FieldKind::U8,
        (RACE_UNSIGNED, 2) => FieldKind::U16,
        (RACE_UNSIGNED, 4) => FieldKind::U32,
        (RACE_UNSIGNED, 8) => FieldKind::U64,
        (RACE_FLOAT, 4) => FieldKind::F32,
        (RACE_FLOAT, 8) => FieldKind::F64,
        (RACE_CHAR, 1) => FieldKind::Char,
        _ => return None,
    })
}

fn within_a_payload(name: &'static str, number: usize) -> CallResult<u32> {
    let narrow = u32::try_from(number).ok().filter(|_| number <= RACE_MAX_PAYLOAD_BYTES);
    narrow.ok_or(Failure::TooLarge(name, RACE_MAX_PAYLOAD_BYTES))
}

/// # Safety
/// `next` points to `count` fields that keep to the conventions of race.h.
unsafe fn each_field(
    mut next: *const race_field,
    count: usize,
) -> CallResult<impl Iterator<Item = CallResult<race_field>>> {
    if count > MAX_FIELDS {
        return Err(Failure::TooLarge("fields", MAX_FIELDS));
    }
    Ok((0..count).map(move |_| {
        // SAFETY: the caller's promise.
        let field = unsafe { growable::read("fields", next) }?;
        // The caller's size is the stride of the array, and may not be ours.
        next = next.wrapping_byte_add(field.size);
        Ok(field)
    }))
}

/// # Safety
/// As for [`each_field`].
unsafe fn read_fields(fields: *const race_field, count: usize) -> CallResult<Vec<Field>> {
    let convert = |field: race_field| {
        // SAFETY: the caller's promise.
        let name = unsafe { text("field.name", field.name) }?;
        let kind = field_kind(field.kind, field.width_bytes).ok_or_else(|| {
            let race_field { kind, width_bytes, .. } = field;
            let problem = format!(
                "field {name:?}: kind {kind} does not come in a width of {width_bytes} bytes"
            );
            Failure::Described(RACE_INVALID_ARGUMENT, problem)
        })?;
        Ok(Field {
            name: name.to_owned(),
            kind,
            offset: within_a_payload("field.offset_bytes", field.offset_bytes)?,
            count: Some(within_a_payload("field.count", field.count)?).filter(|&count| count != 0),
        })
    };
    // SAFETY: the caller's promise.
    unsafe { each_field(fields, count) }?.map(|field| convert(field?)).collect()
}

/// # Safety
/// `name` is NULL or a C string.
unsafe fn declare(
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
        let layout = Layout {
            size_bytes: within_a_payload("size_bytes", size_bytes)?,
            byte_order: match byte_order {
                RACE_NATIVE_ENDIAN => ByteOrder::NATIVE,
                RACE_LITTLE_ENDIAN => ByteOrder::Little,
                RACE_BIG_ENDIAN => ByteOrder::Big,
                _ => return Err(Failure::Invalid("byte_order", "is unknown")),
            },
            // SAFETY: the conventions of race.h.
            fields: unsafe { read_fields(fields, count) }?,
        };
        // SAFETY: race.h asks for a C string.
        unsafe { declare(logger, r#type, name, Encoding::Struct(layout)) }
    })
}

/// Zeroes every byte of a struct that none of `fields` covers: its padding, and any member that is
/// left out. `RACE_KEEP_FIELDS` is the short way. Up to 64 fields cost no allocation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_keep_fields(
    object: *mut c_void,
    size_bytes: usize,
    fields: *const race_field,
    count: usize,
) -> race_status {
    guard_hot(|| {
        let object = required("object", std::ptr::NonNull::new(object))?.cast::<u8>();
        within_a_payload("size_bytes", size_bytes)?;
        let range_of = |field: race_field| {
            let len = field.width_bytes.saturating_mul(field.count.max(1));
            let range = field.offset_bytes..field.offset_bytes.saturating_add(len);
            let outside = Failure::Invalid("fields", "has one that ends after the struct");
            if range.end <= size_bytes { Ok(range) } else { Err(outside) }
        };
        // SAFETY: the conventions of race.h.
        let mut kept: SmallVec<[Range<usize>; 64]> = unsafe { each_field(fields, count) }?
            .map(|field| range_of(field?))
            .collect::<CallResult<_>>()?;
        kept.sort_unstable_by_key(|range| range.start);
        let mut done = 0;
        for range in kept.iter().chain([&(size_bytes..size_bytes)]) {
            // SAFETY: the caller's struct has `size_bytes`, and each range lies within it.
            unsafe { object.add(done).write_bytes(0, range.start.saturating_sub(done)) };
            done = done.max(range.end);
        }
        Ok(())
    })
}
