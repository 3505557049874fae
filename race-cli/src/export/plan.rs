//! Which columns a Parquet file has, and which field goes to which.
//!
//! Fields of one name share a column, across types and across changes of layout, if they differ at most in width.

use std::collections::{HashMap, HashSet};

use racelog::schema::{Declaration, Encoding};

use super::column::{Cell, Shape};

/// The columns that every file has, in their order.
#[derive(Clone, Copy)]
pub enum Common {
    Sequence,
    Offset,
    Time,
    TimeNs,
    Type,
    TypeName,
    Key,
    KeyBytes,
    Deleted,
    Misfit,
    Data,
    DataBytes,
}

impl Common {
    pub fn name(self) -> &'static str {
        COMMON[self as usize].0
    }
}

const COMMON: [(&str, Cell); 12] = [
    ("sequence", Cell::I64),
    ("offset", Cell::Text),
    // In microseconds, as Spark reads no finer timestamp.
    ("time", Cell::Microseconds),
    ("time_ns", Cell::I64),
    ("type", Cell::I32),
    ("type_name", Cell::Text),
    ("key", Cell::Text),
    ("key_bytes", Cell::Binary),
    ("deleted", Cell::Bool),
    ("misfit", Cell::Bool),
    ("data", Cell::Text),
    ("data_bytes", Cell::Binary),
];

const PACKET: [(&str, Cell); 2] = [("link_type", Cell::U32), ("original_bytes", Cell::U32)];

const MESSAGE: [(&str, Cell); 5] = [
    ("pid", Cell::U32),
    ("thread", Cell::U32),
    ("level", Cell::Text),
    ("category", Cell::Text),
    ("text", Cell::Text),
];

#[derive(Default)]
pub struct Plan {
    pub columns: Vec<(String, Shape)>,
    /// For each declaration, the column of each of its fields.
    pub places: HashMap<Declaration, Vec<usize>>,
    by_field: HashMap<String, Vec<usize>>,
    /// In lower case, as SQL does not tell the cases apart.
    names: HashSet<String>,
}

impl Plan {
    pub fn new(declarations: impl Iterator<Item = Declaration>) -> Self {
        let mut plan = Self::default();
        for (name, cell) in COMMON {
            plan.add([name.into()].into_iter(), cell.alone());
        }
        for declaration in declarations {
            let fixed = |fields: &[(&'static str, Cell)]| {
                fields.iter().map(|(name, cell)| (*name, cell.alone())).collect()
            };
            let fields: Vec<_> = match declaration.encoding() {
                Encoding::Struct(layout) => {
                    layout.fields.iter().map(|field| (&*field.name, Shape::of(field))).collect()
                }
                Encoding::Packet { .. } => fixed(&PACKET),
                Encoding::Message => fixed(&MESSAGE),
                Encoding::Bytes | Encoding::Text | Encoding::Json => Vec::new(),
            };
            let places = fields
                .into_iter()
                .map(|(field, shape)| plan.place(declaration.name(), field, shape))
                .collect();
            plan.places.insert(declaration, places);
        }
        plan
    }

    fn place(&mut self, type_name: &str, field: &str, shape: Shape) -> usize {
        for &column in self.by_field.get(field).into_iter().flatten() {
            if let Some(merged) = self.columns[column].1.merge(shape) {
                self.columns[column].1 = merged;
                return column;
            }
        }
        let numbered = (2_u32..).map(|number| format!("{type_name}_{field}_{number}"));
        let column = self
            .add([field.into(), format!("{type_name}_{field}")].into_iter().chain(numbered), shape);
        self.by_field.entry(field.into()).or_default().push(column);
        column
    }

    /// Adds a column under the first of the names that is free.
    fn add(&mut self, mut names: impl Iterator<Item = String>, shape: Shape) -> usize {
        let name = names
            .find(|name| self.names.insert(name.to_lowercase()))
            .expect("one of the names is free");
        self.columns.push((name, shape));
        self.columns.len() - 1
    }
}
