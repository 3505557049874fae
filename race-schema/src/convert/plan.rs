//! Which changes of shape can be read across. These are Avro's rules, without those that lose digits.

use std::collections::{BTreeMap, HashMap};

use super::Mismatch;
use super::step::{Converter, FieldConverter, IntegerSize};
use crate::{CountKind, Enumeration, Field, Shape, TickUnit, Variant};

type Planned = Result<Converter, Mismatch>;

pub fn fields(stored: &[Field], wanted: &[Field]) -> Planned {
    let plan = |(field, place): (&Field, Option<usize>)| {
        let Some(place) = place else { return Ok(None) };
        let conversion = shape(&stored[place].shape, &field.shape);
        let conversion = conversion.map_err(|mismatch| mismatch.within(&field.name))?;
        Ok(Some(FieldConverter { name: field.name.clone(), place, conversion }))
    };
    let planned: Vec<_> =
        wanted.iter().zip(sources(stored, wanted)).map(plan).collect::<Result<_, _>>()?;
    if planned.iter().all(Option::is_none) {
        return Err(Mismatch::new("the two have no field in common"));
    }
    Ok(Converter::Fields(planned))
}

/// For each wanted field, the place of the stored one that it gets its value from.
fn sources(stored: &[Field], wanted: &[Field]) -> Vec<Option<usize>> {
    fn places(fields: &[Field]) -> HashMap<&str, usize> {
        fields.iter().zip(0..).map(|(it, place)| (&*it.name, place)).collect()
    }
    let (stored_places, mut namesakes) = (places(stored), places(wanted));
    let mut sources = Vec::from_iter(wanted.iter().map(|it| stored_places.get(&*it.name).copied()));
    let mut lacking = Vec::from_iter((0..wanted.len()).filter(|&index| sources[index].is_none()));
    while let Some(index) = lacking.pop() {
        let mut former_names = wanted[index].former_names.0.iter();
        sources[index] = former_names.find_map(|name| stored_places.get(&**name).copied());
        // A field that has taken over the name of a renamed one does not get its values.
        lacking.extend(sources[index].and_then(|place| namesakes.remove(&*stored[place].name)));
    }
    sources
}

fn shape(stored: &Shape, wanted: &Shape) -> Planned {
    use Shape::*;
    if let (Some(stored), Some(wanted)) = (stored.fields(), wanted.fields()) {
        return fields(stored, wanted);
    }
    let planned = match (stored, wanted) {
        (Optional(stored), Optional(wanted)) => {
            Some(Converter::Optional(present(stored, wanted)?.into()))
        }
        (Optional(stored), _) => Some(present(stored, wanted)?),
        (_, Optional(wanted)) => Some(Converter::Optional(shape(stored, wanted)?.into())),
        (Enum(stored), Enum(wanted)) => variants(stored, wanted),
        (Decimal { units, scale }, Decimal { units: wider, scale: finer }) => {
            let factor =
                finer.checked_sub(*scale).and_then(|more| 10_i128.checked_pow(more.into()));
            factor.filter(|_| widens(units, wider)).and_then(|factor| scaled(factor, wider))
        }
        (Duration(stored), Duration(wanted)) | (Time(stored), Time(wanted)) => {
            ticks(stored, wanted)
        }
        (_, Text) if is_text(stored) || *stored == Bytes => Some(Converter::Counted),
        (Text | Bytes, Bytes) => Some(Converter::Counted),
        (_, Array(_, room)) if is_text(wanted) && is_text(stored) => match stored {
            Array(_, count) if count > room => None,
            _ => Some(Converter::Chars(*room)),
        },
        (_, F32 | F64) | (Bool | Char | CodePoint | Address | U128, _) if stored == wanted => {
            Some(Converter::Same)
        }
        (I8 | I16 | U8 | U16, F32) => Some(Converter::ToF32),
        (I8 | I16 | I32 | U8 | U16 | U32 | F32, F64) => Some(Converter::ToF64),
        _ if widens(stored, wanted) => scaled(1, wanted),
        _ => elements(stored, wanted)?,
    };
    planned.ok_or_else(|| Mismatch::new(format_args!("it is stored as {stored}, not as {wanted}")))
}

/// From what an optional holds, if it holds anything.
fn present(stored: &Shape, wanted: &Shape) -> Planned {
    let conversion = shape(stored, wanted)?;
    let is_wrapped = matches!(stored, Shape::Optional(_));
    Ok(if is_wrapped { Converter::OnlyElement(conversion.into()) } else { conversion })
}

fn is_text(shape: &Shape) -> bool {
    matches!(shape, Shape::Text) || matches!(shape, Shape::Array(it, _) if **it == Shape::Char)
}

/// Whether both are integers, and the second has every value of the first.
fn widens(stored: &Shape, wanted: &Shape) -> bool {
    let ranges = stored.range().zip(IntegerSize::of(wanted));
    ranges
        .is_some_and(|(from, to)| to.range.contains(from.start()) && to.range.contains(from.end()))
}

fn scaled(factor: i128, wanted: &Shape) -> Option<Converter> {
    Some(Converter::Integer { factor, size: IntegerSize::of(wanted)? })
}

/// The wanted tick must go a whole number of times into the stored one.
fn ticks(stored: &TickUnit, wanted: &TickUnit) -> Option<Converter> {
    let above = u128::from(stored.numerator) * u128::from(wanted.denominator);
    let below = u128::from(stored.denominator) * u128::from(wanted.numerator);
    match [stored, wanted].map(|unit| unit.count == CountKind::F64) {
        [true, true] => (above == below).then_some(Converter::Same),
        [false, false] if above.checked_rem(below) == Some(0) => {
            scaled((above / below).try_into().ok()?, &wanted.count.shape())
        }
        _ => None,
    }
}

fn variants(stored: &Enumeration, wanted: &Enumeration) -> Option<Converter> {
    let by_name: HashMap<_, _> = wanted.variants().iter().map(|it| (&it.name, it.number)).collect();
    // Where a number has no name, it cannot become one that has.
    let mut numbers = BTreeMap::from_iter(wanted.variants().iter().map(|it| (it.number, None)));
    // Backwards, so that the first of a number's names has the last word.
    let named = stored.variants().iter().rev();
    numbers.extend(named.filter_map(|it| Some((it.number, Some(*by_name.get(&it.name)?)))));
    let is_kept = |it: &Variant| numbers.get(&it.number) == Some(&Some(it.number));
    Some(Converter::Enum {
        keeps_unnamed: widens(stored.number(), wanted.number())
            && stored.variants().iter().all(is_kept),
        numbers,
        size_bytes: wanted.number().fixed_bytes()?,
    })
}

fn elements(stored: &Shape, wanted: &Shape) -> Result<Option<Converter>, Mismatch> {
    fn parts(shape: &Shape) -> Option<(&Shape, Option<u32>)> {
        match shape {
            Shape::Bytes => Some((&Shape::U8, None)),
            Shape::List(element) => Some((element, None)),
            Shape::Array(element, count) if !is_text(shape) => Some((element, Some(*count))),
            _ => None,
        }
    }
    match parts(stored).zip(parts(wanted)) {
        Some(((_, Some(stored)), (_, Some(wanted)))) if stored != wanted => Ok(None),
        Some(((stored, _), (wanted, count))) => {
            Ok(Some(Converter::Elements { each: shape(stored, wanted)?.into(), count }))
        }
        None => Ok(None),
    }
}
