//! The collector as a state machine, with no logger round it.

mod rig;
mod runs;
mod trigger;
