//! Copies the entries that are still needed, from expiring parts or from a run, onto the end of the
//! run before them. When that one is full it begins another.

use std::collections::BTreeMap;

use race_logfile::base::{BaseHeader, BaseRun, RunWriter, declaration_offset, stub_offset};
use race_logfile::{Directory, RawEntry};

use super::usage::{BaseUsage, RunUsage};
use super::versions::{Loss, Versions, stub};
use crate::read::declared_type;
use crate::{Offset, Result, Time, Type};

/// The declaration that is in force where the copying has got to.
struct InForce {
    time: Time,
    payload: Vec<u8>,
    digest: u128,
}

pub fn digest(declaration: RawEntry<'_>) -> u128 {
    xxhash_rust::xxh3::xxh3_128(declaration.payload)
}

/// What the copying must heed.
#[derive(Clone, Copy)]
pub struct CopyRules {
    /// A run of this size takes no more.
    pub full_bytes: u64,
    /// All cursors have got this far.
    pub cursors: Offset,
}

pub struct Copier<'a> {
    dir: &'a Directory,
    header: &'a mut BaseHeader,
    versions: &'a mut Versions,
    usage: &'a mut BaseUsage,
    rules: CopyRules,
    /// The place among the runs at which the entries belong, and where they end.
    index: usize,
    source_end: Offset,
    /// Appends to the run before that place.
    writer: Option<RunWriter>,
    declarations: BTreeMap<Type, InForce>,
    has_created: bool,
    written_bytes: u64,
}

impl<'a> Copier<'a> {
    /// A copier for entries that belong before the run at `index`, or after all.
    pub fn new(
        dir: &'a Directory,
        header: &'a mut BaseHeader,
        (versions, usage): (&'a mut Versions, &'a mut BaseUsage),
        index: usize,
        rules: CopyRules,
    ) -> Self {
        let source_end = usage.runs.get(index).map_or(Offset::MAX, |next| next.run.first);
        Self {
            dir,
            header,
            versions,
            usage,
            rules,
            index,
            source_end,
            writer: None,
            declarations: BTreeMap::new(),
            has_created: false,
            written_bytes: 0,
        }
    }

    /// Takes the next entry, of whatever kind.
    pub fn offer(&mut self, offset: Offset, entry: RawEntry<'_>) -> Result<()> {
        if let Some(kind) = declared_type(entry) {
            let (time, payload) = (entry.header.time, entry.payload.into());
            self.declarations.insert(kind, InForce { time, payload, digest: digest(entry) });
        } else if entry.header.changes_state() {
            self.offer_change(offset, entry)?;
        } else if entry.gap(None).is_some_and(|gap| gap.is_carried_on()) {
            self.write(offset, entry, false)?;
        }
        Ok(())
    }

    fn offer_change(&mut self, offset: Offset, entry: RawEntry<'_>) -> Result<()> {
        let fate = self.versions.fate_of(offset, entry, self.rules.cursors);
        if let Some(time) = fate.stub {
            self.write(stub_offset(offset), stub(entry, time), false)?;
        }
        if fate.is_needed {
            self.write(offset, entry, fate.is_spent)?;
        } else if fate.is_spent {
            self.header.deletes_from = self.header.deletes_from.max(offset.plus(8));
        }
        // A delete in the same source is dealt with when its turn comes.
        if let Some(delete) = fate.frees.filter(|delete| delete.offset >= self.source_end) {
            self.usage.note(Loss::Spent(delete));
        }
        Ok(())
    }

    /// Each run has the declarations that its own entries need.
    fn write(&mut self, offset: Offset, entry: RawEntry<'_>, is_spent: bool) -> Result<()> {
        if self
            .writer
            .as_ref()
            .is_none_or(|writer| writer.run().body_bytes >= self.rules.full_bytes)
        {
            self.open_run(declaration_offset(offset))?;
        }
        let writer = self.writer.as_mut().expect("a run has just been opened");
        let (usage, kind) = (&mut self.usage.runs[self.index - 1], entry.header.kind);
        if let Some(InForce { time, payload, digest }) = self.declarations.get(&kind)
            && usage.declared.insert(kind, *digest) != Some(*digest)
        {
            let key = kind.0.to_le_bytes();
            let declaration = RawEntry::keyed(Type::DECLARATION, *time, &key, Some(payload));
            writer.add(declaration_offset(offset), declaration)?;
        }
        let size_bytes = u64::from(BaseRun::bytes_for(entry));
        usage.entry_bytes += size_bytes;
        usage.spent_bytes += if is_spent { size_bytes } else { 0 };
        self.written_bytes += size_bytes;
        writer.add(offset, entry)
    }

    fn open_run(&mut self, first: Offset) -> Result<()> {
        self.close_run()?;
        let before = self.usage.runs[..self.index].last().map(|usage| usage.run);
        let writer = match before.filter(|run| run.body_bytes < self.rules.full_bytes) {
            Some(run) => RunWriter::resume(self.dir, self.header.id, run)?,
            None => {
                let number = self.header.next_run;
                let writer = RunWriter::create(self.dir, self.header.id, number, first)?;
                self.usage.runs.insert(self.index, RunUsage::new(writer.run()));
                self.header.next_run = number.wrapping_add(1).max(1);
                (self.index, self.has_created) = (self.index + 1, true);
                writer
            }
        };
        self.writer = Some(writer);
        Ok(())
    }

    fn close_run(&mut self) -> Result<()> {
        if let Some(writer) = self.writer.take() {
            self.usage.runs[self.index - 1].run = writer.finish()?;
        }
        Ok(())
    }

    /// Makes the runs durable, and returns how many bytes were copied. `race.base` does not list
    /// them yet.
    pub fn finish(mut self) -> Result<u64> {
        self.close_run()?;
        if self.has_created {
            self.dir.sync()?;
        }
        Ok(self.written_bytes)
    }
}

impl AsRef<Versions> for Copier<'_> {
    fn as_ref(&self) -> &Versions {
        self.versions
    }
}
