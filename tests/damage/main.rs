//! Each shape of damage, a disk that is full, and the log that every release must open.

mod allocations;
mod base;
mod copies;
mod entries;
mod full_disk;
mod kept;
mod lock;
mod packed;
mod parts;
mod queue;
mod search;
mod sidecars;
mod snapshots;
mod specimen;
mod torn_tail;
