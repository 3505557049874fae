//! The real code on a simulated disk: [`cuts`] of the power at every step, [`faults`] in every
//! call, and [`omissions`] of syncs that the checks must catch.

mod batches;
mod cuts;
mod disk;
mod faults;
mod machine;
mod mirror;
mod model;
mod omissions;
mod packing;
mod rig;
mod upgrade;
mod writer;
