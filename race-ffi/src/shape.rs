//! The shape of one of the program's types, and reading entries into it by name.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use racelog::schema::{ByteOrder, Converted, Encoding, Shape, ShapeId};

use crate::args::required;
use crate::declare::declare;
use crate::field::{FieldReader, race_field};
use crate::growable;
use crate::guard::{CallResult, Failure, free, guard, guard_hot};
use crate::item::{declared_payload, race_entry};
use crate::logger::race_logger;
use crate::status::race_status;

/// A type of your program's, as entries are read into it. Any number of threads may share it.
pub struct race_shape {
    pub(crate) shape: Shape,
    id: ShapeId,
    has_overlap: bool,
}

impl race_shape {
    fn hand_out(shape: Shape, out: Option<&mut MaybeUninit<Box<Self>>>) -> CallResult {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        shape.check()?;
        let (id, has_overlap) = (ShapeId::Number(NEXT.fetch_add(1, Relaxed)), has_overlap(&shape));
        required("out", out)?.write(Box::new(Self { shape, id, has_overlap }));
        Ok(())
    }

    /// # Safety
    /// As for [`declared_payload`].
    unsafe fn convert(&self, entry: *const race_entry, out: &mut Converted) -> CallResult {
        // SAFETY: the caller's promise.
        let (declaration, payload) = unsafe { declared_payload(entry) }?;
        let converted = declaration.convert(payload, self.id, || self.shape.clone(), out);
        Ok(converted.map_err(|mismatch| mismatch.into_error(declaration))?)
    }
}

/// Whether two fields of a struct share a byte, at any depth.
fn has_overlap(shape: &Shape) -> bool {
    let fields = shape.fields().unwrap_or_default();
    let overlaps_here = match shape {
        Shape::Array(element, _) => has_overlap(element),
        Shape::Struct(_) => {
            let mut sorted = Vec::from_iter(fields);
            sorted.sort_by_key(|field| field.offset);
            !sorted.is_sorted_by(|a, b| u64::from(a.offset) + a.size_bytes() <= b.offset.into())
        }
        _ => false,
    };
    overlaps_here || fields.iter().any(|field| has_overlap(&field.shape))
}

/// Makes the shape of a struct of `size_bytes`. `RACE_SHAPE_OF` is the short way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_shape_of_struct(
    size_bytes: usize,
    fields: *const race_field,
    count: usize,
    out: Option<&mut MaybeUninit<Box<race_shape>>>,
) -> race_status {
    guard(|| {
        // SAFETY: the conventions of race.h.
        let layout =
            unsafe { FieldReader::new(ByteOrder::NATIVE).layout(size_bytes, fields, count, 0) }?;
        race_shape::hand_out(Shape::Struct(layout.into()), out)
    })
}

/// Makes the shape that one field has, of whatever kind. Its name and offset do not count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_shape_of_field(
    field: *const race_field,
    out: Option<&mut MaybeUninit<Box<race_shape>>>,
) -> race_status {
    guard(|| {
        let mut reader = FieldReader::new(ByteOrder::NATIVE);
        // SAFETY: the conventions of race.h.
        race_shape::hand_out(unsafe { reader.shape("", &growable::read("field", field)?, 0) }?, out)
    })
}

/// Frees a shape.
#[unsafe(no_mangle)]
pub extern "C" fn race_shape_free(shape: Option<Box<race_shape>>) {
    free(shape);
}

/// Declares a type whose payloads are a struct or a record of this shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_declare_shape(
    logger: Option<&race_logger>,
    r#type: u32,
    name: *const c_char,
    shape: Option<&race_shape>,
) -> race_status {
    guard(|| {
        let encoding = Encoding::of(required("shape", shape)?.shape.clone());
        // SAFETY: race.h asks for a C string.
        unsafe {
            declare(
                logger,
                r#type,
                name,
                encoding.ok_or(Failure::Invalid("shape", "has no fields"))?,
            )
        }
    })
}

/// Reads an entry by name into the struct `object`, whichever layout it was written with. Fields
/// that the entry lacks keep what they hold, so set your defaults first. A difference that cannot
/// be bridged gives `RACE_INVALID_ARGUMENT`, and `race_last_error` names the field.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_entry_read(
    entry: *const race_entry,
    shape: Option<&race_shape>,
    object: *mut c_void,
    size_bytes: usize,
) -> race_status {
    guard_hot(|| {
        let (wanted, mut converted) = (required("shape", shape)?, Converted::new());
        let object = required("object", std::ptr::NonNull::new(object))?.cast();
        if !matches!(&wanted.shape, Shape::Struct(it) if it.size_bytes as usize == size_bytes) {
            return Err(Failure::Invalid("shape", "is not that of a struct of `size_bytes`"));
        } else if wanted.has_overlap {
            return Err(Failure::Invalid("shape", "has fields that overlap: leave in one of them"));
        }
        // SAFETY: the conventions of race.h.
        let object = unsafe {
            wanted.convert(entry, &mut converted)?;
            std::slice::from_raw_parts_mut(object.as_ptr(), size_bytes)
        };
        place(&wanted.shape, &mut &converted[..], object);
        Ok(())
    })
}

/// Moves a converted value to the start of `object`, field by field. Returns its size there.
fn place(shape: &Shape, converted: &mut &[u8], object: &mut [MaybeUninit<u8>]) -> usize {
    let size_bytes = shape.fixed_bytes().expect("a struct has only fields of a fixed size");
    let mut packed_bytes = 0;
    match (shape, shape.fields()) {
        (_, Some(fields)) => {
            for field in fields {
                let start = packed_bytes + field.offset as usize;
                if converted.split_off_first() == Some(&1) {
                    place(&field.shape, converted, &mut object[start..]);
                }
                if matches!(shape, Shape::Record(_)) {
                    packed_bytes += field.size_bytes() as usize;
                }
            }
        }
        (Shape::Array(element, count), _) => {
            (0..*count).for_each(|_| {
                packed_bytes += place(element, converted, &mut object[packed_bytes..])
            });
        }
        _ => {
            let bytes = converted.split_off(..size_bytes).expect("it was converted to this shape");
            object[..size_bytes].write_copy_of_slice(bytes);
        }
    }
    size_bytes
}

/// What `race::Entry::as` is made of: converts an entry by name to any struct or record. The result
/// is as a record stores it, with a byte before each field that is 0 if the entry lacks that field.
/// `len` gets its length, and `buffer` the result if that is at most `capacity`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_entry_convert(
    entry: *const race_entry,
    shape: Option<&race_shape>,
    buffer: *mut c_void,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> race_status {
    guard_hot(|| {
        let (buffer, len) =
            (required("buffer", std::ptr::NonNull::new(buffer))?, required("len", len)?);
        let mut converted = Converted::new();
        // SAFETY: the conventions of race.h.
        unsafe { required("shape", shape)?.convert(entry, &mut converted) }?;
        if *len.write(converted.len()) <= capacity {
            // SAFETY: the caller's buffer has `capacity` bytes.
            unsafe {
                buffer
                    .as_ptr()
                    .cast::<u8>()
                    .copy_from_nonoverlapping(converted.as_ptr(), converted.len())
            };
        }
        Ok(())
    })
}
