//! From a type's declaration to the columns that its payloads are cut into.

use race_pack::{PayloadPlan, Portion};

use crate::Declaration;
use crate::schema::{ByteOrder, Encoding, Layout, Shape};

/// Each element of an array of up to so many numbers has a column: a book's levels, a point's axes.
const MOST_SPREAD_ELEMENTS: u32 = 16;
/// A payload of more columns than this is left whole.
const MOST_PORTIONS: usize = 2048;

/// The plan for the type that this payload of a declaration declares.
pub fn plan_for(declaration: &[u8]) -> Option<PayloadPlan> {
    use Portion::{Number, Rest};
    let mut portions = Vec::new();
    match Declaration::decode(declaration).ok()?.encoding() {
        Encoding::Bytes | Encoding::Text | Encoding::Json => return None,
        Encoding::Packet { .. } => portions.extend([Number(4), Rest]),
        Encoding::Message => portions.extend([Number(4), Number(4), Number(2), Number(2), Rest]),
        Encoding::Struct(layout) => add_struct(&mut portions, layout),
        Encoding::Record(record) => {
            record.fields.iter().for_each(|it| add(&mut portions, &it.shape, ByteOrder::Little));
        }
        Encoding::Statement(site) => {
            portions.push(Number(4));
            portions.extend(site.is_limited.then_some(Number(8)));
            site.arguments.iter().for_each(|it| add(&mut portions, &it.shape, ByteOrder::Little));
        }
    }
    (portions.len() <= MOST_PORTIONS).then(|| PayloadPlan::new(portions))
}

fn add(portions: &mut Vec<Portion>, shape: &Shape, order: ByteOrder) {
    let plan = |shape| {
        let mut portions = Vec::new();
        add(&mut portions, shape, order);
        PayloadPlan::new(portions)
    };
    let is_byte = |shape: &Shape| shape.fixed_bytes() == Some(1);
    let is_number = |shape: &Shape| shape.fields().is_none() && !matches!(shape, Shape::Array(..));
    match shape {
        Shape::Text | Shape::Bytes | Shape::Formatted => portions.push(Portion::Text),
        Shape::Optional(value) => portions.push(Portion::Optional(plan(value))),
        Shape::List(element) if is_byte(element) => portions.push(Portion::Text),
        Shape::List(element) => portions.push(Portion::List(plan(element))),
        Shape::Array(element, count) if is_byte(element) => portions.push(Portion::Bytes(*count)),
        Shape::Array(element, count)
            if *count <= MOST_SPREAD_ELEMENTS
                && is_number(element)
                && element.fixed_bytes().is_some() =>
        {
            (0..*count).for_each(|_| add(portions, element, order));
        }
        Shape::Array(element, count) => portions.push(Portion::Array(*count, plan(element))),
        Shape::Record(record) => {
            record.fields.iter().for_each(|it| add(portions, &it.shape, order))
        }
        Shape::Struct(layout) => add_struct(portions, layout),
        number => {
            let size_bytes = number.fixed_bytes().expect("all other shapes are numbers");
            let word = match order {
                ByteOrder::Little => Portion::Number(size_bytes.min(8) as u8),
                ByteOrder::Big => Portion::BigEndian(size_bytes.min(8) as u8),
            };
            portions.extend(std::iter::repeat_n(word, size_bytes.div_ceil(8)));
        }
    }
}

/// Of fields that overlap, the first counts. What no field covers is kept as bytes.
fn add_struct(portions: &mut Vec<Portion>, layout: &Layout) {
    let mut fields = Vec::from_iter(&layout.fields);
    fields.sort_by_key(|field| field.offset);
    let (between, mut end) = (|from, to| (to > from).then(|| Portion::Bytes(to - from)), 0);
    for field in fields {
        if field.offset >= end {
            portions.extend(between(end, field.offset));
            add(portions, &field.shape, layout.byte_order);
            end = field.offset + field.size_bytes() as u32;
        }
    }
    portions.extend(between(end, layout.size_bytes));
}
