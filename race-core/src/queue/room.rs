//! The room in the queue and in the reference budget: how much of it an append may use, and the
//! lines in which appends wait for it.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use race_logfile::Header;

use super::{Dumpable, Position, Producer, Queue, RESERVED, waiters::Waiters};
use crate::{Config, Levels, sys::threads::shielded};

/// What an append may have to wait for.
#[derive(Clone, Copy)]
pub enum Room {
    Queue,
    Budget,
}

pub struct Limits {
    /// The bytes of the queue that each kind of record must leave free.
    pub discardable_spare: u64,
    pub ordinary_spare: u64,
    pub message_spare: u64,
    /// The largest record that the queue takes.
    pub max_record_bytes: u64,
    budget: Levels,
}

impl Limits {
    pub(super) fn new(capacity: u64, config: &Config) -> Self {
        let (reserve, levels) = (capacity / 16, config.queue_strategy.levels(capacity));
        let full_bytes = levels.full_bytes.clamp(reserve, capacity - reserve);
        Self {
            discardable_spare: capacity - levels.discard_bytes.min(full_bytes),
            ordinary_spare: capacity - full_bytes,
            message_spare: reserve / 2,
            max_record_bytes: (capacity / 2).min(full_bytes),
            budget: config.queue_strategy.levels(config.reference_budget_bytes),
        }
    }
}

#[derive(Default)]
pub(super) struct Rooms {
    /// One line for each [`Room`].
    waiters: [Waiters; 2],
    referenced_bytes: AtomicU64,
    /// The budget is kept for those who wait for it.
    is_budget_reserved: AtomicBool,
}

impl Producer {
    /// Counts a Dumpable's bytes against the budget, if they fit. One that is larger goes in alone.
    pub fn try_reference(&self, bytes: u64, is_discardable: bool, is_first_waiter: bool) -> bool {
        let Levels { discard_bytes, full_bytes } = self.limits.budget;
        let level = if is_discardable { discard_bytes } else { full_bytes };
        let add = |held: u64| (held == 0 || held + bytes <= level).then_some(held + bytes);
        (is_first_waiter || !self.rooms.is_budget_reserved.load(Relaxed))
            && self.rooms.referenced_bytes.fetch_update(AcqRel, Acquire, add).is_ok()
    }

    /// Waits in the line for `room`. See [`Waiters::wait`] for `look`.
    pub fn wait_in_line(&self, room: Room, look: impl FnMut(bool) -> Option<Duration>) {
        self.rooms.waiters[room as usize].wait(look, || self.set_reserved(room, false));
    }

    /// Where the room ends. It moves whenever the queue drains.
    pub fn limit(&self) -> Position {
        self.ring.limit()
    }
}

impl Queue {
    pub fn referenced_bytes(&self) -> u64 {
        self.rooms.referenced_bytes.load(Acquire)
    }

    /// Gives a Dumpable's bytes back to the budget.
    pub fn unreference(&self, bytes: usize) {
        self.rooms.referenced_bytes.fetch_sub(bytes as u64, Release);
    }

    /// Drops a Dumpable, and then unreferences it.
    pub fn release_dumpable(&self, header: &Header, value: Box<dyn Dumpable>) {
        shielded(|| drop(value));
        self.unreference(header.payload_bytes());
    }

    /// Tells the waiters that they may have to give up. Each that does tells the next.
    pub fn wake_waiters(&self) {
        self.rooms.waiters.iter().for_each(Waiters::wake_first);
    }

    /// The consumer has made room, or has found the queue empty.
    pub fn offer_room(&self) {
        // One producer can refill a round. More would only take the processor from the consumer.
        let is_ample = self.level() <= self.limits.max_record_bytes;
        for room in [Room::Queue, Room::Budget] {
            self.rooms.waiters[room as usize].offer(is_ample, || self.set_reserved(room, true));
        }
    }

    fn set_reserved(&self, room: Room, is_reserved: bool) {
        match room {
            Room::Queue if is_reserved => self.ring.raise(RESERVED),
            Room::Queue => _ = self.ring.lower(RESERVED),
            Room::Budget => self.rooms.is_budget_reserved.store(is_reserved, Relaxed),
        }
    }
}
