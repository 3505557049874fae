//! The kinds of argument, and the plan for a call in {fmt}'s syntax, which lists its own.

use std::ffi::CString;

use racelog::schema::{Argument, CallSite, CountKind, Shape, TickUnit, names_in_fmt_format};

use super::plan::{SitePlan, WordStep};
use super::{RACE_MAX_ARGUMENTS, names};
use crate::args::required;
use crate::guard::{CallResult, Failure};
use crate::shape::race_shape;

/// What an argument of a statement is. It is passed as one word, unless its kind says otherwise.
pub type race_argument_kind = u32;

/// Argument: 0 or 1.
pub const RACE_ARGUMENT_BOOL: race_argument_kind = 1;
/// Argument: a character.
pub const RACE_ARGUMENT_CHAR: race_argument_kind = 2;
/// Argument: an `int8_t`.
pub const RACE_ARGUMENT_I8: race_argument_kind = 3;
/// Argument: an `int16_t`.
pub const RACE_ARGUMENT_I16: race_argument_kind = 4;
/// Argument: an `int32_t`.
pub const RACE_ARGUMENT_I32: race_argument_kind = 5;
/// Argument: an `int64_t`.
pub const RACE_ARGUMENT_I64: race_argument_kind = 6;
/// Argument: a signed integer in two words, the low one first.
pub const RACE_ARGUMENT_I128: race_argument_kind = 7;
/// Argument: a `uint8_t`.
pub const RACE_ARGUMENT_U8: race_argument_kind = 8;
/// Argument: a `uint16_t`.
pub const RACE_ARGUMENT_U16: race_argument_kind = 9;
/// Argument: a `uint32_t`.
pub const RACE_ARGUMENT_U32: race_argument_kind = 10;
/// Argument: a `uint64_t`.
pub const RACE_ARGUMENT_U64: race_argument_kind = 11;
/// Argument: an unsigned integer in two words, the low one first.
pub const RACE_ARGUMENT_U128: race_argument_kind = 12;
/// Argument: the bits of a `float`.
pub const RACE_ARGUMENT_F32: race_argument_kind = 13;
/// Argument: the bits of a `double`.
pub const RACE_ARGUMENT_F64: race_argument_kind = 14;
/// Argument: text, in two words: its address and its length. NULL with a length reads as "(null)".
pub const RACE_ARGUMENT_STRING: race_argument_kind = 15;
/// Argument: bytes, passed as a string is.
pub const RACE_ARGUMENT_BYTES: race_argument_kind = 16;
/// Argument: a string that readers print as it is, whatever the format says.
pub const RACE_ARGUMENT_FORMATTED: race_argument_kind = 17;
/// Argument: a pointer, which is not followed.
pub const RACE_ARGUMENT_ADDRESS: race_argument_kind = 18;
/// Argument: an `int64_t` count of ticks.
pub const RACE_ARGUMENT_DURATION: race_argument_kind = 19;
/// Argument: the bits of a `double` count of ticks.
pub const RACE_ARGUMENT_F64_DURATION: race_argument_kind = 20;
/// Argument: an `int64_t` count of ticks since 1970.
pub const RACE_ARGUMENT_TIME: race_argument_kind = 21;
/// Argument: a value of any `race_shape`, as a record stores it. It is passed as a string is.
pub const RACE_ARGUMENT_SHAPED: race_argument_kind = 22;

/// One argument of a call site.
#[repr(C)]
pub struct race_argument {
    /// What it is.
    pub kind: race_argument_kind,
    /// For durations and times: a tick lasts `numerator` / `denominator` seconds.
    pub numerator: u64,
    /// See `numerator`.
    pub denominator: u64,
    /// For `RACE_ARGUMENT_SHAPED`.
    pub shape: Option<&'static race_shape>,
}

/// The kinds that are no more than a shape.
const PLAIN: [(race_argument_kind, Shape); 18] = [
    (RACE_ARGUMENT_BOOL, Shape::Bool),
    (RACE_ARGUMENT_CHAR, Shape::Char),
    (RACE_ARGUMENT_I8, Shape::I8),
    (RACE_ARGUMENT_I16, Shape::I16),
    (RACE_ARGUMENT_I32, Shape::I32),
    (RACE_ARGUMENT_I64, Shape::I64),
    (RACE_ARGUMENT_I128, Shape::I128),
    (RACE_ARGUMENT_U8, Shape::U8),
    (RACE_ARGUMENT_U16, Shape::U16),
    (RACE_ARGUMENT_U32, Shape::U32),
    (RACE_ARGUMENT_U64, Shape::U64),
    (RACE_ARGUMENT_U128, Shape::U128),
    (RACE_ARGUMENT_F32, Shape::F32),
    (RACE_ARGUMENT_F64, Shape::F64),
    (RACE_ARGUMENT_STRING, Shape::Text),
    (RACE_ARGUMENT_BYTES, Shape::Bytes),
    (RACE_ARGUMENT_FORMATTED, Shape::Formatted),
    (RACE_ARGUMENT_ADDRESS, Shape::Address),
];

/// The kind that a reader is told.
pub(crate) fn kind_of(shape: &Shape) -> race_argument_kind {
    match shape {
        Shape::CodePoint => RACE_ARGUMENT_CHAR,
        Shape::Duration(_) => RACE_ARGUMENT_DURATION,
        Shape::Time(_) => RACE_ARGUMENT_TIME,
        _ => PLAIN.iter().find(|(_, plain)| plain == shape).map_or(0, |&(kind, _)| kind),
    }
}

fn shape_of(
    &race_argument { kind, numerator, denominator, shape }: &race_argument,
) -> CallResult<Shape> {
    let unit = |count| TickUnit { count, numerator, denominator };
    match kind {
        RACE_ARGUMENT_DURATION => Ok(Shape::Duration(unit(CountKind::I64))),
        RACE_ARGUMENT_F64_DURATION => Ok(Shape::Duration(unit(CountKind::F64))),
        RACE_ARGUMENT_SHAPED => Ok(required("argument.shape", shape)?.shape.clone()),
        RACE_ARGUMENT_TIME => Ok(Shape::Time(unit(CountKind::I64))),
        _ => (PLAIN.into_iter().find_map(|(plain, shape)| (plain == kind).then_some(shape)))
            .ok_or(Failure::Invalid("arguments", "has an unknown kind")),
    }
}

pub(super) fn plan(
    mut site: CallSite,
    arguments: &[race_argument],
    source: &[u8],
) -> CallResult<&'static SitePlan> {
    if arguments.len() > RACE_MAX_ARGUMENTS {
        return Err(Failure::TooLarge("arguments", RACE_MAX_ARGUMENTS));
    }
    let mut steps = Vec::new();
    for (argument, name) in arguments.iter().zip(names::in_source(source, arguments.len())) {
        let shape = shape_of(argument)?;
        match shape.fixed_bytes() {
            _ if argument.kind == RACE_ARGUMENT_SHAPED => steps.push(WordStep::Stored),
            Some(16) => steps.extend([WordStep::Low(8); 2]),
            Some(bytes) => steps.push(WordStep::Low(bytes as u8)),
            None => steps.push(WordStep::Slice),
        }
        site.arguments.push(Argument { name, shape });
    }
    let names = names_in_fmt_format(&site.format, &site.arguments);
    for (argument, name) in site.arguments.iter_mut().zip(names).filter(|it| !it.1.is_empty()) {
        argument.name = name;
    }
    SitePlan::intern(site, steps, CString::default())
}
