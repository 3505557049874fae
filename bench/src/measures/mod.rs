//! The measures, each with its targets. docs/performance.md says what each timing includes.

mod calls;
mod cores;
mod follow;
mod keys;
mod long_logs;
mod mirror;
mod operating;
mod packing;
mod rate;
mod records;
mod retention;
mod scan;
mod search;
mod state;
mod statements;
mod tables;

use anyhow::Result;

use crate::figure::Figure;
use crate::suite::Suite;

pub struct Measure {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Suite) -> Result<Vec<Figure>>,
}

const fn measure(
    name: &'static str,
    about: &'static str,
    run: fn(&Suite) -> Result<Vec<Figure>>,
) -> Measure {
    Measure { name, about, run }
}

/// The last four share two long logs, which would crowd the page cache of any measure after them.
pub const MEASURES: &[Measure] = &[
    measure("rate-32", "entries a second at 32 B, 1 thread", |suite| rate::tiny(suite, 1)),
    measure("rate-32x4", "the same with 4 threads", |suite| rate::tiny(suite, 4)),
    measure("rate-128", "entries a second at 128 B, 1 thread", |suite| rate::small(suite, 1)),
    measure("rate-128x4", "the same with 4 threads", |suite| rate::small(suite, 4)),
    measure("rate-1k", "bytes a second at 1 KiB, copied", rate::copied),
    measure("reference", "bytes a second at 1 MiB, by reference", rate::by_reference),
    measure("sustained", "4 GiB with the final sync", rate::sustained),
    measure("threads", "64 threads against 4", rate::crowded),
    measure(
        "cores",
        "a producer on each core, against what the cost of a cache line predicts",
        cores::model,
    ),
    measure("commit", "durable commits a second, 1 thread", |suite| rate::commits(suite, 1, 1.0)),
    measure("commit-x8", "the same with 8 threads", |suite| rate::commits(suite, 8, 2.0)),
    measure("burst-32", "call time in bursts at 32 B", |suite| calls::bursts(suite, 32)),
    measure("burst-128", "call time in bursts at 128 B", |suite| calls::bursts(suite, 128)),
    measure("alone", "call time at 10,000 a second while the files are written back", calls::alone),
    measure("statement-calls", "a statement's call time in bursts", statements::calls),
    measure("statement-rate", "statements a second, against plain appends", statements::rate),
    measure("statement-off", "the time of a disabled statement", statements::disabled),
    measure("statement-cat", "statements a second that race cat renders", statements::cat),
    measure(
        "record-calls",
        "call time of described structs, against plain appends",
        records::calls,
    ),
    measure("scan", "checked scan at 128 B", scan::checked),
    measure("tables", "structs a second into polars, pyarrow and Parquet", tables::rates),
    measure("table-types", "memory of an export of 3,000 and of 300 types", tables::types),
    measure("grep", "--grep in 1 GB of lines, plain and packed, against ripgrep", search::grep),
    measure("filters", "--level and --where in 1 GB, against a bare scan", search::filters),
    measure("merge", "memory of a merge of 100 logs", search::merge),
    measure("puts", "puts over 100,000 keys against appends", keys::puts),
    measure("batch", "a batch of three puts against three puts", keys::batches),
    measure(
        "snapshot-size",
        "a snapshot of 1,000 changes against one of 1 M keys",
        keys::snapshot_size,
    ),
    measure("key-memory", "memory for each of 1 M keys", keys::memory),
    measure("snapshot-wait", "puts that wait, at 1 M a second over 1 M keys", keys::waits),
    measure("retain-keys", "retention at 1 M puts a second, 500,000 and 5 M keys", retention::keys),
    measure(
        "retain-parts",
        "a part switch under retention, 1,000 and 10,000 parts",
        retention::parts,
    ),
    measure("key-steps", "the logger's longest step while keys grow to 5 M", state::longest_step),
    measure("state", "the whole state and recovery against a scan", state::whole),
    measure("late-stamp", "the state at a time after one stamp far ahead", state::after_late_stamp),
    measure(
        "pack-size",
        "bytes an entry in packed parts, against zstd, mcap and NanoLog",
        packing::sizes,
    ),
    measure(
        "pack-speed",
        "packing on one core, and a checked scan against mcap with zstd",
        packing::speeds,
    ),
    measure("pack-calls", "call time while a packer is at work", packing::calls),
    measure(
        "pack-seek",
        "time seek, one-key state and memory in 1 GB and 10 GB packed",
        packing::long_logs,
    ),
    measure("follow", "time from an append to a follower in another process", follow::delay),
    measure("idle", "processor time of an idle writer and follower", follow::idle),
    measure("status", "race status on 10,000 parts and on one", operating::status),
    measure(
        "page-cache",
        "what 4 GiB leave in the page cache, and their rate",
        operating::page_cache,
    ),
    measure("mirror", "a mirror catches up, against cp and rsync", mirror::catch_up),
    measure("mirror-wait", "a wait for a mirror, against commits and round trips", mirror::wait),
    measure("mirror-calls", "call time beside a mirror", mirror::calls),
    measure("memory", "a writer's resident memory at 1 GB and 10 GB", long_logs::writer_memory),
    measure("seek", "time seek, one-key state and reopening at 1 GB and 10 GB", long_logs::lookups),
    measure("reverse", "the last 100 entries at 1 GB and 10 GB", search::reverse),
    measure(
        "tool-memory",
        "memory of race cat, race export and Python at 1 GB and 10 GB",
        long_logs::tool_memory,
    ),
    measure("mirror-long", "resuming a mirror, and its memory, at 1 GB and 10 GB", mirror::long),
];
