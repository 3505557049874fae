//! Folds expiring parts into the base, so that the state stays answerable without them.
//!
//! The base answers for every time from its horizon on. For each key that takes the last entry
//! stamped up to the horizon, and after it those that are stamped later: each is the answer for
//! some time, unless a later entry has an earlier stamp.

use std::collections::{BTreeMap, HashMap};

use race_logfile::base::{Base, BaseHeader, BaseWriter};
use race_logfile::{BASE_NAME, PartHeader, RawEntry, Step, Survey, TimeSpan};
use race_snapshot::Keys;

use crate::read::declared_type;
use crate::{Error, ErrorKind, Offset, Result, Time, Type};

/// Moves the start of the log up to the last of `successors`, or at least to the first. Parts with
/// nothing to fold need no room on the disk, so they go first, on their own.
pub fn expire(log: &Survey, successors: &[PartHeader]) -> Result<()> {
    let mut base = log.clone().open_base()?;
    let mut header = *log.base();
    for successor in successors.iter().take_while(|_| base.is_some()) {
        match pass_over(log, header, successor)? {
            Some(passed) => header = passed,
            None => break,
        }
    }
    if header.end > log.start()
        && let Some(file) = log.dir().open_to_write(BASE_NAME)?
    {
        return header.write(&file);
    }
    let Some(last) = successors.last() else { return Ok(()) };
    let mut fold = Fold::new(log, header, last);
    fold.gather(base.as_mut())?;
    let written = log.dir().replace(BASE_NAME, |file| fold.write(file, base.as_mut()));
    written.map_err(|error| {
        error.and("the oldest part has keyed entries, and cannot expire until they are in the base")
    })
}

/// The base's header once the part before `successor` has gone, if there is nothing in it to keep.
fn pass_over(
    log: &Survey,
    mut header: BaseHeader,
    successor: &PartHeader,
) -> Result<Option<BaseHeader>> {
    let mut reader = log.reader();
    reader.seek(header.end..successor.previous_end);
    loop {
        match reader.advance()? {
            Step::End => return Ok(Some(BaseHeader { end: successor.previous_end, ..header })),
            Step::Gap(gap) if reader.may_have_changed_state(&gap) => return Ok(None),
            Step::Gap(_) => header.times = TimeSpan::ALL,
            Step::Entry => {
                let entry = reader.entry();
                // Word of a lost tail is not worth a fold, for which a full disk has no room.
                if entry.header.changes_state()
                    || entry.gap(None).is_some_and(|gap| gap.casts_doubt())
                {
                    return Ok(None);
                }
                note_stamp(&mut header, entry, successor.created);
            }
        }
    }
}

/// A stamp from after the part's own end is a clock's error or an import. It must not carry the
/// horizon into the future.
fn note_stamp(header: &mut BaseHeader, entry: RawEntry<'_>, part_end: Time) {
    let time = entry.header.time;
    if !entry.header.kind.is_own() {
        header.times.cover(TimeSpan::at(time));
        header.horizon = header.horizon.max(if time <= part_end { time } else { Time::MIN });
    }
}

/// For each key, the entries after the settled one. Their stamps rise.
type Beyond = HashMap<Vec<u8>, Vec<(Offset, Time)>>;

struct Fold<'a> {
    log: &'a Survey,
    header: BaseHeader,
    /// Stamps up to here are within the new horizon.
    bound: Time,
    settled: Keys,
    beyond: BTreeMap<Type, Beyond>,
    declarations: BTreeMap<Type, Vec<Offset>>,
}

impl<'a> Fold<'a> {
    fn new(log: &'a Survey, old: BaseHeader, successor: &PartHeader) -> Self {
        let mut settled = Keys::new(log.id());
        if old.doubt[1] != Offset::ZERO {
            settled.cast_doubt(old.doubt);
        }
        let header = BaseHeader { end: successor.previous_end, ..old };
        let bound = successor.created.max(old.horizon);
        Self { log, header, bound, settled, beyond: BTreeMap::new(), declarations: BTreeMap::new() }
    }

    fn gather(&mut self, base: Option<&mut Base>) -> Result<()> {
        if let Some(base) = base
            && !base.scan(|offset, entry| self.take(offset, entry))?
        {
            self.settled.cast_doubt([Offset::ZERO, self.log.start()]);
        }
        let mut reader = self.log.reader();
        reader.seek(self.log.start()..self.header.end);
        loop {
            match reader.advance()? {
                Step::Entry => self.take(reader.offset(), reader.entry()),
                Step::Gap(gap) if reader.may_have_changed_state(&gap) => {
                    self.settled.cast_doubt([gap.from, gap.to].map(Option::unwrap_or_default));
                    self.header.times = TimeSpan::ALL;
                }
                Step::Gap(_) => self.header.times = TimeSpan::ALL,
                Step::End => return Ok(()),
            }
        }
    }

    fn take(&mut self, offset: Offset, entry: RawEntry<'_>) {
        note_stamp(&mut self.header, entry, self.bound);
        if let Some(kind) = declared_type(entry) {
            self.declarations.entry(kind).or_default().push(offset);
        }
        let (kind, time) = (entry.header.kind, entry.header.time);
        match entry.key.filter(|_| entry.header.changes_state()) {
            Some(key) if time > self.bound => {
                let later = self.beyond.entry(kind).or_default().entry(key.into()).or_default();
                later.truncate(later.partition_point(|&(_, stamp)| stamp < time));
                later.push((offset, time));
            }
            key => {
                key.zip(self.beyond.get_mut(&kind)).map(|(key, beyond)| beyond.remove(key));
                self.settled.observe(offset, entry);
            }
        }
    }

    /// The offsets of all that the new base holds, with the declaration that each entry needs.
    fn kept(&self) -> Vec<Offset> {
        let beyond = self.beyond.iter().flat_map(|(&kind, keys)| {
            keys.values().flatten().map(move |&(offset, _)| (kind, offset))
        });
        let mut kept = Vec::from_iter(self.settled.crashes());
        for (kind, offset) in self.settled.live().chain(beyond) {
            let declarations = self.declarations.get(&kind).map_or(&[][..], Vec::as_slice);
            kept.extend(declarations[..declarations.partition_point(|&at| at < offset)].last());
            kept.push(offset);
        }
        kept.sort_unstable();
        kept.dedup();
        kept
    }

    fn write(&self, file: &race_logfile::LogFile, old: Option<&mut Base>) -> Result<()> {
        let doubt =
            self.settled.doubt().map(|gap| [gap.from, gap.to].map(Option::unwrap_or_default));
        let mut new =
            BaseWriter::new(file, BaseHeader { doubt: doubt.unwrap_or_default(), ..self.header });
        let kept = self.kept();
        let (from_base, from_parts) =
            kept.split_at(kept.partition_point(|&offset| offset < self.log.start()));
        let mut copied = 0;
        if let Some(old) = old {
            let mut outcome = Ok(());
            old.scan(|offset, entry| {
                if outcome.is_ok() && from_base.get(copied) == Some(&offset) {
                    outcome = new.add(offset, entry);
                    copied += 1;
                }
            })?;
            outcome?;
        }
        let mut reader = self.log.reader();
        for &offset in from_parts {
            if reader.follow_link(offset)? {
                new.add(offset, reader.entry())?;
                copied += 1;
            }
        }
        if copied < kept.len() {
            let message =
                format!("{} changed while it was being folded", self.log.dir().path().display());
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        new.finish()
    }
}
