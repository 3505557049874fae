//! The names of a log's files. They are made and parsed here alone.

use std::ops::Range;

use crate::{LogId, Offset};

/// The writer's lock and progress.
pub const STATUS_NAME: &str = "race.status";
/// The list of the base's runs, and how much of the log has expired.
pub const BASE_NAME: &str = "race.base";
/// The time index.
pub const INDEX_NAME: &str = "race.idx";
/// The queue, where it lies beside the parts.
pub const QUEUE_NAME: &str = "race.queue";
/// The declarations in force.
pub const TYPES_NAME: &str = "race.types";
/// The lock of a packer. It is empty, and stays as a sign that parts may shrink.
pub const PACK_NAME: &str = "race.pack";
/// The timelines that the status has no room for.
pub const TIMELINES_NAME: &str = "race.timelines";
/// The directory of the cursors.
pub const CURSORS_NAME: &str = "cursors";

pub(crate) const PART_NUMBERS: Range<u32> = 1..u32::MAX;

const EARLIER_BASE_SUFFIX: &str = ".base";
const TORN_SUFFIX: &str = ".torn";
const PACKING_SUFFIX: &str = ".packing";
const SCRATCH_SUFFIX: &str = ".new";

/// The name of a part.
pub fn part_name(number: u32) -> String {
    format!("race_{number:06}.log")
}

/// The name of one of the base's runs.
pub fn run_name(number: u64) -> String {
    format!("{BASE_NAME}.{number}")
}

/// The name of a base that another has replaced, and that ends in the part `number`.
pub fn earlier_base_name(number: u32) -> String {
    format!("race_{number:06}{EARLIER_BASE_SUFFIX}")
}

/// The name under which recovery sets aside a part that lay beyond a torn tail.
pub fn torn_part_name(number: u32) -> String {
    part_name(number) + TORN_SUFFIX
}

/// The name under which a packer writes a part, before that replaces the plain one.
pub fn packing_name(number: u32) -> String {
    part_name(number) + PACKING_SUFFIX
}

/// The directory into which a mirror sets aside what its target had beyond `fork`. `attempt` counts
/// from 1, to find a name that is free.
pub fn aside_name(fork: Offset, attempt: u32) -> String {
    let name = format!("fork-{}-{}", fork.part, fork.byte);
    if attempt > 1 { format!("{name}.{attempt}") } else { name }
}

/// The name under which a file is filled, before it replaces `name`.
pub fn scratch_name(name: &str) -> String {
    format!("{name}{SCRATCH_SUFFIX}")
}

/// The name of a queue in a directory of its own. It holds [`Status::home`](crate::Status::home)
/// as well as the id, so that a copy of the log never takes the original's queue away.
pub fn distant_queue_name(id: LogId, home: u64) -> String {
    format!("race_{id}_{home:x}.queue")
}

/// What a name in a log's directory stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileName {
    /// The part with this number.
    Part(u32),
    /// See [`torn_part_name`].
    TornPart(u32),
    /// The base's run with this number.
    Run(u64),
    /// See [`earlier_base_name`].
    EarlierBase(u32),
    /// A part that recovery had not finished writing, or an earlier base that a mirror had not.
    ScratchPart,
    /// See [`packing_name`].
    PackingPart,
    /// One of the files of which a log has one, or its cursors.
    Fixed,
}

impl FileName {
    /// `None` for a name that is not a log's.
    pub fn parse(name: &str) -> Option<Self> {
        if let Some(part) = name.strip_suffix(TORN_SUFFIX) {
            part_number(part).map(Self::TornPart)
        } else if let Some(part) = name.strip_suffix(SCRATCH_SUFFIX) {
            part_number(part).or(earlier_base_number(part)).map(|_| Self::ScratchPart)
        } else if let Some(number) = earlier_base_number(name) {
            Some(Self::EarlierBase(number))
        } else if let Some(part) = name.strip_suffix(PACKING_SUFFIX) {
            part_number(part).map(|_| Self::PackingPart)
        } else if [
            STATUS_NAME,
            PACK_NAME,
            BASE_NAME,
            INDEX_NAME,
            QUEUE_NAME,
            TYPES_NAME,
            TIMELINES_NAME,
            CURSORS_NAME,
        ]
        .contains(&name)
        {
            Some(Self::Fixed)
        } else {
            part_number(name).map(Self::Part).or_else(|| run_number(name).map(Self::Run))
        }
    }
}

fn earlier_base_number(name: &str) -> Option<u32> {
    part_number(&format!("{}.log", name.strip_suffix(EARLIER_BASE_SUFFIX)?))
}

fn run_number(name: &str) -> Option<u64> {
    name.rsplit_once('.')?.1.parse().ok().filter(|&number| run_name(number) == name)
}

pub(crate) fn part_number(name: &str) -> Option<u32> {
    let number = name.strip_prefix("race_")?.strip_suffix(".log")?.parse().ok()?;
    (PART_NUMBERS.contains(&number) && part_name(number) == name).then_some(number)
}
