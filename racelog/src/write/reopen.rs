//! Brings the index, the keys and the declarations up to the end of the log as it was left. With a
//! sound index, that reads the last snapshot and what follows it, however long the log is.

use race_core::LockedLog;
use race_index::IndexWriter;
use race_logfile::{DeclarationMap, RawItem, Step, Survey};
use race_snapshot::{Collector, Selection, Whole};

use super::recorder::LogObserver;
use crate::read::{Scan, Wanted, bytes_by_part, replay};
use crate::{Offset, Options, Result, Type};

pub fn catch_up(locked: &LockedLog, options: &Options) -> Result<LogObserver> {
    let indexed = locked.log().map_or(Ok(Offset::ZERO), IndexWriter::believable_end)?;
    // The survey does not know this writer's timeline, and would distrust an index that had it.
    let timeline = locked.log().map_or(locked.timeline(), |log| log.ancestry().at(log.end()));
    let mut recorder = LogObserver {
        index: IndexWriter::open(locked.dir(), locked.id(), timeline, indexed)?,
        collector: Collector::new(locked.id()),
        declarations: Default::default(),
        snapshot_every_bytes: options.snapshot_every_bytes,
        uncut_bytes: 0,
        snapshots: Default::default(),
        retainer: None,
        start: Offset::ZERO,
    };
    if let Some(log) = locked.log() {
        extend_index(&mut recorder.index, log)?;
        recorder.collector = resume_collector(log, recorder.index.last_snapshot())?;
        recorder.declarations = read_declarations(log)?;
        // Or a writer that is killed again and again would have ever more to replay.
        if !log.is_clean() {
            let cut = recorder.collector.newest_cut().unwrap_or_default();
            recorder.uncut_bytes = bytes_by_part(log, cut, log.end()).sum::<Result<_>>()?;
        }
    }
    recorder.index.set_timeline(locked.timeline())?;
    Ok(recorder)
}

pub fn extend_index(index: &mut IndexWriter, log: &Survey) -> Result<()> {
    let mut reader = log.reader();
    reader.seek(index.end().max(log.start())..log.end());
    while let Some(item) = reader.next()? {
        match item {
            RawItem::Entry(offset, entry) => {
                index.observe(offset, entry);
                index.written(offset);
            }
            RawItem::Gap(gap) => index.observe_damage(gap.to.unwrap_or(index.end())),
        }
    }
    index.finish();
    Ok(())
}

fn resume_collector(log: &Survey, last_snapshot: Option<Offset>) -> Result<Collector> {
    let replayed = replay(log.clone(), Offset::MAX, &Selection::ALL)?;
    let mut collector = Collector::resume(replayed.keys);
    // A damaged snapshot hides the ones that it links, so the one that was restored counts too.
    let mut reader = log.reader();
    let mut links: Vec<_> =
        last_snapshot.into_iter().chain(replayed.snapshot).map(|link| (link, true)).collect();
    while let Some((link, follow_on)) = links.pop() {
        if let Some(whole) = Whole::read(&mut reader, link)? {
            collector.recall(link, &whole);
            links.extend(
                [whole.newer, whole.supplied]
                    .into_iter()
                    .flatten()
                    .filter(|_| follow_on)
                    .map(|link| (link, false)),
            );
        }
    }
    // What follows may be all that shows that the application supplies snapshots.

    reader.seek(replayed.snapshot.unwrap_or(log.start())..log.end());
    loop {
        let kind = match reader.advance()? {
            Step::Entry => Some(reader.header().kind),
            Step::Gap(_) => reader.casualty(),
            Step::End => return Ok(collector),
        };
        if kind == Some(Type::SUPPLIED_SNAPSHOT) {
            collector.recall_supplying();
        }
    }
}

pub fn read_declarations(log: &Survey) -> Result<DeclarationMap> {
    let mut in_force = log.saved_declarations()?.into_owned();
    let mut scan = Scan::new(log, Wanted::Declarations);
    scan.seek(log.unsaved_from()?..log.end());
    while let Some(item) = scan.next()? {
        if let RawItem::Entry(_, entry) = item {
            in_force.extend(entry.declared_type().map(|kind| (kind, entry.payload.into())));
        }
    }
    Ok(in_force)
}
