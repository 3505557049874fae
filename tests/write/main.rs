//! The write path: every way to append, the one order, a full queue, and the waits.

mod allocation;
mod completion;
mod dumpables;
mod full_queue;
mod neighbours;
mod opening;
mod order;
mod panics;
mod round_trip;
mod scribbles;
mod turns;

use racelog::Type;

const KIND: Type = Type(7);
