//! Counts each whole snapshot's outstanding members, and releases it at zero. A member can come at
//! any time, so snapshots complete out of sequence and none waits for another.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use race_logfile::{Offset, Type};

use crate::{Member, Role, Whole};

/// A request for a whole snapshot.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The snapshots that the application will supply for it.
    pub promises: Option<Promises>,
    /// The number of the part that it is to end.
    pub ends_part: Option<u32>,
    /// The application has no more need of the snapshots that it has promised so far.
    pub releases_supplied: bool,
}

/// Members that come from the application.
#[derive(Clone, Debug)]
pub struct Promises {
    /// What tells this request from others, in the keys of the entries that supply them.
    pub id: u64,
    /// Their types, each once.
    pub kinds: Vec<Type>,
    /// When to stop waiting for them, if ever.
    pub deadline: Option<Instant>,
}

/// How far snapshots have got. They are numbered from 1 as they begin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SnapshotProgress {
    /// The highest that has begun.
    pub begun: u64,
    /// The highest that is written, with none outstanding below it.
    pub settled: u64,
}

struct Pending {
    whole: Whole,
    request: Request,
    awaits_runs: bool,
}

impl Pending {
    fn promised(&self) -> &[Type] {
        self.request.promises.as_ref().map_or(&[], |promises| &promises.kinds)
    }

    fn outstanding(&self) -> usize {
        usize::from(self.awaits_runs) + self.promised().len()
    }

    fn deadline(&self) -> Option<Instant> {
        self.request.promises.as_ref().filter(|promises| !promises.kinds.is_empty())?.deadline
    }
}

#[derive(Default)]
pub struct Trigger {
    begun: u64,
    pending: BTreeMap<u64, Pending>,
    /// The numbers of those with nothing outstanding.
    ready: VecDeque<u64>,
}

impl Trigger {
    /// Returns the new snapshot's number.
    pub fn begin(&mut self, whole: Whole, request: Request) -> u64 {
        self.begun += 1;
        self.pending.insert(self.begun, Pending { whole, request, awaits_runs: true });
        self.begun
    }

    pub fn runs_written(&mut self, number: u64, members: impl Iterator<Item = Member>) {
        if let Some(pending) = self.pending.get_mut(&number) {
            pending.whole.members.extend(members);
            pending.awaits_runs = false;
            self.ready.extend((pending.outstanding() == 0).then_some(number));
        }
    }

    /// Settles a promise, with the supplied entry's offset or without. A late one changes nothing.
    pub fn settle(&mut self, id: u64, kind: Type, link: Option<Offset>) {
        for (&number, pending) in &mut self.pending {
            if let Some(promises) =
                pending.request.promises.as_mut().filter(|promises| promises.id == id)
                && let Some(index) = promises.kinds.iter().position(|&promised| promised == kind)
            {
                promises.kinds.swap_remove(index);
                let role = if link.is_some() { Role::SUPPLIED } else { Role::MISSING };
                pending.whole.members.push(Member { kind, role, link: link.unwrap_or_default() });
                return self.ready.extend((pending.outstanding() == 0).then_some(number));
            }
        }
    }

    /// Gives up on the promises that are due by `now`, or without a time on all.
    pub fn give_up(&mut self, now: Option<Instant>) {
        let is_due = |pending: &&Pending| {
            now.is_none_or(|now| pending.deadline().is_some_and(|due| due <= now))
        };
        let due = self
            .pending
            .values()
            .filter(is_due)
            .filter_map(|pending| pending.request.promises.clone());
        for promises in due.collect::<Vec<_>>() {
            promises.kinds.iter().for_each(|&kind| self.settle(promises.id, kind, None));
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.pending.values().filter_map(Pending::deadline).min()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// A snapshot with nothing outstanding, and the request for it.
    pub fn take_ready(&mut self) -> Option<(Whole, Request)> {
        let pending = self.pending.remove(&self.ready.pop_front()?)?;
        Some((pending.whole, pending.request))
    }

    /// The oldest cut for which the application has promised something.
    pub fn oldest_promised_cut(&self) -> Option<Offset> {
        self.pending
            .values()
            .find(|pending| pending.request.promises.is_some())
            .map(|pending| pending.whole.cut)
    }

    pub fn progress(&self) -> SnapshotProgress {
        let settled = self.pending.keys().next().map_or(self.begun, |lowest| lowest - 1);
        SnapshotProgress { begun: self.begun, settled }
    }
}
