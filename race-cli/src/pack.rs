//! `race pack`.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueHint};
use indicatif::HumanBytes;
use racelog::{ErrorKind, PackReport, Packer};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::interrupt::Interrupt;
use crate::report::{Outcome, count, progress, warn};

const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };
/// Each attempt on a full disk may pack most of a part in vain.
const PAUSE_AFTER_FAILURE: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };

/// Compress the finished parts of a log, in place
///
/// Entries and offsets stay as they are, and all commands read a packed log as they do a plain one. It may run while the
/// log is written or read, and may be killed at any moment. A part with damage in it is left alone, and the exit status is then 3.
#[derive(Args)]
pub struct Pack {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// Go on packing parts as they are finished, until interrupted
    #[arg(short, long)]
    follow: bool,
}

impl Pack {
    pub fn run(self) -> Result<Outcome> {
        let interrupt = Interrupt::catch()?;
        let mut packer = Packer::open(&self.dir)?;
        if self.follow {
            return follow(packer.sparing_last_part(), &interrupt);
        }
        let report = pack(&mut packer, &interrupt)?;
        if report.parts > 0 {
            say(&savings(&report));
        } else if report.refusals.is_empty() && !interrupt.requested() {
            say(
                "nothing to pack: no finished part is plain, and the last is finished only in a closed log",
            );
        }
        anyhow::ensure!(!interrupt.requested(), "interrupted");
        Ok(outcome(&report.refusals))
    }
}

fn follow(mut packer: Packer, interrupt: &Interrupt) -> Result<Outcome> {
    let mut refusals = Vec::new();
    while !interrupt.requested() {
        let pause = match pack(&mut packer, interrupt) {
            Ok(report) => {
                if report.parts > 0 {
                    say(&savings(&report));
                }
                let (damage, failures): (Vec<_>, Vec<_>) =
                    report.refusals.into_iter().partition(is_damage);
                refusals.extend(damage);
                if failures.is_empty() { PAUSE } else { PAUSE_AFTER_FAILURE }
            }
            Err(error) if error.kind() == ErrorKind::Locked => PAUSE,
            Err(error) if error.kind() == ErrorKind::DiskFull => {
                warn(error.and("trying again in a while"));
                PAUSE_AFTER_FAILURE
            }
            Err(error) => return Err(error.into()),
        };
        // A signal ends it early, one way or the other.
        let _ = poll(&mut [PollFd::new(interrupt, PollFlags::IN)], Some(&pause));
    }
    Ok(outcome(&refusals))
}

fn is_damage(refusal: &racelog::Error) -> bool {
    refusal.kind() == ErrorKind::Damaged
}

fn outcome(refusals: &[racelog::Error]) -> Outcome {
    match refusals.iter().all(is_damage) {
        true => Outcome::damaged_if(!refusals.is_empty()),
        false => Outcome::Failed,
    }
}

/// Packs the finished parts that a writer with `pack=on` had not got to. Its entries are safe anyway.
pub fn catch_up(dir: &Path, interrupt: &Interrupt) {
    let packed = Packer::open(dir).and_then(|it| pack(&mut it.sparing_last_part(), interrupt));
    if let Err(error) = packed {
        warn(error.and("some parts are not packed yet"));
    }
}

/// Packs what is due, with a progress bar, until it is done or interrupted.
pub fn pack(packer: &mut Packer, interrupt: &Interrupt) -> racelog::Result<PackReport> {
    let mut bar = None;
    let report = packer.pack(|done_bytes, total_bytes| {
        bar.get_or_insert_with(|| progress("packing"))(done_bytes, total_bytes);
        if interrupt.requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    drop(bar);
    report.refusals.iter().for_each(warn);
    Ok(report)
}

fn savings(&PackReport { parts, plain_bytes, packed_bytes, .. }: &PackReport) -> String {
    format!(
        "packed {} from {} to {} ({:.1}%), which saves {}",
        count(parts, "part", "parts"),
        HumanBytes(plain_bytes),
        HumanBytes(packed_bytes),
        100.0 * packed_bytes as f64 / plain_bytes as f64,
        HumanBytes(plain_bytes.saturating_sub(packed_bytes)),
    )
}

/// The work does not depend on whether anybody reads this.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
