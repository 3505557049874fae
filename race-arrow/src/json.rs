//! Columns for the members of entries that are JSON objects.
//!
//! Their shapes come from a pass over all the entries, and not from a sample, so every value fits its
//! column. Numbers are read from their digits, so none is rounded on the way.

use std::mem;

use arrow_schema::DataType;
use foldhash::HashMap;
use racelog::Entry;
use racelog::schema::{Declaration, Encoding, MAX_DEPTH, MAX_NAME_BYTES, Value};
use racelog::search::{JsonString, json_members};
use serde_json::value::RawValue;

use crate::column::{Column, Node};
use crate::fixed::EVENT;
use crate::leaf::Leaf;
use crate::shape::{Cell, ColumnShape, EXACT_BITS};

/// Objects are also used as maps, with ever new names. There are this many members at most, at all depths.
const MOST_MEMBERS: usize = 512;
/// An inner object with more is taken for a map, before it has used up the room of the others.
const MOST_NESTED_MEMBERS: usize = 128;

/// What the members of some entries hold.
#[derive(Default)]
pub struct JsonFields {
    top: Members,
    /// How many there are, at all depths.
    count: usize,
    has_left_out: bool,
}

#[derive(Default)]
struct Members {
    seen: Vec<(String, Seen)>,
    places: HashMap<String, usize>,
}

/// What all the values in one place have been, nulls aside.
#[derive(Default)]
enum Seen {
    #[default]
    Nothing,
    Bool,
    /// With the least and the greatest of zero and the integers.
    Number {
        least: i128,
        greatest: i128,
        has_float: bool,
    },
    List(Box<Seen>),
    Object(Members),
    /// Strings, or anything that no other shape holds.
    Text,
}

impl JsonFields {
    /// Takes in an entry, if it is a JSON object and its type is JSON, text or undeclared.
    pub fn observe(&mut self, entry: Entry<'_>) {
        let declaration = entry.declaration();
        if declaration.is_some_and(|it| !matches!(it.encoding(), Encoding::Json | Encoding::Text)) {
            return;
        }
        let has_columns =
            if declaration.is_some_and(Declaration::is_of_events) { EVENT } else { &[] };
        for (JsonString(name), value) in json_members(entry.payload()).unwrap_or_default() {
            if has_columns.iter().all(|(each, _)| *each != name) {
                self.has_left_out |= !self.top.observe(&name, value, 1, &mut self.count);
            }
        }
    }

    pub(crate) fn shapes(&self) -> Vec<(String, ColumnShape)> {
        self.top.shapes()
    }

    pub(crate) fn has_left_out(&self) -> bool {
        self.has_left_out
    }
}

impl Members {
    /// False if the member can have no column.
    fn observe(&mut self, name: &str, value: &RawValue, depth: usize, count: &mut usize) -> bool {
        let is_fit =
            || (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
        let place = match self.places.get(name) {
            Some(&place) => place,
            None if *count < MOST_MEMBERS && is_fit() => {
                *count += 1;
                self.places.insert(name.into(), self.seen.len());
                self.seen.push((name.into(), Seen::Nothing));
                self.seen.len() - 1
            }
            None => return false,
        };
        self.seen[place].1.observe(value, depth, count);
        true
    }

    fn shapes(&self) -> Vec<(String, ColumnShape)> {
        self.seen.iter().map(|(name, seen)| (name.clone(), seen.shape())).collect()
    }
}

impl Seen {
    fn observe(&mut self, value: &RawValue, depth: usize, count: &mut usize) {
        let (text, first) = (value.get(), value.get().as_bytes()[0]);
        if let Self::Nothing = self {
            *self = match first {
                b'n' => Self::Nothing,
                b't' | b'f' => Self::Bool,
                b'-' | b'0'..=b'9' => Self::Number { least: 0, greatest: 0, has_float: false },
                b'[' if depth < MAX_DEPTH => Self::List(Box::default()),
                b'{' if depth < MAX_DEPTH => Self::Object(Members::default()),
                _ => Self::Text,
            };
        }
        let fits = match (&mut *self, first) {
            (_, b'n') | (Self::Text, _) | (Self::Bool, b't' | b'f') => true,
            (Self::Number { has_float, .. }, b'-' | b'0'..=b'9')
                if text.contains(['.', 'e', 'E']) =>
            {
                *has_float = true;
                true
            }
            (Self::Number { least, greatest, .. }, _) => text.parse().is_ok_and(|number: i128| {
                (*least, *greatest) = (number.min(*least), number.max(*greatest));
                true
            }),
            (Self::List(element), b'[') => {
                elements(text).into_iter().for_each(|it| element.observe(it, depth + 1, count));
                true
            }
            (Self::Object(seen), b'{') => json_members(text.as_bytes()).is_some_and(|all| {
                all.iter().all(|(name, it)| seen.observe(&name.0, it, depth + 1, count))
                    && seen.seen.len() <= MOST_NESTED_MEMBERS
            }),
            _ => false,
        };
        if !fits {
            *count -= mem::replace(self, Self::Text).members();
        }
    }

    fn members(&self) -> usize {
        match self {
            Self::List(element) => element.members(),
            Self::Object(members) => members.seen.iter().map(|(_, it)| 1 + it.members()).sum(),
            _ => 0,
        }
    }

    fn shape(&self) -> ColumnShape {
        let cell = match *self {
            Self::List(ref element) => return ColumnShape::List(element.shape().into()),
            Self::Object(ref members) if !members.seen.is_empty() => {
                return ColumnShape::Group(members.shapes());
            }
            Self::Bool => Cell::Bool,
            Self::Number { least, greatest, has_float } => {
                let within = |low: i128, high: i128| low <= least && greatest <= high;
                match (within(-(1 << EXACT_BITS), 1 << EXACT_BITS), has_float) {
                    (true, true) => Cell::F64,
                    (true, false) => Cell::integer(true, EXACT_BITS),
                    (_, false) if within(i64::MIN.into(), i64::MAX.into()) => Cell::I64,
                    (_, false) if within(0, u64::MAX.into()) => Cell::integer(false, 64),
                    _ => Cell::Text,
                }
            }
            _ => Cell::Text,
        };
        ColumnShape::Cell(cell).optional()
    }
}

/// Like [`Column::set`]. In a column of text, anything but a string is its JSON.
pub fn set(column: &mut Column, row: usize, value: &RawValue) -> usize {
    let text = value.get();
    column.set_with(row, |node, data_type| match node {
        _ if text == "null" => None,
        Node::Leaf(Leaf::Strings(cells)) => {
            let string =
                text.starts_with('"').then(|| serde_json::from_str::<JsonString<'_>>(text).ok());
            let string = string.flatten();
            cells.push(string.as_ref().map_or(text, |it| &*it.0).as_bytes()).map(|()| text.len())
        }
        Node::Leaf(leaf) => {
            let value = match data_type {
                DataType::Boolean => Value::Bool(text == "true"),
                DataType::Float64 => Value::F64(text.parse().ok()?),
                _ => Value::I128(text.parse().ok()?),
            };
            leaf.push(data_type, value).map(|()| 0)
        }
        Node::List(starts, column) => {
            let start = column.rows();
            starts.push(start as i64);
            Some(
                elements(text).into_iter().zip(start..).map(|(it, row)| set(column, row, it)).sum(),
            )
        }
        Node::Group(group) => Some(
            (json_members(text.as_bytes())?.iter().enumerate().rev())
                .filter_map(|(at, (name, it))| Some(set(group.field(&name.0, at)?, row, it)))
                .sum(),
        ),
    })
}

fn elements(array: &str) -> Vec<&RawValue> {
    serde_json::from_str(array).unwrap_or_default()
}
