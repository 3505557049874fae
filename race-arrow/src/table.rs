//! Gathers entries as the rows of record batches.

use std::mem;

use arrow_array::{RecordBatch, make_array};
use arrow_schema::SchemaRef;
use racelog::schema::{ByteOrder, Declaration, Encoding};
use racelog::{Entry, Error, ErrorKind, Result};

use crate::ColumnPlan;
use crate::column::{CELL_BYTES, Column};
use crate::content::Row;
use crate::streak::{Likeness, Streak};

/// A piece is full when it takes about this much memory, or has this many rows.
const PIECE_BYTES: usize = 4 << 20;
const PIECE_ROWS: usize = 16 << 10;

/// How a table is handed over, which decides Arrow's types for its strings and lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableForm {
    /// As record batches of a few MiB. They have the types that every reader of Arrow can work with.
    Pieces,
    /// As one record batch of any size, with string views and large lists. polars takes these without a copy.
    Whole,
}

/// Turns entries into record batches.
pub struct TableBuilder {
    plan: ColumnPlan,
    form: TableForm,
    schema: SchemaRef,
    columns: Vec<Column>,
    /// The last rows, of which the columns lack what all entries have, and the fields of structs.
    streak: Streak,
    rows: usize,
    taken_rows: u64,
    /// What a row takes if all of it is null.
    row_bytes: usize,
    memory_bytes: usize,
    /// For a statement's text, and for JSON.
    scratch: Vec<u8>,
}

impl TableBuilder {
    /// An empty table with the columns of `plan`.
    pub fn new(plan: ColumnPlan, form: TableForm) -> Self {
        let schema = plan.schema(form);
        Self {
            columns: schema.fields().iter().map(|field| Column::new(field)).collect(),
            row_bytes: plan.leaves() * CELL_BYTES,
            plan,
            form,
            schema,
            streak: Streak::default(),
            rows: 0,
            taken_rows: 0,
            memory_bytes: 0,
            scratch: Vec::new(),
        }
    }

    /// The schema of each record batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Adds a row for an entry of the plan's log with this index. It fails if the plan lacks the entry's declaration.
    ///
    /// # Panics
    /// It may, if it goes on after the table [is full](Self::is_full).
    #[inline]
    pub fn push(&mut self, log: usize, entry: Entry<'_>) -> Result<()> {
        let declaration = entry.declaration();
        let likeness = Likeness {
            log,
            kind: entry.kind().0,
            declaration_id: declaration.map(Declaration::id),
            are_structs: declaration.is_some_and(|it| is_plain_struct(it, entry.payload())),
        };
        if likeness != self.streak.likeness || self.streak.is_full() {
            self.begin_streak(likeness, declaration)?;
        }
        self.streak.push(&entry);
        let is_done = likeness.are_structs
            && self.streak.mapping.as_ref().is_some_and(|it| !it.columns.is_empty());
        if !is_done || entry.key().is_some() {
            self.set_rest(entry, is_done);
        }
        self.rows += 1;
        self.memory_bytes += self.row_bytes + if is_done { entry.payload().len() } else { 0 };
        Ok(())
    }

    fn begin_streak(
        &mut self,
        likeness: Likeness,
        declaration: Option<&Declaration>,
    ) -> Result<()> {
        self.streak.write(&self.plan, &mut self.columns, self.rows, self.taken_rows);
        if likeness.declaration_id != self.streak.likeness.declaration_id {
            let mapping = |declaration: &Declaration| {
                self.plan.mappings.get(&declaration.id()).cloned().ok_or_else(|| {
                    let name = declaration.name();
                    let message = format!("{name:?} was declared after the columns were chosen");
                    Error::new(ErrorKind::InvalidArgument, message).and("begin again")
                })
            };
            self.streak.mapping = declaration.map(mapping).transpose()?;
        }
        self.streak.likeness = likeness;
        Ok(())
    }

    fn set_rest(&mut self, entry: Entry<'_>, has_content: bool) {
        let (plan, columns, scratch) = (&self.plan, &mut self.columns[..], &mut self.scratch);
        let mut row = Row { plan, columns, scratch, number: self.rows, memory_bytes: 0 };
        row.set_key(entry);
        if !has_content {
            row.set_content(entry, self.streak.mapping.as_deref());
        }
        self.memory_bytes += row.memory_bytes;
    }

    /// Whether it has no row that has not been taken.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Whether it is time to [`take`](Self::take) a piece. A [whole](TableForm::Whole) table is never full.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.form == TableForm::Pieces
            && (self.rows >= PIECE_ROWS || self.memory_bytes >= PIECE_BYTES)
    }

    /// The rows since the last call.
    pub fn take(&mut self) -> RecordBatch {
        self.streak.write(&self.plan, &mut self.columns, self.rows, self.taken_rows);
        let rows = mem::take(&mut self.rows);
        (self.taken_rows, self.memory_bytes) = (self.taken_rows + rows as u64, 0);
        let arrays = self.columns.iter_mut().map(|it| make_array(it.take(rows))).collect();
        RecordBatch::try_new(self.schema.clone(), arrays).expect("the schema made these columns")
    }
}

#[inline]
fn is_plain_struct(declaration: &Declaration, payload: &[u8]) -> bool {
    // No struct is empty, as a delete's payload is.
    matches!(declaration.encoding(), Encoding::Struct(layout)
        if layout.byte_order == ByteOrder::Little && layout.size_bytes as usize == payload.len())
}
