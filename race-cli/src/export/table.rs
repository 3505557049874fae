//! Entries as the rows of a Parquet file.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Schema;
use racelog::schema::{Declaration, Decoded, Encoding, Statement, Value};
use racelog::search::Sieve;
use racelog::text::Content;
use racelog::{Entry, Gap, Log, Type};

use super::Output;
use super::plan::{Common, Plan};
use super::target::Audience;
use super::{cell::Cell, column::Column, column_shape::ColumnShape};
use crate::info::gap_to_json;
use crate::print::Declared;
use crate::relay::Sink;

/// A row group is written once it takes about this much memory.
const GROUP_BYTES: usize = 32 << 20;
/// How many gaps the file's metadata lists.
const MAX_GAPS: usize = 1000;

pub struct Table {
    writer: SerializedFileWriter<File>,
    group: Group,
    places: HashMap<Declaration, Vec<Option<usize>>>,
    /// For each type, the places of the declaration that it had last, which saves hashing that for every entry.
    places_now: HashMap<Type, Vec<Option<usize>>>,
    declared: Declared,
    sequence: i64,
    gaps: Vec<Gap>,
}

/// The rows that are not written yet.
struct Group {
    columns: Vec<Column>,
    rows: usize,
    memory_bytes: usize,
}

impl Table {
    pub fn create(path: &Path, audience: Audience, log: &Log, which: &Sieve) -> Result<Self> {
        let chosen = log
            .declarations()?
            .into_iter()
            .filter(|(kind, declaration)| which.includes(*kind, declaration));
        let Plan { columns, places, .. } = Plan::new(chosen.map(|(_, declaration)| declaration));
        let properties = properties(log, &columns);
        let columns: Vec<_> =
            columns.into_iter().map(|(name, shape)| Column::new(name, &shape)).collect();
        let fields = columns.iter().map(Column::schema).collect::<Result<_, _>>()?;
        let schema = Schema::group_type_builder("entry").with_fields(fields).build()?;
        let mode = match audience {
            Audience::Owner => 0o600,
            Audience::Group => 0o640,
        };
        let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
        Ok(Self {
            writer: SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?,
            group: Group { columns, rows: 0, memory_bytes: 0 },
            places,
            places_now: HashMap::new(),
            declared: Declared::default(),
            sequence: 0,
            gaps: Vec::new(),
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let mut writer = self.writer.next_row_group()?;
        for column in &mut self.group.columns {
            column.write(self.group.rows, &mut |write| {
                write(writer.next_column()?.expect("the schema is made of these columns"))
            })?;
        }
        writer.close()?;
        (self.group.rows, self.group.memory_bytes) = (0, 0);
        Ok(())
    }
}

fn properties(log: &Log, columns: &[(String, ColumnShape)]) -> WriterProperties {
    let log_id = KeyValue::new("race.log_id".into(), log.id().to_string());
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        // What describes single pages would stay in memory until the end of the file.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_key_value_metadata(Some(vec![log_id]));
    // These hardly repeat. They stay plain, since fastparquet misreads large deltas without a word.
    for column in [Common::Sequence, Common::Offset, Common::Time, Common::TimeNs] {
        properties = properties.set_column_dictionary_enabled(column.name().into(), false);
    }
    // It also reads text as nulls from where a dictionary was full. So only the row group bounds those.
    for (name, _) in columns.iter().filter(|(_, shape)| *shape == ColumnShape::Cell(Cell::Text)) {
        properties =
            properties.set_column_dictionary_page_size_limit(name.as_str().into(), usize::MAX);
    }
    properties.build()
}

impl Sink for Table {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        let places_of = |declaration| {
            let places = self.places.get(declaration);
            places.with_context(|| {
                format!("{:?} was declared during the export", Declaration::name(declaration))
            })
        };
        let places = match entry.declaration() {
            // A site has its hash ready.
            Some(declaration) if declaration.site().is_some() => places_of(declaration)?,
            _ => {
                if let Some(declaration) = self.declared.news(entry) {
                    self.places_now.insert(entry.kind(), places_of(declaration)?.clone());
                }
                self.places_now.get(&entry.kind()).map_or(&[][..], Vec::as_slice)
            }
        };
        self.group.set_head(entry, self.sequence);
        self.group.set_content(entry, places);
        self.sequence += 1;
        self.group.rows += 1;
        self.group.memory_bytes += self.writer.schema_descr().num_columns() * size_of::<i16>();
        if self.group.memory_bytes >= GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        if self.gaps.len() < MAX_GAPS {
            self.gaps.push(gap);
        }
        Ok(())
    }
}

impl Output for Table {
    fn finish(mut self) -> Result<()> {
        if self.group.rows > 0 {
            self.write_group()?;
        }
        let gaps = serde_json::Value::from_iter(self.gaps.iter().map(gap_to_json));
        self.writer.append_key_value_metadata(KeyValue::new("race.gaps".into(), gaps.to_string()));
        Ok(self.writer.into_inner()?.sync_all()?)
    }
}

impl Group {
    fn set(&mut self, column: Common, value: Value<'_>) {
        self.set_all(&[Some(column as usize)], [value]);
    }

    fn set_all<'a>(
        &mut self,
        places: &[Option<usize>],
        values: impl IntoIterator<Item = Value<'a>>,
    ) {
        for (&place, value) in places.iter().zip(values) {
            self.memory_bytes += place.map_or(0, |place| self.columns[place].set(self.rows, value));
        }
    }

    fn set_text_or_bytes(&mut self, as_text: Common, as_bytes: Common, bytes: &[u8]) {
        self.set(
            if str::from_utf8(bytes).is_ok() { as_text } else { as_bytes },
            Value::Text(bytes),
        );
    }

    fn set_head(&mut self, entry: Entry<'_>, sequence: i64) {
        self.set(Common::Sequence, Value::Signed(sequence));
        if let Some(offset) = entry.offset() {
            self.set(Common::Offset, Value::Text(offset.to_string().as_bytes()));
        }
        self.set(Common::Time, Value::Signed(entry.time().0.div_euclid(1000)));
        self.set(Common::TimeNs, Value::Signed(entry.time().0));
        self.set(Common::Type, Value::Unsigned(entry.kind().0.into()));
        if let Some(declaration) = entry.declaration() {
            self.set(Common::TypeName, Value::Text(declaration.name().as_bytes()));
        }
        if let Some(number) = entry.key_number() {
            self.set(Common::Key, Value::I128(number));
        } else if let Some(key) = entry.key() {
            self.set_text_or_bytes(Common::Key, Common::KeyBytes, key);
        }
        self.set(Common::Deleted, Value::Bool(entry.is_delete()));
    }

    /// The values of a packet, a message, an event and a statement are in the order of their columns in the plan.
    fn set_content(&mut self, entry: Entry<'_>, places: &[Option<usize>]) {
        let content = Content::of(entry);
        let unsigned = |number: u32| Value::Unsigned(number.into());
        self.set(Common::Misfit, Value::Bool(matches!(content, Content::Misfit)));
        match content {
            Content::Nothing => {}
            Content::Misfit | Content::Fits(Decoded::Bytes(_)) => {
                self.set(Common::DataBytes, Value::Text(entry.payload()))
            }
            Content::Undeclared | Content::Fits(Decoded::Text(_) | Decoded::Json(_)) => {
                self.set_text_or_bytes(Common::Data, Common::DataBytes, entry.payload());
                if let Some(event) =
                    entry.declaration().and_then(|it| it.read_event(entry.payload()))
                {
                    let level = event.level.to_string();
                    let texts = [&*level, &event.category, &event.text, &event.file]
                        .map(|it| Value::Text(it.as_bytes()));
                    self.set_all(
                        places,
                        [unsigned(event.thread)]
                            .into_iter()
                            .chain(texts)
                            .chain([unsigned(event.line)]),
                    );
                }
            }
            Content::Fits(Decoded::Statement(statement)) => {
                let Statement { site, thread, left_out, .. } = statement;
                let (level, text) = (site.level.to_string(), statement.text());
                let arguments =
                    serde_json::to_vec(&statement.named_values()).expect("JSON can hold any value");
                let own = [
                    unsigned(thread),
                    Value::Text(level.as_bytes()),
                    Value::Text(&site.category),
                    Value::Text(text.as_bytes()),
                    Value::Text(&site.file),
                    unsigned(site.line),
                    Value::Text(&site.function),
                    Value::Unsigned(left_out),
                    Value::Text(&arguments),
                ];
                self.set_all(places, own.into_iter().chain(statement.values()));
            }
            Content::Fits(Decoded::Struct(fields)) => {
                self.set_all(places, fields.iter().map(|(_, value)| value))
            }
            Content::Fits(Decoded::Packet(packet)) => {
                self.set(Common::DataBytes, Value::Text(packet.data));
                if let Some(&Encoding::Packet { link_type, .. }) =
                    entry.declaration().map(Declaration::encoding)
                {
                    self.set_all(places, [link_type, packet.original_bytes].map(unsigned));
                }
            }
            Content::Fits(Decoded::Message(message)) => {
                let level = message.level.to_string();
                let texts = [level.as_bytes(), message.category, message.text].map(Value::Text);
                self.set_all(
                    places,
                    [message.pid, message.thread].map(unsigned).into_iter().chain(texts),
                );
            }
        }
    }
}
