//! Keys that are numbers.

use std::mem::MaybeUninit;

use racelog::schema::{KeyShape, NumberKey};
use racelog::{AppendError, Type};

use crate::args::required;
use crate::field::{RACE_SIGNED, RACE_UNSIGNED, race_field_kind};
use crate::guard::{CallResult, Failure, guard, guard_hot};
use crate::log::race_log;
use crate::logger::race_logger;
use crate::status::race_status;

/// A number as a key.
#[repr(C)]
pub struct race_key {
    /// Its bytes.
    pub data: [u8; 8],
    /// How many of them count.
    pub len: usize,
}

#[inline(always)]
fn key_shape(kind: race_field_kind, width_bytes: usize) -> CallResult<KeyShape> {
    let shape = KeyShape::new(kind == RACE_SIGNED, width_bytes);
    let shape = shape.filter(|_| matches!(kind, RACE_SIGNED | RACE_UNSIGNED));
    shape.ok_or(Failure::Invalid("kind", "and `width_bytes` are not an integer of up to 8 bytes"))
}

/// The integer of this `kind` that `key` holds.
#[inline(always)]
pub(crate) fn number_key(kind: race_field_kind, key: &[u8]) -> CallResult<NumberKey> {
    let number = key_shape(kind, key.len()).ok().and_then(|shape| shape.number_key(key));
    number.ok_or(Failure::Invalid("key_kind", "and `key_len` are not an integer of up to 8 bytes"))
}

/// Adds to the declaration of `type` that its keys are integers: `kind` is `RACE_SIGNED` or
/// `RACE_UNSIGNED`. Readers then show them as numbers, and a key of another length is refused. It
/// fails if a live key does not fit. The shape lasts while the type keeps its name, or until a
/// `kind` of 0 makes the keys bytes again.
#[unsafe(no_mangle)]
pub extern "C" fn race_declare_key(
    logger: Option<&race_logger>,
    r#type: u32,
    kind: race_field_kind,
    width_bytes: usize,
) -> race_status {
    guard(|| {
        let shape = (kind != 0).then(|| key_shape(kind, width_bytes)).transpose()?;
        Ok(required("logger", logger)?.0.declare_key_as(Type(r#type), shape)?)
    })
}

#[inline(always)]
fn convert(
    given: KeyShape,
    number: u64,
    declared: Option<KeyShape>,
    out: Option<&mut MaybeUninit<race_key>>,
) -> CallResult {
    let value = if given.is_signed() { number.cast_signed().into() } else { number.into() };
    let len = declared.unwrap_or(given).encode(value).ok_or(AppendError::KeyMisfit)?.len();
    required("out", out)?.write(race_key { data: number.to_le_bytes(), len });
    Ok(())
}

/// Converts an integer of any `kind` and `width_bytes`, cast to `number`, to the key that `type`
/// declares. It fails if the value does not fit. If the type declares none, the integer stays as it is.
#[unsafe(no_mangle)]
pub extern "C" fn race_number_key(
    logger: Option<&race_logger>,
    r#type: u32,
    kind: race_field_kind,
    width_bytes: usize,
    number: u64,
    out: Option<&mut MaybeUninit<race_key>>,
) -> race_status {
    guard_hot(|| {
        let declared = required("logger", logger)?.0.key_shape(Type(r#type));
        convert(key_shape(kind, width_bytes)?, number, declared, out)
    })
}

/// Like `race_number_key`, for a query. It goes by the declaration at the end of the log.
#[unsafe(no_mangle)]
pub extern "C" fn race_log_number_key(
    log: Option<&race_log>,
    r#type: u32,
    kind: race_field_kind,
    width_bytes: usize,
    number: u64,
    out: Option<&mut MaybeUninit<race_key>>,
) -> race_status {
    guard(|| {
        let declared = required("log", log)?.0.declaration(Type(r#type))?.and_then(|it| it.key());
        convert(key_shape(kind, width_bytes)?, number, declared, out)
    })
}
