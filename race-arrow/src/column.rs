//! One column while it is being filled. Rows that it is given no value for are null.

use std::mem;

use arrow_buffer::{Buffer, NullBufferBuilder};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};
use foldhash::HashMap;
use racelog::schema::Value;

use crate::leaf::Leaf;

/// About the memory that a cell takes, without the bytes of a long string.
pub const CELL_BYTES: usize = 8;

pub struct Column {
    data_type: DataType,
    node: Node,
    /// `None` if it is never null. A row without a value then has zero or false.
    nulls: Option<NullBufferBuilder>,
    /// The rows that it has. Nulls are added only when a later row gets a value, so that a row costs
    /// nothing in the columns of other types.
    rows: usize,
}

pub enum Node {
    Leaf(Leaf),
    /// Where each row's elements begin, and the elements.
    List(Vec<i64>, Box<Column>),
    Group(Group),
}

pub struct Group {
    fields: Vec<(String, Column)>,
    places: HashMap<String, usize>,
}

impl Group {
    /// The column of a field, which is often the one at `guess`.
    pub fn field(&mut self, name: &str, guess: usize) -> Option<&mut Column> {
        let is_right = self.fields.get(guess).is_some_and(|(each, _)| each == name);
        let place = if is_right { guess } else { *self.places.get(name)? };
        Some(&mut self.fields[place].1)
    }
}

impl Column {
    pub fn new(field: &Field) -> Self {
        let node = match field.data_type() {
            DataType::List(element) | DataType::LargeList(element) => {
                Node::List(Vec::new(), Self::new(element).into())
            }
            DataType::Struct(fields) => Node::Group(Group {
                fields: fields.iter().map(|it| (it.name().clone(), Self::new(it))).collect(),
                places: fields.iter().map(|it| it.name().clone()).zip(0..).collect(),
            }),
            other => Node::Leaf(Leaf::new(other)),
        };
        let nulls = field.is_nullable().then(|| NullBufferBuilder::new(0));
        Self { data_type: field.data_type().clone(), node, nulls, rows: 0 }
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Sets a row, unless it or a later one is set. Returns about how much memory that took.
    pub fn set(&mut self, row: usize, value: Value<'_>) -> usize {
        self.set_with(row, |node, data_type| match (node, value) {
            (Node::Leaf(leaf), Value::Text(bytes) | Value::Bytes(bytes)) => {
                leaf.push(data_type, value).map(|()| bytes.len())
            }
            (Node::Leaf(leaf), _) => leaf.push(data_type, value).map(|()| 0),
            (Node::List(starts, elements), Value::Array(array)) => {
                let start = elements.rows;
                starts.push(start as i64);
                Some(array.iter().zip(start..).map(|(it, row)| elements.set(row, it)).sum())
            }
            (Node::Group(group), Value::Record(fields)) => Some(
                (fields.iter().enumerate())
                    .filter_map(|(at, (field, it))| {
                        Some(group.field(&field.name, at)?.set(row, it))
                    })
                    .sum(),
            ),
            _ => None,
        })
    }

    /// Like [`set`](Self::set). `push` adds one value and returns the memory beyond its cell, or adds
    /// nothing and returns `None`.
    #[inline(always)]
    pub fn set_with(
        &mut self,
        row: usize,
        push: impl FnOnce(&mut Node, &DataType) -> Option<usize>,
    ) -> usize {
        if row < self.rows {
            return 0;
        }
        self.pad(row);
        let bytes = push(&mut self.node, &self.data_type);
        match bytes {
            Some(_) => self.count_values(1),
            None => self.pad(row + 1),
        }
        CELL_BYTES + bytes.unwrap_or(0)
    }

    /// Sets `count` rows from `row` on, if `extend` says that it has added a cell for each.
    #[inline(always)]
    pub fn set_many(
        &mut self,
        row: usize,
        count: usize,
        extend: impl FnOnce(&mut Leaf) -> bool,
    ) -> bool {
        self.pad(row);
        let is_done = if let Node::Leaf(leaf) = &mut self.node { extend(leaf) } else { false };
        if is_done {
            self.count_values(count);
        }
        is_done
    }

    #[inline(always)]
    fn count_values(&mut self, count: usize) {
        if let Some(nulls) = &mut self.nulls {
            nulls.append_n_non_nulls(count);
        }
        self.rows += count;
    }

    #[inline(always)]
    fn pad(&mut self, rows: usize) {
        if self.rows < rows {
            self.add_nulls(rows);
        }
    }

    fn add_nulls(&mut self, rows: usize) {
        match &mut self.node {
            Node::Leaf(leaf) => leaf.pad(rows),
            Node::List(starts, elements) => starts.resize(rows, elements.rows as i64),
            Node::Group(_) => {}
        }
        if let Some(nulls) = &mut self.nulls {
            nulls.append_n_nulls(rows - self.rows);
        }
        self.rows = rows;
    }

    /// An array of so many rows. The column is then empty.
    pub fn take(&mut self, rows: usize) -> ArrayData {
        self.pad(rows);
        self.rows = 0;
        let nulls = self.nulls.as_mut().and_then(NullBufferBuilder::finish);
        let array = ArrayData::builder(self.data_type.clone()).len(rows).nulls(nulls);
        let array = match &mut self.node {
            Node::Leaf(leaf) => array.buffers(leaf.take()),
            Node::List(starts, elements) => {
                starts.push(elements.rows as i64);
                let starts = match self.data_type {
                    DataType::List(_) => starts.drain(..).map(|start| start as i32).collect(),
                    _ => Buffer::from_vec(mem::take(starts)),
                };
                array.add_buffer(starts).add_child_data(elements.take(elements.rows))
            }
            Node::Group(group) => {
                array.child_data(group.fields.iter_mut().map(|(_, it)| it.take(rows)).collect())
            }
        };
        if cfg!(debug_assertions)
            || !matches!(self.data_type, DataType::Utf8View | DataType::BinaryView)
        {
            return array.build().expect("each buffer has a cell for each row");
        }
        #[allow(unsafe_code, reason = "checking the views would take as long as reading the log")]
        // SAFETY: `Strings` has made one view for each row, each inline or within its buffers, and has
        // checked that text is UTF-8.
        unsafe {
            array.build_unchecked()
        }
    }
}
