//! Takes values off the front of a payload, by their shapes. Nothing is copied.

use crate::wire::Input;
use crate::{Array, ByteOrder, Count, CountKind, EnumValue, Field, Fields, NULL_LENGTH};
use crate::{Shape, TickUnit, Ticks, Value};

impl Shape {
    /// Takes the bytes of the next value. `None` if they hold none of this shape.
    pub fn split<'a>(&self, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
        let mut input = Input(bytes);
        self.read_nested(ByteOrder::Little, &mut input)?;
        bytes.split_off(..bytes.len() - input.0.len())
    }

    /// The value that these bytes hold, if they hold one of this shape and no more.
    pub fn value<'a>(&'a self, bytes: &'a [u8]) -> Option<Value<'a>> {
        let mut input = Input(bytes);
        self.read_nested(ByteOrder::Little, &mut input).filter(|_| input.0.is_empty())
    }

    /// Gives `take` the next value. `None` if the bytes hold none of this shape.
    ///
    /// A value that was returned would be put together in memory and then copied, which stalls.
    #[inline(always)]
    pub(crate) fn read<'a, T>(
        &'a self,
        input: &mut Input<'a>,
        take: impl FnOnce(Value<'a>) -> T,
    ) -> Option<T> {
        self.read_in(ByteOrder::Little, input, take)
    }

    #[inline(always)]
    fn read_in<'a, T>(
        &'a self,
        order: ByteOrder,
        input: &mut Input<'a>,
        take: impl FnOnce(Value<'a>) -> T,
    ) -> Option<T> {
        Some(match self {
            Self::Bool => take(Value::Bool(input.u8()? != 0)),
            Self::I8 => take(Value::Signed(i8::from_le_bytes(input.array()?).into())),
            Self::I16 => take(Value::Signed(i16::from_le_bytes(number(order, input)?).into())),
            Self::I32 => take(Value::Signed(i32::from_le_bytes(number(order, input)?).into())),
            Self::I64 => take(Value::Signed(i64::from_le_bytes(number(order, input)?))),
            Self::U8 => take(Value::Unsigned(input.u8()?.into())),
            Self::U16 => take(Value::Unsigned(u16::from_le_bytes(number(order, input)?).into())),
            Self::U32 => take(Value::Unsigned(u32::from_le_bytes(number(order, input)?).into())),
            Self::U64 => take(Value::Unsigned(u64::from_le_bytes(number(order, input)?))),
            Self::F32 => take(Value::F32(f32::from_le_bytes(number(order, input)?))),
            Self::F64 => take(Value::F64(f64::from_le_bytes(number(order, input)?))),
            Self::I128 => take(Value::I128(i128::from_le_bytes(number(order, input)?))),
            Self::U128 => take(Value::U128(u128::from_le_bytes(number(order, input)?))),
            Self::Char => take(Value::Text(input.bytes(1_u8)?)),
            Self::CodePoint => {
                take(Value::Char(char::from_u32(u32::from_le_bytes(number(order, input)?))?))
            }
            Self::Text | Self::Formatted => take(counted(input)?.map_or(Value::Null, Value::Text)),
            Self::Bytes => take(counted(input)?.map_or(Value::Null, Value::Bytes)),
            Self::Address => take(Value::Address(u64::from_le_bytes(number(order, input)?))),
            Self::Duration(unit) => take(Value::Duration(ticks(order, input, unit)?)),
            Self::Time(unit) => take(Value::Time(ticks(order, input, unit)?)),
            _ => take(self.read_compound(order, input)?),
        })
    }

    #[inline(never)]
    fn read_compound<'a>(&'a self, order: ByteOrder, input: &mut Input<'a>) -> Option<Value<'a>> {
        Some(match self {
            Self::Enum(enumeration) => {
                let number = enumeration.number().read_nested(order, input)?.integer()?;
                let name = enumeration.variants_of(number as i64).first().map(|it| &*it.name);
                Value::Enum(EnumValue { number, name })
            }
            Self::Decimal { units, scale } => {
                Value::Decimal { units: units.read_nested(order, input)?.integer()?, scale: *scale }
            }
            Self::Optional(inner) => match (input.u8()?, &**inner) {
                (0, _) => Value::Null,
                (1, Self::Optional(_)) => Value::Array(elements(inner, 1, order, input)?),
                (1, _) => inner.read_nested(order, input)?,
                _ => return None,
            },
            Self::List(element) => Value::Array(elements(element, input.u32()?, order, input)?),
            Self::Array(element, count) if **element == Self::Char => {
                Value::Text(input.bytes(*count as usize)?.split(|&byte| byte == 0).next()?)
            }
            Self::Array(element, count) => Value::Array(elements(element, *count, order, input)?),
            Self::Record(record) => Value::Record(packed(&record.fields, order, input)?),
            Self::Struct(layout) => {
                Value::Record(Fields::of_struct(layout, input.bytes(layout.size_bytes as usize)?)?)
            }
            _ => unreachable!("`read_in` has read the other shapes"),
        })
    }

    /// The one copy of [`read_in`](Self::read_in) that all but the arguments of statements share.
    #[inline(never)]
    pub(crate) fn read_nested<'a>(
        &'a self,
        order: ByteOrder,
        input: &mut Input<'a>,
    ) -> Option<Value<'a>> {
        self.read_in(order, input, |value| value)
    }
}

/// The next number's bytes, least significant first.
#[inline(always)]
fn number<const N: usize>(order: ByteOrder, input: &mut Input<'_>) -> Option<[u8; N]> {
    let mut bytes = input.array()?;
    if order == ByteOrder::Big {
        bytes.reverse();
    }
    Some(bytes)
}

/// The inner `None` is a null string.
#[inline(always)]
fn counted<'a>(input: &mut Input<'a>) -> Option<Option<&'a [u8]>> {
    match input.u32()? {
        NULL_LENGTH => Some(None),
        length => input.bytes(length as usize).map(Some),
    }
}

fn ticks<'a>(order: ByteOrder, input: &mut Input<'_>, unit: &'a TickUnit) -> Option<Ticks<'a>> {
    let count = match unit.count {
        CountKind::I64 => Count::Integer(i64::from_le_bytes(number(order, input)?).into()),
        CountKind::I128 => Count::Integer(i128::from_le_bytes(number(order, input)?)),
        CountKind::F64 => Count::Float(f64::from_le_bytes(number(order, input)?)),
    };
    Some(Ticks { count, unit })
}

/// Every value has a byte or more, so a false count ends with the input.
fn elements<'a>(
    element: &'a Shape,
    count: u32,
    order: ByteOrder,
    input: &mut Input<'a>,
) -> Option<Array<'a>> {
    let start = input.0;
    // Those that need no look at their bytes, and whose size takes no walk to find.
    let is_plain = !matches!(element, Shape::CodePoint | Shape::Record(_) | Shape::Array(..));
    match is_plain.then(|| element.fixed_bytes()).flatten() {
        Some(each) => _ = input.bytes(each.checked_mul(count as usize)?)?,
        None => (0..count).try_for_each(|_| element.read_nested(order, input).map(drop))?,
    }
    Some(Array { element, count, order, bytes: &start[..start.len() - input.0.len()] })
}

pub(crate) fn packed<'a>(
    fields: &'a [Field],
    order: ByteOrder,
    input: &mut Input<'a>,
) -> Option<Fields<'a>> {
    let start = input.0;
    fields.iter().try_for_each(|field| field.shape.read_nested(order, input).map(drop))?;
    Some(Fields { fields, order, is_packed: true, bytes: &start[..start.len() - input.0.len()] })
}
