//! Which columns a Parquet file has, and which field goes to which.
//!
//! Fields of one name share a column, across types and across changes of layout, if they differ at most in width.

use std::collections::{HashMap, HashSet};

use racelog::schema::{Declaration, Encoding, Layout, RecordShape, STATEMENT_NAME, Site};

use super::{cell::Cell, column_shape::ColumnShape};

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

/// An event has the first six.
const STATEMENT: [(&str, Cell); 9] = [
    ("thread", Cell::U32),
    ("level", Cell::Text),
    ("category", Cell::Text),
    ("text", Cell::Text),
    ("file", Cell::Text),
    ("line", Cell::U32),
    ("function", Cell::Text),
    ("left_out", Cell::I64),
    ("arguments", Cell::Text),
];

/// A program can have thousands of arguments. Past this many columns, they are only in `arguments`, as JSON.
const MOST_ARGUMENT_COLUMNS: usize = 256;

#[derive(Default)]
pub struct Plan {
    pub columns: Vec<(String, ColumnShape)>,
    /// For each declaration, the column of each of its fields.
    pub places: HashMap<Declaration, Vec<Option<usize>>>,
    by_field: HashMap<String, Vec<usize>>,
    /// In lower case, as SQL does not tell the cases apart.
    names: HashSet<String>,
    argument_columns: usize,
}

impl Plan {
    pub fn new(declarations: impl Iterator<Item = Declaration>) -> Self {
        let mut plan = Self::default();
        for (name, cell) in COMMON {
            plan.add([name.into()].into_iter(), ColumnShape::Cell(cell));
        }
        for declaration in declarations {
            let fixed = |fields: &[(&'static str, Cell)]| {
                fields.iter().map(|(name, cell)| (*name, ColumnShape::Cell(*cell))).collect()
            };
            let fields: Vec<_> = match declaration.encoding() {
                Encoding::Struct(Layout { fields, .. })
                | Encoding::Record(RecordShape { fields, .. }) => {
                    let of = |shape| ColumnShape::of(shape, Cell::Nanoseconds);
                    fields.iter().map(|field| (&*field.name, of(&field.shape))).collect()
                }
                Encoding::Packet { .. } => fixed(&PACKET),
                Encoding::Message => fixed(&MESSAGE),
                Encoding::Statement(_) => fixed(&STATEMENT),
                Encoding::Json if declaration.is_of_events() => fixed(&STATEMENT[..6]),
                Encoding::Bytes | Encoding::Text | Encoding::Json => Vec::new(),
            };
            let mut places: Vec<_> = fields
                .into_iter()
                .map(|(field, shape)| Some(plan.place(declaration.name(), field, shape)))
                .collect();
            if let Some(site) = declaration.site() {
                // Their type is past the applications' 31 bits.
                plan.columns[Common::Type as usize].1 = ColumnShape::Cell(Cell::I64);
                plan.place_arguments(site, &mut places);
            }
            plan.places.insert(declaration, places);
        }
        plan
    }

    /// The prefix keeps an argument named `line` or `time` out of the statement's own column.
    fn place_arguments(&mut self, site: &Site, places: &mut Vec<Option<usize>>) {
        for (name, argument) in site.field_names().iter().zip(&site.arguments) {
            let is_numbered = name
                .strip_prefix("arg")
                .is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
            let field = if is_numbered { name.clone() } else { format!("arg_{name}") };
            let shape = ColumnShape::of(&argument.shape, Cell::Microseconds);
            places.push(self.share(&field, &shape).or_else(|| {
                self.argument_columns += 1;
                (self.argument_columns <= MOST_ARGUMENT_COLUMNS)
                    .then(|| self.place(STATEMENT_NAME, &field, shape))
            }));
        }
    }

    /// The column that a field of this name has already, if that can hold this shape too.
    fn share(&mut self, field: &str, shape: &ColumnShape) -> Option<usize> {
        self.by_field.get(field)?.iter().copied().find(|&column| {
            let known = &mut self.columns[column].1;
            known.merge(shape).map(|merged| *known = merged).is_some()
        })
    }

    fn place(&mut self, type_name: &str, field: &str, shape: ColumnShape) -> usize {
        if let Some(column) = self.share(field, &shape) {
            return column;
        }
        let numbered = (2_u32..).map(|number| format!("{type_name}_{field}_{number}"));
        let column = self
            .add([field.into(), format!("{type_name}_{field}")].into_iter().chain(numbered), shape);
        self.by_field.entry(field.into()).or_default().push(column);
        column
    }

    /// Adds a column under the first of the names that is free.
    fn add(&mut self, mut names: impl Iterator<Item = String>, shape: ColumnShape) -> usize {
        let name = names
            .find(|name| self.names.insert(name.to_lowercase()))
            .expect("one of the names is free");
        self.columns.push((name, shape));
        self.columns.len() - 1
    }
}
