//! Which columns a table has, and which field goes to which.
//!
//! Fields of one name share a column, across types and across changes of layout, if they differ at most in width.

use std::{collections::BTreeSet, sync::Arc};

use arrow_schema::{Field, Schema, SchemaRef};
use foldhash::{HashMap, HashSet};
use racelog::schema::{Declaration, Encoding, STATEMENT_NAME, Site};

use crate::fixed::{COMMON, Common, EVENT, MESSAGE, PACKET, STATEMENT};
use crate::shape::{Cell, ColumnShape};
use crate::{JsonFields, TableForm, pandas};

/// A program can have thousands of arguments. Past this many leaves, they are only in `arguments`, as JSON.
const MOST_ARGUMENT_LEAVES: usize = 256;
/// Every row takes room in every column. So past this many leaves, the fields of further types are JSON.
const MOST_FIELD_LEAVES: usize = 1024;

const MOST_NAMED_SPLITS: usize = 5;

/// Where the fields of one declaration go.
#[derive(Clone)]
pub struct Mapping {
    pub declaration: Declaration,
    /// The column of each field. It is empty for a struct or a record that there was no room for.
    pub columns: Vec<Option<usize>>,
}

/// The columns of a table of entries. Their number is bounded, however many types there are.
#[derive(Clone, Default)]
pub struct ColumnPlan {
    columns: Vec<(String, ColumnShape)>,
    /// The names of the logs, if there are several.
    pub(crate) logs: Vec<String>,
    /// By the declaration's id.
    pub(crate) mappings: HashMap<u64, Arc<Mapping>>,
    /// The column `fields`, for the types that there was no room for.
    pub(crate) overflow: Option<usize>,
    /// The column of each member of JSON objects.
    pub(crate) members: HashMap<String, usize>,
    by_field: HashMap<String, Vec<usize>>,
    /// In lower case, as SQL does not tell the cases apart.
    names: HashSet<String>,
    field_leaves: usize,
    argument_leaves: usize,
    lacks_arguments: bool,
    /// The first column of each field of each type's name.
    first_columns: HashMap<(String, String), usize>,
    /// In words, the fields that have two columns within one type.
    splits: BTreeSet<String>,
    notices: Vec<String>,
}

impl ColumnPlan {
    /// Plans for entries that have these declarations, or none. If they come from several `logs`, a
    /// column has these names for them.
    pub fn new(logs: &[String], declarations: impl IntoIterator<Item = Declaration>) -> Self {
        let declarations = Vec::from_iter(declarations);
        let mut plan = Self::in_order(logs, declarations.iter());
        if plan.lacks_arguments {
            // The sites of the latest release are the likeliest to be asked about.
            let is_site = |it: &&Declaration| it.site().is_some();
            let others = declarations.iter().filter(|it| !is_site(it));
            plan = Self::in_order(logs, others.chain(declarations.iter().rev().filter(is_site)));
            plan.notices.push(format!(
                "the statements have over {MOST_ARGUMENT_LEAVES} arguments, so those of older call sites are only in the column `arguments`"
            ));
        }
        if !plan.splits.is_empty() {
            let splits =
                Vec::from_iter(plan.splits.iter().take(MOST_NAMED_SPLITS).cloned()).join("; ");
            let more = if plan.splits.len() > MOST_NAMED_SPLITS { "; and others" } else { "" };
            plan.notices.push(format!(
                "a field whose shapes fit no one column has several: {splits}{more}"
            ));
        }
        plan
    }

    fn in_order<'a>(logs: &[String], declarations: impl Iterator<Item = &'a Declaration>) -> Self {
        let mut plan = Self::default();
        for (name, cell, _) in COMMON {
            plan.add([name.into()], ColumnShape::Cell(cell));
        }
        if logs.len() > 1 {
            plan.add(["log".into()], ColumnShape::Cell(Cell::Text));
            plan.logs = logs.into();
        }
        for declaration in declarations {
            if !plan.mappings.contains_key(&declaration.id()) {
                let columns = plan.place_declaration(declaration);
                let mapping = Mapping { declaration: declaration.clone(), columns };
                plan.mappings.insert(declaration.id(), Arc::new(mapping));
            }
        }
        plan
    }

    /// Adds a column for each member of the entries that are JSON objects.
    pub fn with_json(mut self, fields: &JsonFields) -> Self {
        for (name, shape) in fields.shapes() {
            let column = self.place("json", &name, shape);
            self.members.insert(name, column);
        }
        if fields.has_left_out() {
            self.notices.push("some members of the JSON have no column, and are only in `data`: they are too many, or their names are unfit".into());
        }
        self
    }

    /// What users should be told of fields that have no column of their own.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    pub(crate) fn leaves(&self) -> usize {
        self.columns.iter().map(|(_, shape)| shape.leaves()).sum()
    }

    pub(crate) fn schema(&self, form: TableForm) -> SchemaRef {
        let field = |(index, (name, shape)): (usize, &(String, ColumnShape))| {
            Field::new(name, shape.data_type(form), COMMON.get(index).is_none_or(|it| it.2))
        };
        let fields: Vec<_> = self.columns.iter().enumerate().map(field).collect();
        let metadata = std::collections::HashMap::from([pandas::metadata(&fields)]);
        Arc::new(Schema::new_with_metadata(fields, metadata))
    }

    fn place_declaration(&mut self, declaration: &Declaration) -> Vec<Option<usize>> {
        let fixed = match declaration.encoding() {
            Encoding::Struct(_) | Encoding::Record(_) => return self.place_fields(declaration),
            Encoding::Packet { .. } => &PACKET[..],
            Encoding::Message => &MESSAGE,
            Encoding::Statement(_) => &STATEMENT,
            Encoding::Json if declaration.is_of_events() => EVENT,
            Encoding::Bytes | Encoding::Text | Encoding::Json => &[],
        };
        let place =
            |&(field, cell)| Some(self.place(declaration.name(), field, ColumnShape::Cell(cell)));
        let mut columns: Vec<_> = fixed.iter().map(place).collect();
        if let Some(site) = declaration.site() {
            // Their type is past the applications' 31 bits.
            self.columns[Common::Type as usize].1 = ColumnShape::Cell(Cell::I64);
            self.place_arguments(site, &mut columns);
        }
        columns
    }

    /// A type gets columns for all of its fields, or for none. The first always does.
    fn place_fields(&mut self, declaration: &Declaration) -> Vec<Option<usize>> {
        let fields = declaration.fields().unwrap_or_default().iter();
        let fields: Vec<_> =
            fields.map(|it| (&it.name, ColumnShape::of(&it.shape, Cell::Nanoseconds))).collect();
        let more: usize = fields.iter().map(|(name, shape)| self.new_leaves(name, shape)).sum();
        if more > 0 && self.field_leaves > 0 && self.field_leaves + more > MOST_FIELD_LEAVES {
            self.add_overflow(declaration.name());
            return Vec::new();
        }
        self.field_leaves += more;
        let place =
            |(field, shape): (&String, _)| Some(self.place(declaration.name(), field, shape));
        fields.into_iter().map(place).collect()
    }

    fn add_overflow(&mut self, type_name: &str) {
        if self.overflow.is_none() {
            let names = ["fields".into()].into_iter().chain((2..).map(|it| format!("fields_{it}")));
            let column = self.add(names, ColumnShape::Cell(Cell::Text));
            self.overflow = Some(column);
            self.notices.push(format!(
                "the types have over {MOST_FIELD_LEAVES} fields, so those of {type_name:?} and others are JSON, in the column `{}`: choose fewer types to get columns for them",
                self.columns[column].0
            ));
        }
    }

    /// The prefix keeps an argument named `line` or `time` out of the statement's own column.
    fn place_arguments(&mut self, site: &Site, columns: &mut Vec<Option<usize>>) {
        for (name, argument) in site.field_names().iter().zip(&site.arguments) {
            let field = if is_numbered(name) { name.clone() } else { format!("arg_{name}") };
            let shape =
                self.argument_shape(&field, ColumnShape::of(&argument.shape, Cell::Microseconds));
            let leaves = self.argument_leaves + self.new_leaves(&field, &shape);
            self.lacks_arguments |= leaves > MOST_ARGUMENT_LEAVES;
            columns.push((leaves <= MOST_ARGUMENT_LEAVES).then(|| {
                self.argument_leaves = leaves;
                self.place(STATEMENT_NAME, &field, shape)
            }));
        }
    }

    /// Call sites differ more than the layouts of a type do. So a number shares its argument's
    /// first column wherever one kind of cell holds both exactly.
    fn argument_shape(&mut self, field: &str, shape: ColumnShape) -> ColumnShape {
        let ColumnShape::Cell(cell) = shape else { return shape };
        let cell = cell.widened();
        if let Some(&[first, ..]) = self.by_field.get(field).map(Vec::as_slice)
            && let ColumnShape::Cell(known) = &mut self.columns[first].1
            && let Some(both) = known.common_number(cell)
        {
            *known = both;
            return ColumnShape::Cell(both);
        }
        ColumnShape::Cell(cell)
    }

    /// The column that a field of this name has already, if that can be widened to hold this shape too.
    fn shared(&self, field: &str, shape: &ColumnShape) -> Option<(usize, ColumnShape)> {
        let mut known = self.by_field.get(field)?.iter();
        known.find_map(|&column| Some((column, self.columns[column].1.merge(shape)?)))
    }

    /// How many leaves the table would gain by placing this field.
    fn new_leaves(&self, field: &str, shape: &ColumnShape) -> usize {
        match self.shared(field, shape) {
            Some((column, merged)) => merged.leaves() - self.columns[column].1.leaves(),
            None => shape.leaves(),
        }
    }

    fn place(&mut self, type_name: &str, field: &str, shape: ColumnShape) -> usize {
        let column = self.share_or_add(type_name, field, shape);
        let first = *self.first_columns.entry((type_name.into(), field.into())).or_insert(column);
        if first != column && !is_numbered(field) {
            self.splits
                .insert(format!("`{}` and `{}`", self.columns[first].0, self.columns[column].0));
        }
        column
    }

    fn share_or_add(&mut self, type_name: &str, field: &str, shape: ColumnShape) -> usize {
        if let Some((column, merged)) = self.shared(field, &shape) {
            self.columns[column].1 = merged;
            return column;
        }
        let numbered = (2_u32..).map(|number| format!("{type_name}_{field}_{number}"));
        let column = self
            .add([field.into(), format!("{type_name}_{field}")].into_iter().chain(numbered), shape);
        self.by_field.entry(field.into()).or_default().push(column);
        column
    }

    /// Adds a column under the first of the names that is free.
    fn add(&mut self, names: impl IntoIterator<Item = String>, shape: ColumnShape) -> usize {
        let name = (names.into_iter().find(|name| self.names.insert(name.to_lowercase())))
            .expect("one of the names is free");
        self.columns.push((name, shape));
        self.columns.len() - 1
    }
}

/// Whether an argument has only its position for a name.
fn is_numbered(name: &str) -> bool {
    name.strip_prefix("arg").is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
}
