//! Follows the log, and turns each request into the entries of a snapshot, a few at a time.

use std::{borrow::Cow, collections::VecDeque, time::Instant};

use race_logfile::{Change, LogId, Offset, RawEntry, Type};

use crate::format::split_supplied_key;
use crate::trigger::Trigger;
use crate::{Keys, Member, Request, Role, SnapshotProgress, Whole};

/// An entry that the collector wants written. It must be observed before the next is asked for.
#[derive(Clone, Debug)]
pub struct SnapshotEntry {
    /// One of the types of snapshot entry.
    pub kind: Type,
    /// Its payload.
    pub payload: Vec<u8>,
    /// The number of the part that it is to end.
    pub ends_part: Option<u32>,
}

enum Due {
    /// The oldest frozen run of this type.
    Run(Type),
    /// All runs of the snapshot with this number come before.
    Link(u64),
}

/// A whole snapshot. They order by their cuts, so the greatest is the best to start from.
type CutAndOffset = Option<(Offset, Offset)>;

/// The snapshot state machine.
pub struct Collector {
    keys: Keys,
    trigger: Trigger,
    jobs: VecDeque<Due>,
    /// How many snapshots have runs that are frozen and not written.
    frozen_snapshots: usize,
    newest: CutAndOffset,
    supplied: CutAndOffset,
    needs_supplied: bool,
    /// The cut of a supplied snapshot that has been given out and not yet observed.
    given_out: Option<Offset>,
    /// The snapshot that has been given out releases the supplied ones. Then where it was written.
    is_releasing: bool,
    release: Option<Offset>,
}

impl Collector {
    /// A collector for a log that is empty.
    pub fn new(id: LogId) -> Self {
        Self::resume(Keys::new(id))
    }

    /// A collector that carries on from the state at the log's end. Show it the log's last whole
    /// snapshots with [`recall`](Self::recall).
    pub fn resume(mut keys: Keys) -> Self {
        // They were restored in the order of their hashes, which is not the application's.
        keys.tables.values_mut().for_each(|table| table.slots.sort_by_age());
        let (trigger, jobs) = Default::default();
        Self {
            keys,
            trigger,
            jobs,
            frozen_snapshots: 0,
            newest: None,
            supplied: None,
            needs_supplied: false,
            given_out: None,
            is_releasing: false,
            release: None,
        }
    }

    /// Tells the collector of a whole snapshot that an earlier writer wrote at `offset`.
    pub fn recall(&mut self, offset: Offset, whole: &Whole) {
        self.newest = self.newest.max(Some((whole.cut, offset)));
        if whole.is_supplied() {
            self.supplied = self.supplied.max(Some((whole.cut, offset)));
        }
        self.needs_supplied |= whole.needs_supplied;
    }

    /// Tells the collector that an earlier writer's application supplied snapshots.
    pub fn recall_supplying(&mut self) {
        self.needs_supplied = true;
    }

    /// Takes in the next entry of the log.
    #[inline(always)]
    pub fn observe(&mut self, offset: Offset, entry: RawEntry<'_>) {
        let kind = entry.header.kind;
        if kind.is_own() {
            self.keys.observe(offset, entry);
            self.observe_own(offset, kind, entry.key, entry.payload);
        } else if let Some(key) = entry.key {
            self.observe_changes(&[Change {
                kind,
                key,
                offset,
                is_delete: entry.header.is_delete(),
            }]);
        }
    }

    /// Takes in the next puts and deletes. The application's other entries need not be shown.
    /// The more there are at once, the less each costs.
    pub fn observe_changes(&mut self, changes: &[Change<'_>]) {
        let mut by_kind = Cow::from(changes);
        if !changes.is_sorted_by_key(|change| change.kind) {
            by_kind.to_mut().sort_by_key(|change| change.kind);
        }
        for changes in by_kind.chunk_by(|a, b| a.kind == b.kind) {
            self.keys.tables.entry(changes[0].kind).or_default().apply_all(self.keys.seed, changes);
        }
    }

    /// The keys of one type that are in the state.
    pub fn live_keys(&self, kind: Type) -> impl Iterator<Item = &[u8]> {
        self.keys.tables.get(&kind).into_iter().flat_map(|table| table.live_keys())
    }

    #[cold]
    fn observe_own(&mut self, offset: Offset, kind: Type, key: Option<&[u8]>, payload: &[u8]) {
        match (kind, self.jobs.front()) {
            (Type::FRAGMENT | Type::KEYED_SNAPSHOT, Some(Due::Run(kind))) => {
                let table = self.keys.tables.get_mut(kind);
                if table.is_some_and(|table| table.runs.written(offset)) {
                    self.jobs.pop_front();
                    self.link_finished_snapshots();
                }
            }
            (Type::SUPPLIED_SNAPSHOT, _) => {
                if let Some((kind, id)) = key.and_then(split_supplied_key) {
                    self.trigger.settle(id, kind, Some(offset));
                }
            }
            (Type::WHOLE_SNAPSHOT, _) => {
                self.given_out = None;
                if std::mem::take(&mut self.is_releasing) {
                    (self.supplied, self.release) = (None, Some(offset));
                }
                Whole::decode(payload, offset).inspect(|whole| self.recall(offset, whole));
            }
            _ => {}
        }
    }

    /// Begins a snapshot at `cut`. Exactly the entries before it have been observed.
    pub fn begin(&mut self, cut: Offset, request: Request) {
        self.needs_supplied |= request.promises.is_some();
        if request.releases_supplied {
            // So that they are all written before this one.
            self.give_up(None);
        }
        let number =
            self.trigger.begin(Whole { cut, doubt: self.keys.doubt, ..Whole::default() }, request);
        for (&kind, table) in &mut self.keys.tables {
            self.jobs.extend(table.runs.freeze(&table.slots, cut).then_some(Due::Run(kind)));
        }
        self.jobs.push_back(Due::Link(number));
        self.frozen_snapshots += 1;
        self.link_finished_snapshots();
    }

    fn link_finished_snapshots(&mut self) {
        while let Some(&Due::Link(number)) = self.jobs.front() {
            self.jobs.pop_front();
            self.frozen_snapshots -= 1;
            let members = self.keys.tables.iter().filter_map(|(&kind, table)| {
                Some(Member { kind, role: Role::KEYED, link: table.runs.link()? })
            });
            self.trigger.runs_written(number, members);
        }
        if self.jobs.is_empty() {
            self.keys.tables.retain(|_, table| {
                table.purge();
                table.slots.count() > 0
            });
        }
    }

    /// The next entry to write, if any is ready. Each call does a bounded amount of work, so ask
    /// again while the collector [has output](Self::has_output).
    pub fn next_entry(&mut self) -> Option<SnapshotEntry> {
        if let Some((mut whole, request)) = self.trigger.take_ready() {
            let Request { ends_part, releases_supplied, .. } = request;
            if releases_supplied {
                self.is_releasing = true;
                self.needs_supplied = self.trigger.oldest_promised_cut().is_some();
            }
            let is_newer = |&(cut, _): &(Offset, Offset)| cut > whole.cut;
            whole.newer = self.newest.filter(is_newer).map(|(_, offset)| offset);
            let supplied = self.supplied.filter(|found| is_newer(found) || !whole.is_supplied());
            whole.supplied = supplied.filter(|_| !releases_supplied).map(|(_, offset)| offset);
            whole.needs_supplied = self.needs_supplied;
            self.given_out = whole.is_supplied().then_some(whole.cut);
            return Some(SnapshotEntry {
                kind: Type::WHOLE_SNAPSHOT,
                payload: whole.encode(),
                ends_part,
            });
        }
        let &Due::Run(kind) = self.jobs.front()? else { return None };
        let table = self.keys.tables.get_mut(&kind)?;
        let (kind, payload) = table.runs.next_entry(&table.slots, kind)?;
        Some(SnapshotEntry { kind, payload, ends_part: None })
    }

    /// Whether [`next_entry`](Self::next_entry) has anything to give, or to work on.
    #[inline]
    pub fn has_output(&self) -> bool {
        !self.jobs.is_empty() || self.trigger.has_ready()
    }

    /// How many snapshots hold memory for runs that are not written yet.
    pub fn frozen_snapshots(&self) -> usize {
        self.frozen_snapshots
    }

    /// Says that the application will not supply a snapshot that it promised.
    pub fn withdraw(&mut self, id: u64, kind: Type) {
        self.trigger.settle(id, kind, None);
    }

    /// Gives up on the promises that are due by `now`, or without a time on all.
    pub fn give_up(&mut self, now: Option<Instant>) {
        self.trigger.give_up(now);
    }

    /// When the next promise is due.
    pub fn deadline(&self) -> Option<Instant> {
        self.trigger.deadline()
    }

    /// The cut of the newest snapshot that is written.
    pub fn newest_cut(&self) -> Option<Offset> {
        self.newest.map(|(cut, _)| cut)
    }

    /// The offset of the newest whole snapshot that has all its supplied members.
    pub fn supplied_snapshot(&self) -> Option<Offset> {
        self.supplied.map(|(_, offset)| offset)
    }

    /// The offset of the whole snapshot that last released the supplied ones.
    pub fn release(&self) -> Option<Offset> {
        self.release
    }

    /// An application that recovers from supplied snapshots needs the log from here on.
    pub fn needed_from(&self) -> Option<Offset> {
        self.supplied
            .map(|(cut, _)| cut)
            .into_iter()
            .chain(self.given_out)
            .chain(self.trigger.oldest_promised_cut())
            .min()
    }

    /// How far snapshots have got.
    pub fn progress(&self) -> SnapshotProgress {
        self.trigger.progress()
    }
}
