//! One column of a Parquet file. It cuts nested values into leaf columns, as Dremel does.

use std::collections::HashMap;
use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition};
use parquet::errors::Result;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::{Type, TypePtr};
use racelog::schema::Value;

use super::cell::Cells;
use super::column_shape::ColumnShape;

/// The memory that the two levels of one value take.
const LEVEL_BYTES: usize = 2 * size_of::<i16>();

pub struct Column {
    name: String,
    root: Node,
    /// The rows that the leaves have. Those up to the next value are null.
    rows: usize,
}

/// Each node may be null.
enum Node {
    Leaf(Cells),
    List(Box<Node>),
    Group { fields: Vec<(String, Node)>, places: HashMap<String, usize> },
}

/// Where in a row a value lies.
#[derive(Clone, Copy, Default)]
struct Nesting {
    /// Parquet's levels for a null in its stead: see [`Cells`].
    definition: i16,
    repetition: i16,
    /// How many lists lie around it.
    lists: i16,
}

impl Column {
    pub fn new(name: String, shape: &ColumnShape) -> Self {
        Self { name, root: Node::new(shape, false), rows: 0 }
    }

    pub fn schema(&self) -> Result<TypePtr> {
        self.root.schema(&self.name)
    }

    /// Sets this column's value in a row, later than any that it has. Returns about how much memory that took.
    pub fn set(&mut self, row: usize, value: Value<'_>) -> usize {
        let skipped = row - std::mem::replace(&mut self.rows, row + 1);
        if skipped > 0 {
            self.root.push_nulls(skipped, Nesting::default());
        }
        self.root.push(value, Nesting::default())
    }

    /// Writes the column's part of a row group, and starts anew. `next` has its argument write the next leaf.
    pub fn write(
        &mut self,
        rows: usize,
        next: &mut impl FnMut(&mut dyn FnMut(SerializedColumnWriter<'_>) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        self.root.push_nulls(rows - std::mem::take(&mut self.rows), Nesting::default());
        self.root.each_leaf(&mut |cells| next(&mut |writer| cells.write(writer)))
    }
}

impl Node {
    fn new(shape: &ColumnShape, is_in_list: bool) -> Self {
        match shape {
            ColumnShape::Cell(cell) => Self::Leaf(Cells::new(*cell, is_in_list)),
            ColumnShape::List(element) => Self::List(Self::new(element, true).into()),
            ColumnShape::Group(fields) => Self::Group {
                places: fields.iter().map(|(name, _)| name.clone()).zip(0..).collect(),
                fields: fields
                    .iter()
                    .map(|(name, it)| (name.clone(), Self::new(it, is_in_list)))
                    .collect(),
            },
        }
    }

    fn schema(&self, name: &str) -> Result<TypePtr> {
        let group = |name, repetition, fields| {
            Type::group_type_builder(name).with_repetition(repetition).with_fields(fields)
        };
        let built = match self {
            Self::Leaf(cells) => cells.schema(name),
            Self::List(element) => {
                let list = group("list", Repetition::REPEATED, vec![element.schema("element")?])
                    .build()?;
                let outer = group(name, Repetition::OPTIONAL, vec![Arc::new(list)]);
                outer.with_logical_type(Some(LogicalType::List)).build()
            }
            Self::Group { fields, .. } => {
                let fields =
                    fields.iter().map(|(name, node)| node.schema(name)).collect::<Result<_>>()?;
                group(name, Repetition::OPTIONAL, fields).build()
            }
        };
        built.map(Arc::new)
    }

    fn push(&mut self, value: Value<'_>, place: Nesting) -> usize {
        let inside = Nesting { definition: place.definition + 1, ..place };
        match (&mut *self, value) {
            (Self::Leaf(cells), _) => {
                let bytes = cells.push(value);
                bytes.unwrap_or(0)
                    + self.push_nulls(1, if bytes.is_some() { inside } else { place })
            }
            (Self::List(element), Value::Array(array)) if array.iter().len() == 0 => {
                element.push_nulls(1, inside)
            }
            (Self::List(element), Value::Array(array)) => {
                let lists = place.lists + 1;
                let each = array.iter().enumerate().map(|(index, value)| {
                    let repetition = if index == 0 { place.repetition } else { lists };
                    element.push(
                        value,
                        Nesting { definition: place.definition + 2, repetition, lists },
                    )
                });
                each.sum()
            }
            (Self::Group { fields, places }, Value::Record(record)) => {
                let mut values = vec![Value::Null; fields.len()];
                for (index, (field, value)) in record.iter().enumerate() {
                    let is_in_order = fields[index].0 == field.name;
                    values[if is_in_order { index } else { places[&field.name] }] = value;
                }
                fields
                    .iter_mut()
                    .zip(values)
                    .map(|((_, node), value)| node.push(value, inside))
                    .sum()
            }
            _ => self.push_nulls(1, place),
        }
    }

    /// Adds levels without values to each leaf.
    fn push_nulls(&mut self, count: usize, place: Nesting) -> usize {
        match self {
            Self::Leaf(Cells { definitions, repetitions, .. }) => {
                definitions.extend(std::iter::repeat_n(place.definition, count));
                repetitions
                    .iter_mut()
                    .for_each(|it| it.resize(definitions.len(), place.repetition));
                count * LEVEL_BYTES
            }
            Self::List(element) => element.push_nulls(count, place),
            Self::Group { fields, .. } => {
                fields.iter_mut().map(|(_, node)| node.push_nulls(count, place)).sum()
            }
        }
    }

    fn each_leaf(&mut self, visit: &mut impl FnMut(&mut Cells) -> Result<()>) -> Result<()> {
        match self {
            Self::Leaf(cells) => visit(cells),
            Self::List(element) => element.each_leaf(visit),
            Self::Group { fields, .. } => {
                fields.iter_mut().try_for_each(|(_, it)| it.each_leaf(visit))
            }
        }
    }
}
