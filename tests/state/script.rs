//! What can happen to a log, and the strategies that make it up.

use proptest::{collection::vec, prelude::*, sample::Index};
use racelog::{Time, Type};

use crate::files::Harm;

pub const SECOND: i64 = 1_000_000_000;
pub const YEAR_1970: Time = Time(0);
pub const YEAR_2020: Time = Time(1_577_836_800 * SECOND);
pub const YEAR_2099: Time = Time(4_070_908_800 * SECOND);

pub const KINDS: [Type; 3] = [Type(1), Type(2), Type(3)];

#[derive(Clone, Copy, Debug)]
pub enum Stamp {
    Repeat,
    Tick,
    StepBack(i64),
    /// This entry alone gets a wild stamp.
    Jump(Time),
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Append,
    Put(u8),
    Delete(u8),
    Collect,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub kind: Type,
    pub change: Change,
    pub stamp: Stamp,
    pub payload_bytes: usize,
}

#[derive(Clone, Debug)]
pub enum Step {
    Write(Write),
    Declare(Type, u8),
    Flush,
    Snapshot,
    /// Requests a snapshot with two promised members.
    Promise,
    Keep(Index),
    Break(Index),
}

#[derive(Clone, Debug)]
pub enum Ending {
    Close,
    /// The disk stops taking writes, so these entries stay in the queue.
    Crash(Vec<Write>),
}

/// One writer's life.
#[derive(Clone, Debug)]
pub struct Run {
    pub limits: String,
    pub retain_bytes: Option<u32>,
    pub steps: Vec<Step>,
    pub ending: Ending,
    /// What happens to the index afterwards.
    pub harm: Option<Harm>,
}

fn kind() -> impl Strategy<Value = Type> {
    prop_oneof![6 => Just(KINDS[0]), 2 => Just(KINDS[1]), 1 => Just(KINDS[2])]
}

/// A few keys change often, and most seldom.
fn key() -> impl Strategy<Value = u8> {
    prop_oneof![0..3_u8, 0..24_u8]
}

fn stamp(wildness: u32) -> impl Strategy<Value = Stamp> {
    let future = |seconds| Stamp::Jump(Time(YEAR_2099.0 + seconds * SECOND));
    prop_oneof![
        80 => Just(Stamp::Repeat),
        16 => Just(Stamp::Tick),
        3 => (1..4_i64).prop_map(Stamp::StepBack),
        2 => Just(Stamp::Jump(YEAR_1970)),
        wildness => (0..3_i64).prop_map(future),
    ]
}

fn write(wildness: u32) -> impl Strategy<Value = Write> {
    let change = prop_oneof![
        3 => Just(Change::Append),
        10 => key().prop_map(Change::Put),
        3 => key().prop_map(Change::Delete),
        1 => Just(Change::Collect),
    ];
    let size = prop_oneof![60 => 0..100_usize, 1 => 1000..5000_usize];
    (kind(), change, stamp(wildness), size).prop_map(|(kind, change, stamp, payload_bytes)| Write {
        kind,
        change,
        stamp,
        payload_bytes,
    })
}

fn step(wildness: u32, promises: u32) -> impl Strategy<Value = Step> {
    prop_oneof![
        80 => write(wildness).prop_map(Step::Write),
        3 => (kind(), 0..3_u8).prop_map(|(kind, version)| Step::Declare(kind, version)),
        3 => Just(Step::Flush),
        12 => Just(Step::Snapshot),
        3 * promises => Just(Step::Promise),
        6 * promises => any::<Index>().prop_map(Step::Keep),
        promises => any::<Index>().prop_map(Step::Break),
    ]
}

fn run(wildness: u32, promises: u32) -> impl Strategy<Value = Run> {
    let limits =
        (1024..6000, prop_oneof![Just(0), 0..4000], 1024..8192).prop_map(|(soft, more, every)| {
            format!("part-soft-limit={soft} part-hard-limit={} snapshot-every={every}", soft + more)
        });
    let ending = prop_oneof![
        3 => Just(Ending::Close),
        1 => vec(write(wildness), 0..6).prop_map(Ending::Crash),
    ];
    let retain_bytes = proptest::option::weighted(0.6, 1..20_000_u32);
    let harm = proptest::option::weighted(0.25, Harm::any());
    (limits, retain_bytes, vec(step(wildness, promises), 0..120), ending, harm).prop_map(
        |(limits, retain_bytes, steps, ending, harm)| Run {
            limits,
            retain_bytes,
            steps,
            ending,
            harm,
        },
    )
}

/// A stamp of 2099 keeps states at a time off the snapshots, and a supplied snapshot holds
/// retention up. So many scripts do without the one or the other.
pub fn script() -> impl Strategy<Value = Vec<Run>> {
    prop_oneof![
        vec(run(0, 0), 1..5),
        vec(run(0, 1), 1..5),
        vec(run(1, 1), 1..5),
        vec(run(1, 0), 1..5),
        vec(run(20, 0), 1..5),
    ]
}
