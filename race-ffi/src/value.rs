//! Values as a reader sees them, without a type of its own to read them into.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr;

use racelog::schema::{Decoded, EnumValue, Shape, Value};

use crate::args::{required, text};
use crate::growable::{self, Growable, OutStruct};
use crate::guard::{CallResult, Failure, guard_hot};
use crate::item::{declared_payload, race_entry};
use crate::statement::argument::{RACE_ARGUMENT_I128, kind_of, race_argument_kind};
use crate::status::{RACE_END, race_status};

/// Value: an optional that is empty.
pub const RACE_VALUE_NULL: race_argument_kind = 32;
/// Value: a value of an enum. `signed_value` is its number, and `data` its name or NULL.
pub const RACE_VALUE_ENUM: race_argument_kind = 33;
/// Value: a decimal, in `signed_value` and `scale`. One that is too large for that is a
/// `RACE_ARGUMENT_I128` with a `scale`.
pub const RACE_VALUE_DECIMAL: race_argument_kind = 34;
/// Value: a list or an array. `race_value_next` gives its `len` elements.
pub const RACE_VALUE_LIST: race_argument_kind = 35;
/// Value: a record or a struct. `race_value_next` gives its `len` fields.
pub const RACE_VALUE_RECORD: race_argument_kind = 36;

/// A field, an element, or an argument of a statement. It is valid for as long as its entry is.
#[repr(C)]
pub struct race_value {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Its name, without a NUL at the end. An argument that has none is `arg0`, `arg1` and so on.
    pub name: *const c_char,
    /// The length of `name`.
    pub name_len: usize,
    /// What it is. All text is a `RACE_ARGUMENT_STRING`, and every duration a `RACE_ARGUMENT_DURATION`.
    pub kind: race_argument_kind,
    /// For a decimal: how many of its digits come after the point.
    pub scale: u32,
    /// A signed integer; the nanoseconds of a duration or a time; or the high half of 128 bits.
    pub signed_value: i64,
    /// An unsigned integer, a bool, a character or an address; or the low half of 128 bits.
    pub unsigned_value: u64,
    /// A `float` or a `double`.
    pub float_value: f64,
    /// A string or bytes, without a NUL at the end; NULL for a C string that was NULL.
    pub data: *const c_char,
    /// The length of `data`, or how many fields or elements there are.
    pub len: usize,
    /// Private to RACE.
    pub opaque: [MaybeUninit<u64>; 10],
}

// SAFETY: numbers and pointers that start with the size.
unsafe impl Growable for race_value {}

const _: () = assert!(size_of::<Value>() <= size_of::<[u64; 10]>());

impl race_value {
    pub(crate) fn new(name: &str, mut shape: &Shape, value: Value<'_>) -> Self {
        while let (Shape::Optional(inner), false) = (shape, matches!(value, Value::Null)) {
            shape = inner;
        }
        Self::of_kind(
            name,
            if *shape == Shape::Char { kind_of(shape) } else { kind(shape, value) },
            value,
        )
    }

    fn of_kind(name: &str, kind: race_argument_kind, value: Value<'_>) -> Self {
        let mut new = Self {
            size: size_of::<Self>(),
            name: name.as_ptr().cast(),
            name_len: name.len(),
            kind,
            scale: 0,
            signed_value: 0,
            unsigned_value: 0,
            float_value: 0.0,
            data: ptr::null(),
            len: 0,
            opaque: [MaybeUninit::uninit(); 10],
        };
        let halves = |bits: u128| ((bits >> 64) as i64, bits as u64);
        match value {
            Value::Signed(number) => new.signed_value = number,
            Value::Unsigned(number) | Value::Address(number) => new.unsigned_value = number,
            Value::Bool(truth) => new.unsigned_value = truth.into(),
            Value::Char(character) => new.unsigned_value = character.into(),
            Value::Text(&[byte]) if kind == kind_of(&Shape::Char) => {
                new.unsigned_value = byte.into()
            }
            Value::I128(number) => (new.signed_value, new.unsigned_value) = halves(number as u128),
            Value::U128(number) => (new.signed_value, new.unsigned_value) = halves(number),
            Value::F32(number) => new.float_value = number.into(),
            Value::F64(number) => new.float_value = number,
            Value::Text(bytes) | Value::Bytes(bytes) => {
                (new.data, new.len) = (bytes.as_ptr().cast(), bytes.len());
            }
            Value::Duration(ticks) | Value::Time(ticks) => {
                let nanoseconds = ticks.nanoseconds().clamp(i64::MIN.into(), i64::MAX.into());
                new.signed_value = nanoseconds as i64;
            }
            Value::Enum(EnumValue { number, name }) => {
                new.signed_value = number as i64;
                (new.data, new.len) =
                    name.map_or((ptr::null(), 0), |it| (it.as_ptr().cast(), it.len()));
            }
            Value::Decimal { units, scale } => {
                new.scale = scale.into();
                (new.signed_value, new.unsigned_value) =
                    units.try_into().map_or(halves(units as u128), |units| (units, 0));
            }
            Value::Array(array) => new.len = array.iter().len(),
            Value::Record(fields) => new.len = fields.iter().len(),
            Value::Null => {}
        }
        new.keep(value);
        new
    }

    fn keep(&mut self, members: Value<'_>) {
        // SAFETY: its size is asserted above.
        unsafe { self.opaque.as_mut_ptr().cast::<Value>().write_unaligned(members) };
    }

    /// Those that have not been taken.
    ///
    /// # Safety
    /// RACE has filled this, and its entry is still valid.
    unsafe fn members<'a>(&self) -> CallResult<Value<'a>> {
        if !matches!(self.kind, RACE_VALUE_LIST | RACE_VALUE_RECORD) {
            return Err(Failure::Invalid("parent", "is neither a list nor a record"));
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { self.opaque.as_ptr().cast::<Value>().read_unaligned() })
    }
}

fn kind(shape: &Shape, value: Value<'_>) -> race_argument_kind {
    match value {
        Value::Null if !matches!(shape, Shape::Text | Shape::Bytes) => RACE_VALUE_NULL,
        Value::Text(_) if matches!(shape, Shape::Array(..)) => kind_of(&Shape::Text),
        Value::Enum(_) => RACE_VALUE_ENUM,
        Value::Decimal { units, .. } if i64::try_from(units).is_ok() => RACE_VALUE_DECIMAL,
        Value::Decimal { .. } => RACE_ARGUMENT_I128,
        Value::Array(_) => RACE_VALUE_LIST,
        Value::Record(_) => RACE_VALUE_RECORD,
        _ => kind_of(shape),
    }
}

/// Gives the payload of an entry whose type is declared as a struct or a record.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_entry_value(
    entry: *const race_entry,
    out: *mut race_value,
) -> race_status {
    guard_hot(|| {
        // SAFETY: the conventions of race.h.
        let ((declaration, payload), out) =
            unsafe { (declared_payload(entry)?, OutStruct::new(out)?) };
        let Some(Decoded::Struct(fields)) = declaration.read(payload) else {
            return Err(Failure::Invalid(
                "entry",
                "is no struct or record that fits its declaration",
            ));
        };
        out.fill(race_value::of_kind(declaration.name(), RACE_VALUE_RECORD, Value::Record(fields)));
        Ok(())
    })
}

/// Gives the key of an entry as a number. It fails unless the type had declared such keys.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_entry_key(
    entry: *const race_entry,
    out: *mut race_value,
) -> race_status {
    guard_hot(|| {
        // SAFETY: the conventions of race.h.
        let (entry, out) = unsafe { (growable::read("entry", entry)?, OutStruct::new(out)?) };
        // SAFETY: as above.
        let (declaration, key) =
            unsafe { (entry.declaration(), crate::args::key(entry.key, entry.key_len)?) };
        let shape = declaration.and_then(|it| it.key()).map(|shape| shape.shape());
        let value =
            shape.as_ref().and_then(|shape| Some(race_value::new("key", shape, shape.value(key)?)));
        out.fill(
            value.ok_or(Failure::Invalid("entry", "has no key that is declared as a number"))?,
        );
        Ok(())
    })
}

/// Takes the next field of a record, or element of a list. `RACE_END` says that there are no more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_value_next(
    parent: *mut race_value,
    out: *mut race_value,
) -> race_status {
    guard_hot(|| {
        // SAFETY: the conventions of race.h.
        let (mut members, out) =
            unsafe { (growable::read("parent", parent)?.members()?, OutStruct::new(out)?) };
        let next = match &mut members {
            Value::Array(array) => {
                array.pop_first().map(|it| race_value::new("", array.element(), it))
            }
            Value::Record(fields) => {
                fields.pop_first().map(|(field, it)| race_value::new(&field.name, &field.shape, it))
            }
            _ => None,
        };
        // SAFETY: it has been read above.
        unsafe { (*parent).keep(members) };
        out.fill(next.ok_or(Failure::Plain(RACE_END))?);
        Ok(())
    })
}

/// Gives the field that has this name, among those that `race_value_next` has not taken.
/// `RACE_END` says that there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_value_find(
    parent: *const race_value,
    name: *const c_char,
    out: *mut race_value,
) -> race_status {
    guard_hot(|| {
        // SAFETY: the conventions of race.h.
        let (members, name, out) = unsafe {
            (
                growable::read("parent", parent)?.members()?,
                text("name", name)?,
                OutStruct::new(out)?,
            )
        };
        let fields = if let Value::Record(fields) = members { Some(fields) } else { None };
        let found =
            required("parent's fields", fields)?.iter().find(|(field, _)| field.name == name);
        let (field, value) = found.ok_or(Failure::Plain(RACE_END))?;
        out.fill(race_value::new(&field.name, &field.shape, value));
        Ok(())
    })
}
