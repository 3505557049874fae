//! Entries as the rows of a Parquet file. Encoding takes longer than reading, so it has a thread of its own.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use anyhow::{Result, bail};
use arrow_array::RecordBatch;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, arrow_writer::ArrowWriterOptions};
use parquet::basic::{Compression, LogicalType};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::SchemaDescriptor;
use race_arrow::{ColumnPlan, TableBuilder, TableForm};
use racelog::{Entry, Gap, LogId};

use super::Output;
use super::target::Audience;
use crate::info::gap_to_json;
use crate::relay::Sink;

/// A row group is written once it takes this much memory, and more for each column. The footer
/// describes each column of each group, and is kept in memory, so a wide table needs few groups.
const GROUP_BYTES: usize = 16 << 20;
const GROUP_BYTES_A_COLUMN: usize = 128 << 10;
/// How many gaps the file's metadata lists.
const MAX_GAPS: usize = 1000;

type Encoder = JoinHandle<Result<ArrowWriter<File>>>;

pub struct ParquetFile {
    table: TableBuilder,
    /// `None` once the encoder has been waited for.
    encoder: Option<(SyncSender<RecordBatch>, Encoder)>,
    gaps: Vec<Gap>,
}

impl ParquetFile {
    pub fn create(path: &Path, audience: Audience, id: LogId, plan: ColumnPlan) -> Result<Self> {
        let table = TableBuilder::new(plan, TableForm::Pieces);
        let schema = table.schema();
        let columns = ArrowSchemaConverter::new().schema_root("entry").convert(schema)?;
        let notes = schema.metadata().iter().map(|(key, note)| (key.clone(), note.clone()));
        let notes = notes.chain([("race.log_id".into(), id.to_string())]);
        let notes = notes.map(|(key, note)| KeyValue::new(key, note)).collect();
        let group_bytes = GROUP_BYTES + columns.num_columns() * GROUP_BYTES_A_COLUMN;
        let options = ArrowWriterOptions::new()
            .with_properties(properties(&columns, notes))
            .with_parquet_schema(columns)
            .with_skip_arrow_metadata(true);
        let mode = match audience {
            Audience::Owner => 0o600,
            Audience::Group => 0o640,
        };
        let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
        let writer = ArrowWriter::try_new_with_options(file, schema.clone(), options)?;
        let (sender, pieces) = mpsc::sync_channel(1);
        let encoder = thread::Builder::new().spawn(move || encode(pieces, writer, group_bytes))?;
        Ok(Self { table, encoder: Some((sender, encoder)), gaps: Vec::new() })
    }

    fn send_piece(&mut self) -> Result<()> {
        match &self.encoder {
            Some((sender, _)) if sender.send(self.table.take()).is_ok() => Ok(()),
            _ => self.join().map(drop),
        }
    }

    /// Waits until all pieces are encoded, or gives the reason why they are not.
    fn join(&mut self) -> Result<ArrowWriter<File>> {
        let Some((sender, encoder)) = self.encoder.take() else { bail!("the export has failed") };
        drop(sender);
        encoder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn encode(
    pieces: Receiver<RecordBatch>,
    mut writer: ArrowWriter<File>,
    group_bytes: usize,
) -> Result<ArrowWriter<File>> {
    for piece in pieces {
        writer.write(&piece)?;
        if writer.memory_size() >= group_bytes {
            writer.flush()?;
        }
    }
    Ok(writer)
}

fn properties(columns: &SchemaDescriptor, notes: Vec<KeyValue>) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        // What describes single pages would stay in memory until the end of the file.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_key_value_metadata(Some(notes));
    // These hardly repeat. They stay plain, since fastparquet misreads large deltas without a word.
    for name in ["sequence", "offset", "time", "time_ns"] {
        properties = properties.set_column_dictionary_enabled(name.into(), false);
    }
    // It also reads text as nulls from where a dictionary was full. So only the row group bounds those.
    for column in columns.columns() {
        if column.logical_type_ref() == Some(&LogicalType::String) {
            let path = column.path().clone();
            properties = properties.set_column_dictionary_page_size_limit(path, usize::MAX);
        }
    }
    properties.build()
}

impl Sink for ParquetFile {
    #[inline]
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        self.table.push(0, entry)?;
        if self.table.is_full() { self.send_piece() } else { Ok(()) }
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        if self.gaps.len() < MAX_GAPS {
            self.gaps.push(gap);
        }
        Ok(())
    }
}

impl Output for ParquetFile {
    fn finish(mut self) -> Result<()> {
        self.send_piece()?;
        let mut writer = self.join()?;
        let gaps = serde_json::Value::from_iter(self.gaps.iter().map(gap_to_json));
        writer.append_key_value_metadata(KeyValue::new("race.gaps".into(), gaps.to_string()));
        Ok(writer.into_inner()?.sync_all()?)
    }
}
