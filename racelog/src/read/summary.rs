//! What a log holds, in figures.

use std::collections::BTreeMap;

use race_logfile::{Note, RawEntry, RawItem, StatusFile, TimeSpan, part_name};
use race_snapshot::{Role, Whole};

use super::{Scan, Wanted, catalog::Catalog};
use crate::{CursorSummary, Edges, Gap, Item, Log, LogId, Offset, Result, Time, Type};

const MOST_GAPS: usize = 1000;
const PROGRESS_STEP_BYTES: u32 = 1 << 20;

/// A log's parts, types, snapshots, gaps and cursors.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The log's id.
    pub id: LogId,
    /// The pid of the live writer. See [`Log::writer`].
    pub writer: Option<u32>,
    /// Whether the last writer closed the log.
    pub clean: bool,
    /// Whether it is a mirror whose source may have more.
    pub is_mirror: bool,
    /// The end of the last entry that is written.
    pub end: Offset,
    /// The end of the last entry that is known to be on the disk.
    pub durable: Offset,
    /// The earliest time whose state is known, if retention has made any unknown.
    pub horizon: Option<Time>,
    /// Its edges, if it is a window of another log.
    pub edges: Edges,
    /// The least and the greatest stamp.
    pub times: Option<(Time, Time)>,
    /// How many of the entries are still in a dead writer's queue.
    pub queued_entries: u64,
    /// The parts.
    pub parts: Vec<PartSummary>,
    /// What the base takes, which holds the state of the parts that have expired.
    pub base_bytes: u64,
    /// The types that have entries.
    pub types: Vec<TypeSummary>,
    /// How many whole snapshots there are.
    pub snapshots: u64,
    /// The one that was written last.
    pub last_snapshot: Option<SnapshotSummary>,
    /// The first thousand gaps.
    pub gaps: Vec<Gap>,
    /// How many gaps there are.
    pub gap_count: u64,
    /// Whether any of them is damage.
    pub damaged: bool,
    /// The cursors.
    pub cursors: Vec<CursorSummary>,
    /// Why retention keeps more than it was asked to.
    pub retention_problem: Option<String>,
}

/// One part.
#[derive(Clone, Debug)]
pub struct PartSummary {
    /// Its number.
    pub number: u32,
    /// Its file's length.
    pub size_bytes: u64,
    /// Whether it is packed.
    pub is_packed: bool,
    /// When it was begun, unless its header is damaged.
    pub created: Option<Time>,
}

/// One type's entries.
#[derive(Clone, Debug, Default)]
pub struct TypeSummary {
    /// The type.
    pub kind: Type,
    /// Its latest declared name.
    pub name: Option<String>,
    /// How many entries it has.
    pub entries: u64,
    /// The sum of their payloads.
    pub payload_bytes: u64,
}

/// One whole snapshot.
#[derive(Clone, Debug)]
pub struct SnapshotSummary {
    /// Where it is.
    pub offset: Offset,
    /// The place that it describes.
    pub cut: Offset,
    /// When it was written.
    pub time: Time,
    /// The types whose promised snapshots it lacks.
    pub missing: Vec<Type>,
}

struct Counter {
    summary: Summary,
    types: BTreeMap<Type, TypeSummary>,
    times: TimeSpan,
    catalog: Catalog,
}

impl Counter {
    fn count(&mut self, offset: Option<Offset>, entry: RawEntry<'_>) {
        let race_logfile::Header { kind, time, .. } = entry.header;
        if !kind.is_own() {
            let counts = self.types.entry(kind.shown()).or_default();
            counts.entries += 1;
            counts.payload_bytes += entry.payload.len() as u64;
            self.times.cover(TimeSpan::at(time));
        } else if let Some(gap) = entry.gap(offset) {
            self.count_gap(gap);
        } else if let (Type::WHOLE_SNAPSHOT, Some(offset)) = (kind, offset)
            && let Some(whole) = Whole::decode(entry.payload, offset)
        {
            let missing = whole.members(Role::MISSING).map(|member| member.kind).collect();
            self.summary.snapshots += 1;
            self.summary.last_snapshot =
                Some(SnapshotSummary { offset, cut: whole.cut, time, missing });
        } else {
            self.catalog.observe(entry);
        }
    }

    fn count_gap(&mut self, gap: Gap) {
        self.summary.gap_count += 1;
        self.summary.damaged |= gap.is_damage();
        if self.summary.gaps.len() < MOST_GAPS {
            self.summary.gaps.push(gap);
        }
    }
}

impl Log {
    /// Reads the whole log. `progress` is told the bytes done and the total, now and then.
    pub fn summary(&self, progress: impl FnMut(u64, u64)) -> Result<Summary> {
        self.summary_with(progress, |_| {})
    }

    /// Like [`summary`](Self::summary), and shows `visit` each entry and gap on the way.
    pub fn summary_with(
        &self,
        progress: impl FnMut(u64, u64),
        mut visit: impl FnMut(Item<'_>),
    ) -> Result<Summary> {
        let (summary, types, catalog) = Default::default();
        let mut counter = Counter { summary, types, times: TimeSpan::EMPTY, catalog };
        self.read_everything(progress, |item| {
            match item {
                RawItem::Entry(offset, entry) => counter.count(offset.written(), entry),
                RawItem::Gap(gap) => counter.count_gap(gap),
            }
            if let Some(item) = counter.catalog.lend(&self.file, item)? {
                visit(item);
            }
            Ok(())
        })?;

        let dir = self.file.dir();
        let part = |&number: &u32| {
            let created = self.file.part_header(number)?.map(|header| header.created);
            let is_packed = dir.open_part(number)?.is_some_and(|it| it.packed().is_some());
            Ok(PartSummary {
                number,
                size_bytes: dir.size_of(&part_name(number))?,
                is_packed,
                created,
            })
        };
        let named = |(kind, counts)| {
            let name = match kind {
                Type::STATEMENT => Some(crate::schema::STATEMENT_NAME.into()),
                _ => counter.catalog.get(kind).map(|declaration| declaration.name().into()),
            };
            TypeSummary { kind, name, ..counts }
        };
        let note = StatusFile::open(dir)?.map(|status| status.note(Note::Retention)).transpose()?;
        Ok(Summary {
            id: self.id(),
            writer: self.writer(),
            clean: self.file.is_clean(),
            is_mirror: self.is_mirror(),
            end: self.end(),
            durable: self.durable(),
            horizon: self.horizon(),
            edges: self.edges()?,
            times: counter.times.ends(),
            queued_entries: self.queued_entries(),
            parts: self.file.parts().iter().map(part).collect::<Result<_>>()?,
            base_bytes: self.file.clone().open_base()?.map_or(0, |base| base.size_bytes()),
            types: counter.types.into_iter().map(named).collect(),
            cursors: self.cursors()?,
            retention_problem: note
                .filter(|note| !note.is_empty())
                .map(|note| String::from_utf8_lossy(&note).into()),
            ..counter.summary
        })
    }

    /// Visits all that is in the parts and in a dead writer's queue.
    pub(super) fn read_everything(
        &self,
        mut progress: impl FnMut(u64, u64),
        mut visit: impl FnMut(RawItem<'_>) -> Result<()>,
    ) -> Result<()> {
        let total = self.bytes_between(Offset::ZERO, self.end());
        let (mut scan, mut done, mut unreported) =
            (Scan::new(&self.file, Wanted::Everything), 0, 0);
        while let Some(item) = scan.next()? {
            visit(item)?;
            if let RawItem::Entry(_, entry) = item {
                unreported += entry.header.size_bytes();
            }
            if unreported >= PROGRESS_STEP_BYTES {
                done += u64::from(std::mem::take(&mut unreported));
                progress(done.min(total), total);
            }
        }
        progress(total, total);
        Ok(())
    }
}
