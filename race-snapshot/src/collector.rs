//! Follows the log, and turns each request into the entries of a snapshot, a few at a time.

use std::{collections::VecDeque, time::Instant};

use race_logfile::{Change, Entry, LogId, Offset, Type};

use crate::format::{Latest, hash, split_supplied_key};
use crate::table::Frozen;
use crate::trigger::Trigger;
use crate::{Keyed, Keys, Member, Request, Role, SnapshotProgress, Whole};

/// An entry that the collector wants written. It must be observed before the next is asked for.
#[derive(Clone, Debug)]
pub struct Output {
    /// One of the types of snapshot entry.
    pub kind: Type,
    /// Its payload.
    pub payload: Vec<u8>,
    /// The number of the part that it is to end.
    pub ends_part: Option<u32>,
}

enum Job {
    /// A run, and the offsets of those of its fragments that are written.
    Run(Type, Frozen, Vec<Offset>),
    /// All runs of the snapshot with this number come before.
    Link(u64),
}

/// A whole snapshot's cut and offset. The greater is the better to start from.
type Landmark = Option<(Offset, Offset)>;

/// The snapshot state machine.
pub struct Collector {
    keys: Keys,
    trigger: Trigger,
    jobs: VecDeque<Job>,
    /// How many snapshots have runs that are frozen and not written.
    frozen_snapshots: usize,
    newest: Landmark,
    supplied: Landmark,
    needs_supplied: bool,
    /// The cut of a supplied snapshot that has been given out and not yet observed.
    released: Option<Offset>,
}

impl Collector {
    /// A collector for a log that is empty.
    pub fn new(id: LogId) -> Self {
        Self::resume(Keys::new(id))
    }

    /// A collector that carries on from the state at the log's end. Show it the log's last whole
    /// snapshots with [`recall`](Self::recall).
    pub fn resume(keys: Keys) -> Self {
        let (trigger, jobs) = Default::default();
        Self {
            keys,
            trigger,
            jobs,
            frozen_snapshots: 0,
            newest: None,
            supplied: None,
            needs_supplied: false,
            released: None,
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
    pub fn observe(&mut self, offset: Offset, entry: Entry<'_>) {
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
    ///
    /// A lookup in a large table is three cache misses, one after the other. Given several, the
    /// processor can work on them all at once.
    pub fn observe_changes(&mut self, changes: &[Change<'_>]) {
        let mut hashes = [0; 64];
        for changes in changes.chunk_by(|a, b| a.kind == b.kind).flat_map(|same| same.chunks(64)) {
            let (table, hashes) = (
                self.keys.tables.entry(changes[0].kind).or_default(),
                &mut hashes[..changes.len()],
            );
            hashes
                .iter_mut()
                .zip(changes)
                .for_each(|(into, change)| *into = hash(self.keys.seed, change.key));
            table.warm(hashes);
            for (change, &hash) in changes.iter().zip(&*hashes) {
                table.apply(hash, change.key, Latest::new(change.offset, change.is_delete));
            }
        }
    }

    #[cold]
    fn observe_own(&mut self, offset: Offset, kind: Type, key: Option<&[u8]>, payload: &[u8]) {
        match (kind, self.jobs.front_mut()) {
            (Type::FRAGMENT, Some(Job::Run(_, _, written))) => written.push(offset),
            (Type::KEYED_SNAPSHOT, Some(Job::Run(kind, ..))) => {
                self.keys.tables.entry(*kind).or_default().links.push(offset);
                self.jobs.pop_front();
                self.link_finished_snapshots();
            }
            (Type::SUPPLIED_SNAPSHOT, _) => {
                if let Some((kind, id)) = key.and_then(split_supplied_key) {
                    self.trigger.settle(id, kind, Some(offset));
                }
            }
            (Type::WHOLE_SNAPSHOT, _) => {
                self.released = None;
                Whole::decode(payload, offset).inspect(|whole| self.recall(offset, whole));
            }
            _ => {}
        }
    }

    /// Begins a snapshot at `cut`. Exactly the entries before it have been observed.
    pub fn begin(&mut self, cut: Offset, request: Request) {
        self.needs_supplied |= request.promises.is_some();
        let number =
            self.trigger.begin(Whole { cut, doubt: self.keys.doubt, ..Whole::default() }, request);
        for (&kind, table) in &mut self.keys.tables {
            self.jobs.extend(table.freeze(cut).map(|frozen| Job::Run(kind, frozen, Vec::new())));
        }
        self.jobs.push_back(Job::Link(number));
        self.frozen_snapshots += 1;
        self.link_finished_snapshots();
    }

    fn link_finished_snapshots(&mut self) {
        while let Some(&Job::Link(number)) = self.jobs.front() {
            self.jobs.pop_front();
            self.frozen_snapshots -= 1;
            let members = self.keys.tables.iter().filter_map(|(&kind, table)| {
                Some(Member { kind, role: Role::KEYED, link: *table.links.last()? })
            });
            self.trigger.runs_written(number, members);
        }
        if self.jobs.is_empty() {
            self.keys.tables.retain(|_, table| {
                table.purge();
                !table.is_empty()
            });
        }
    }

    /// The next entry to write, if any is ready.
    pub fn next_entry(&mut self) -> Option<Output> {
        if let Some((mut whole, ends_part)) = self.trigger.take_ready() {
            let is_newer = |&(cut, _): &(Offset, Offset)| cut > whole.cut;
            whole.newer = self.newest.filter(is_newer).map(|(_, offset)| offset);
            let supplied =
                self.supplied.filter(|landmark| is_newer(landmark) || !whole.is_supplied());
            whole.supplied = supplied.map(|(_, offset)| offset);
            whole.needs_supplied = self.needs_supplied;
            self.released = whole.is_supplied().then_some(whole.cut);
            return Some(Output { kind: Type::WHOLE_SNAPSHOT, payload: whole.encode(), ends_part });
        }
        let Job::Run(kind, frozen, written) = self.jobs.front_mut()? else { return None };
        let table = self.keys.tables.get_mut(kind)?;
        let (kind, payload) = match frozen.fragments.get_mut(written.len()) {
            Some(keys) => (Type::FRAGMENT, table.encode(&std::mem::take(keys))),
            None => {
                table.links.truncate(frozen.depth);
                let (beneath, fragments) = (table.links.last().copied(), std::mem::take(written));
                let keyed = Keyed {
                    kind: *kind,
                    cut: frozen.run.cut,
                    beneath,
                    count: frozen.run.count,
                    fragments,
                };
                (Type::KEYED_SNAPSHOT, keyed.encode())
            }
        };
        Some(Output { kind, payload, ends_part: None })
    }

    /// Whether [`next_entry`](Self::next_entry) has anything to give.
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

    /// An application that recovers from supplied snapshots needs the log from here on.
    pub fn needed_from(&self) -> Option<Offset> {
        self.supplied
            .map(|(cut, _)| cut)
            .into_iter()
            .chain(self.released)
            .chain(self.trigger.oldest_promised_cut())
            .min()
    }

    /// How far snapshots have got.
    pub fn progress(&self) -> SnapshotProgress {
        self.trigger.progress()
    }
}
