//! What the tests append. An entry's stamp is its id, and all else about it follows from that id,
//! so any entry that turns up can be checked byte for byte.

use std::collections::BTreeMap;

use fastrand::Rng;
use racelog::{AppendError, Dumpable, Logger, Offset, Ticket, Time, Type};

/// The type of the snapshots that the tests supply.
pub const SUPPLIED: Type = Type(1000);

/// Names an append: the how-manieth opening of the log, the thread, and the thread's own count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub run: u16,
    pub lane: u8,
    pub serial: u32,
}

impl Id {
    pub fn stamp(self) -> Time {
        Time(i64::from(self.run) << 40 | i64::from(self.lane) << 32 | i64::from(self.serial))
    }

    pub fn of(Time(stamp): Time) -> Self {
        Self { run: (stamp >> 40) as u16, lane: (stamp >> 32) as u8, serial: stamp as u32 }
    }
}

/// The ways to append.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Copy,
    Gather,
    CopyThen,
    Claim,
    ClaimAfterAbandoning,
    NoWait,
    Discardable,
    Dump,
}

/// Where in the state an entry goes. No two lanes share a type, and so none share a key.
pub type Slot = (Type, &'static [u8]);

/// The id of each live entry.
pub type State = BTreeMap<Slot, Id>;

#[derive(Clone, Copy, Debug)]
pub struct Script {
    pub seed: u64,
    /// The least size of the few entries that are meant to be too large for the queue.
    pub large_bytes: usize,
}

/// One append.
pub struct Line {
    pub id: Id,
    pub way: Way,
    pub kind: Type,
    pub key: Option<&'static [u8]>,
    pub is_delete: bool,
    pub payload_bytes: usize,
    dice: Rng,
}

impl Script {
    pub fn line(&self, id: Id) -> Line {
        const KEYS: [&[u8]; 5] = [b"", b"a", b"bb", b"a rather longer key", b"\0\0\0\0\0\0\0\0"];
        const WAYS: [Way; 10] = {
            use Way::*;
            let abandoning = ClaimAfterAbandoning;
            [Copy, Copy, Copy, Gather, CopyThen, Claim, abandoning, NoWait, Discardable, Dump]
        };
        let mut dice = Rng::with_seed(Rng::with_seed(self.seed ^ id.stamp().0 as u64).u64(..));
        let way = WAYS[dice.usize(..WAYS.len())];
        let may_be_large = matches!(way, Way::Copy | Way::Gather | Way::CopyThen | Way::Dump);
        let (payload_bytes, keys) = match dice.u8(..20) {
            // Under one key at most, so that the state stays smaller than what retention keeps.
            0 if may_be_large => (self.large_bytes + dice.usize(..256), &KEYS[..1]),
            1 | 2 => (dice.usize(..700), &KEYS[..2]),
            _ => (dice.usize(..80), &KEYS[..]),
        };
        let kind = Type(2 * u32::from(id.lane) + u32::from(keys.len() > 2 && dice.bool()));
        let key = dice.bool().then(|| keys[dice.usize(..keys.len())]);
        let is_delete = key.is_some() && dice.u8(..5) == 0;
        let payload_bytes = if is_delete { 0 } else { payload_bytes };
        Line { id, way, kind, key, is_delete, payload_bytes, dice }
    }

    /// Changes `state` as these entries do.
    pub fn apply(&self, state: &mut State, ids: impl IntoIterator<Item = Id>) {
        for line in ids.into_iter().map(|id| self.line(id)) {
            match line.slot() {
                Some(slot) if line.is_delete => state.remove(&slot),
                Some(slot) => state.insert(slot, line.id),
                None => None,
            };
        }
    }
}

impl Line {
    pub fn slot(&self) -> Option<Slot> {
        self.key.map(|key| (self.kind, key))
    }

    /// Some are all zeros, as the queue's free room and a forgotten sector are.
    pub fn payload(&self) -> Vec<u8> {
        let (mut dice, mut payload) = (self.dice.clone(), vec![0; self.payload_bytes]);
        if dice.u8(..4) > 0 {
            dice.fill(&mut payload);
        }
        payload
    }

    /// Appends the entry. If its way has them, `mid_claim` runs while a claim is half filled, and
    /// `inform` gets the offset.
    pub fn append(
        &self,
        logger: &Logger,
        mid_claim: impl FnOnce(),
        inform: impl Fn(Offset) + Send + 'static,
    ) -> Result<Ticket, AppendError> {
        let draft = logger.entry(self.kind).time(self.id.stamp());
        let draft = match self.key {
            Some(key) if self.is_delete => draft.delete(key),
            Some(key) => draft.key(key),
            None => draft,
        };
        let payload = self.payload();
        let (head, tail) = payload.split_at(payload.len() / 2);
        match self.way {
            Way::Copy => draft.copy(&payload),
            Way::Gather => draft.gather(&[head, &[], tail]),
            Way::CopyThen => draft.copy_then(&[&payload], inform),
            Way::NoWait => draft.no_wait().copy(&payload),
            Way::Discardable => draft.discardable().copy(&payload),
            Way::Dump => draft.dump(Fragments([head.into(), tail.into()], inform)),
            Way::Claim | Way::ClaimAfterAbandoning => {
                if self.way == Way::ClaimAfterAbandoning {
                    draft.claim(payload.len())?.copy_from_slice(&payload);
                }
                let mut claim = draft.claim(payload.len())?;
                claim[..head.len()].copy_from_slice(head);
                mid_claim();
                claim[head.len()..].copy_from_slice(tail);
                claim.commit()
            }
        }
    }
}

struct Fragments<F>([Vec<u8>; 2], F);

impl<F: Fn(Offset) + Send + 'static> Dumpable for Fragments<F> {
    fn fragment(&self, index: usize) -> Option<&[u8]> {
        self.0.get(index).map(Vec::as_slice)
    }

    fn inform_offset(&mut self, offset: Offset) {
        self.1(offset);
    }
}
