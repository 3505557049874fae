//! The fields of structs and records, as C and C++ describe them.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use racelog::schema::{
    ByteOrder, Enumeration, Field, Layout, RecordShape, Shape, TickUnit, Variant,
};
use racelog::schema::{MAX_DEPTH, MAX_FIELDS, MAX_SHAPES};

use crate::args::{self, RACE_MAX_PAYLOAD_BYTES, text};
use crate::growable::{self, Growable};
use crate::guard::{CallResult, Failure};
use crate::status::RACE_INVALID_ARGUMENT;

/// How to read a field. Its width is a separate matter.
pub type race_field_kind = u32;

/// Field kind: one byte that is true unless it is zero.
pub const RACE_BOOL: race_field_kind = 1;
/// Field kind: a signed integer of 1, 2, 4, 8 or 16 bytes.
pub const RACE_SIGNED: race_field_kind = 2;
/// Field kind: an unsigned integer of 1, 2, 4, 8 or 16 bytes.
pub const RACE_UNSIGNED: race_field_kind = 3;
/// Field kind: a `float` or a `double`.
pub const RACE_FLOAT: race_field_kind = 4;
/// Field kind: a byte of text. An array of them is a string, which needs no NUL if it is full.
pub const RACE_CHAR: race_field_kind = 5;
/// Field kind: a `race_time`.
pub const RACE_TIME: race_field_kind = 6;
/// Field kind: an `int64_t` count of nanoseconds.
pub const RACE_DURATION: race_field_kind = 7;
/// Field kind, from `RACE_DECIMAL`: a signed integer, `scale` of whose digits come after the point.
pub const RACE_KIND_DECIMAL: race_field_kind = 8;
/// Field kind, from `RACE_STRUCT`: a struct that has `fields`.
pub const RACE_KIND_STRUCT: race_field_kind = 9;
/// Field kind, from `RACE_WAS`: no field, but a former name of the one before it.
pub const RACE_KIND_FORMER_NAME: race_field_kind = 10;
/// Field kind, for race.hpp: `count` of the one element in `fields`.
pub const RACE_KIND_ARRAY: race_field_kind = 11;
/// Field kind, for race.hpp: a record that has `fields`. It has no offsets.
pub const RACE_KIND_RECORD: race_field_kind = 12;
/// Field kind, for race.hpp: text of any length.
pub const RACE_KIND_TEXT: race_field_kind = 13;
/// Field kind, for race.hpp: any number of bytes.
pub const RACE_KIND_BYTES: race_field_kind = 14;
/// Field kind, for race.hpp: any number of the one element in `fields`.
pub const RACE_KIND_LIST: race_field_kind = 15;
/// Field kind, for race.hpp: the one element in `fields`, or nothing.
pub const RACE_KIND_OPTIONAL: race_field_kind = 16;

/// How many structs, records, arrays, lists and optionals may lie within one another.
pub const RACE_MAX_DEPTH: usize = 16;

const _: () = assert!(RACE_MAX_DEPTH == MAX_DEPTH);

/// A name for one value of an enum. Write it with `RACE_VARIANT`.
#[repr(C)]
pub struct race_variant {
    /// The name. If several have one number, readers show the first, and reading accepts each.
    pub name: *const c_char,
    /// The value.
    pub number: i64,
}

/// A field of a struct. Write it with `RACE_FIELD`, `RACE_ARRAY`, `RACE_STRING`, `RACE_STRUCT`,
/// `RACE_STRUCTS`, `RACE_ENUM_FIELD` or `RACE_DECIMAL`.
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
    /// For a struct within the struct: its own array of `race_field`.
    pub fields: *const c_void,
    /// These make an integer an enum.
    pub variants: *const race_variant,
    /// The length of `fields` or `variants`.
    pub member_count: usize,
    /// For a decimal: how many of its digits come after the point.
    pub scale: usize,
    /// For a time or a duration: a tick lasts `numerator` / `denominator` seconds. Zeros are a nanosecond.
    pub numerator: u64,
    /// See `numerator`.
    pub denominator: u64,
}

// SAFETY: integers and pointers that start with the size.
unsafe impl Growable for race_field {
    const FIRST_SIZE_BYTES: usize = offset_of!(race_field, fields);
}

pub(crate) fn within_a_payload(name: &'static str, number: usize) -> CallResult<u32> {
    let narrow = u32::try_from(number).ok().filter(|_| number <= RACE_MAX_PAYLOAD_BYTES);
    narrow.ok_or(Failure::TooLarge(name, RACE_MAX_PAYLOAD_BYTES))
}

/// `depth` is the number of shapes around their own, so that fields which lead back to themselves end.
///
/// # Safety
/// `next` points to `count` fields that keep to the conventions of race.h.
pub(crate) unsafe fn each_field(
    mut next: *const race_field,
    count: usize,
    depth: usize,
) -> CallResult<impl Iterator<Item = CallResult<race_field>>> {
    if count > MAX_FIELDS {
        return Err(Failure::TooLarge("fields", MAX_FIELDS));
    }
    if depth >= MAX_DEPTH {
        return Err(Failure::TooLarge("the depth of fields", MAX_DEPTH));
    }
    Ok((0..count).map(move |_| {
        // SAFETY: the caller's promise.
        let field = unsafe { growable::read("fields", next) }?;
        // The caller's size is the stride of the array, and may not be ours.
        next = next.wrapping_byte_add(field.size);
        Ok(field)
    }))
}

/// Makes shapes of a caller's fields. Each method needs them to keep to the conventions of race.h.
pub(crate) struct FieldReader {
    byte_order: ByteOrder,
    /// Fields may share their arrays, so a few can stand for very many.
    shapes: usize,
}

impl FieldReader {
    pub fn new(byte_order: ByteOrder) -> Self {
        Self { byte_order, shapes: 0 }
    }

    pub unsafe fn layout(
        &mut self,
        size_bytes: usize,
        fields: *const race_field,
        count: usize,
        depth: usize,
    ) -> CallResult<Layout> {
        let size_bytes = within_a_payload("size_bytes", size_bytes)?;
        // SAFETY: the caller's promise.
        let fields = unsafe { self.fields(fields, count, depth) }?;
        Ok(Layout { size_bytes, byte_order: self.byte_order, fields })
    }

    unsafe fn fields(
        &mut self,
        first: *const race_field,
        count: usize,
        depth: usize,
    ) -> CallResult<Vec<Field>> {
        let mut fields = Vec::<Field>::new();
        // SAFETY: the caller's promise.
        for field in unsafe { each_field(first, count, depth) }? {
            let field = field?;
            // SAFETY: as above.
            let name = unsafe { text("field.name", field.name) }?;
            if field.kind == RACE_KIND_FORMER_NAME {
                let renamed =
                    fields.pop().ok_or(Failure::Invalid("fields", "begins with a former name"))?;
                fields.push(renamed.was(name));
            } else {
                let offset = within_a_payload("field.offset_bytes", field.offset_bytes)?;
                // SAFETY: as above.
                fields.push(
                    Field::new(name, unsafe { self.shape(name, &field, depth + 1) }?).at(offset),
                );
            }
        }
        Ok(fields)
    }

    pub unsafe fn shape(
        &mut self,
        name: &str,
        field: &race_field,
        depth: usize,
    ) -> CallResult<Shape> {
        let &race_field { kind, width_bytes, member_count, numerator, denominator, .. } = field;
        let fields = field.fields.cast();
        self.shapes = self.shapes.saturating_add(if field.variants.is_null() {
            1
        } else {
            member_count.max(1)
        });
        if self.shapes > MAX_SHAPES {
            return Err(Failure::TooLarge("the number of fields and variants", MAX_SHAPES));
        }
        let unit = match (numerator, denominator) {
            (0, 0) => TickUnit::NANOSECONDS,
            _ => TickUnit { numerator, denominator, ..TickUnit::NANOSECONDS },
        };
        let integer = Shape::integer(kind != RACE_UNSIGNED, width_bytes);
        // SAFETY: the caller's promise.
        let shape = unsafe {
            match (kind, width_bytes, integer) {
                (RACE_BOOL, 1, _) => Shape::Bool,
                (RACE_CHAR, 1, _) => Shape::Char,
                (RACE_FLOAT, 4, _) => Shape::F32,
                (RACE_FLOAT, 8, _) => Shape::F64,
                (RACE_TIME, 8, _) => Shape::Time(unit),
                (RACE_DURATION, 8, _) => Shape::Duration(unit),
                (RACE_SIGNED | RACE_UNSIGNED, _, Some(plain)) if field.variants.is_null() => plain,
                (RACE_SIGNED | RACE_UNSIGNED, _, Some(number)) => {
                    Shape::Enum(Enumeration::new(number, variants(field)?).into())
                }
                (RACE_KIND_DECIMAL, _, Some(units)) => Shape::Decimal {
                    units: units.into(),
                    scale: field.scale.try_into().unwrap_or(u8::MAX),
                },
                (RACE_KIND_STRUCT, ..) => {
                    Shape::Struct(self.layout(width_bytes, fields, member_count, depth)?.into())
                }
                (RACE_KIND_RECORD, ..) => {
                    let fields = self.fields(fields, member_count, depth)?;
                    Shape::Record(RecordShape { name: String::new(), fields }.into())
                }
                (RACE_KIND_TEXT, ..) => Shape::Text,
                (RACE_KIND_BYTES, ..) => Shape::Bytes,
                (RACE_KIND_ARRAY, ..) => self.element(name, fields, depth)?,
                (RACE_KIND_LIST, ..) => Shape::List(self.element(name, fields, depth)?.into()),
                (RACE_KIND_OPTIONAL, ..) => {
                    Shape::Optional(self.element(name, fields, depth)?.into())
                }
                _ => {
                    let problem = format!(
                        "field {name:?}: kind {kind} does not come in a width of {width_bytes} bytes"
                    );
                    return Err(Failure::Described(RACE_INVALID_ARGUMENT, problem));
                }
            }
        };
        let count = within_a_payload("field.count", field.count)?;
        Ok(shape.times((count > 0 || kind == RACE_KIND_ARRAY).then_some(count)))
    }

    unsafe fn element(
        &mut self,
        name: &str,
        only: *const race_field,
        depth: usize,
    ) -> CallResult<Shape> {
        // SAFETY: the caller's promise.
        unsafe {
            let element = each_field(only, 1, depth)?.next().expect("one was asked for")?;
            self.shape(name, &element, depth + 1)
        }
    }
}

/// # Safety
/// `field` keeps to the conventions of race.h.
unsafe fn variants(field: &race_field) -> CallResult<Vec<Variant>> {
    let convert = |&race_variant { name, number }: &race_variant| {
        // SAFETY: the caller's promise.
        Ok(Variant { name: unsafe { text("variant.name", name) }?.into(), number })
    };
    // SAFETY: as above.
    unsafe { args::array("field.variants", field.variants, field.member_count) }?
        .iter()
        .map(convert)
        .collect()
}
