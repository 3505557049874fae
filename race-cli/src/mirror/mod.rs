//! `race mirror`: starts the two ends, here or through ssh, and starts them again after an outage.

mod address;
mod end;
mod ticker;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use racelog::mirror::{MirrorPipes, copy};
use racelog::{Error, ErrorKind};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::address::{Address, RemoteShell};
pub use self::end::MirrorEnd;
use self::end::{EndArgs, Side, TRY_AGAIN};
use self::ticker::Ticker;
use crate::interrupt::Interrupt;
use crate::report::{Outcome, warn};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a remote end gets to close its log, once the link has ended.
const GRACE: Duration = Duration::from_secs(5);
/// The exit status of ssh when it has no connection, or has lost it.
const SSH_FAILED: i32 = 255;
/// That of a shell that lacks the command.
const NOT_FOUND: i32 = 127;
const NOT_FOUND_HINT: &str = "if race is not on that machine's PATH, give --remote-race";

/// Keep an exact copy of a log on another disk or machine
///
/// The target gets all that is durable, with the same id and offsets, and can be read while it grows. A second run goes
/// on from the target's end. Opening the target for writing promotes it. The exit status is 3 if the source is damaged,
/// or if its retention has overtaken the mirror.
#[derive(Args)]
pub struct MirrorCommand {
    /// The log: a directory, or HOST:DIR
    #[arg(value_hint = ValueHint::DirPath)]
    source: OsString,

    /// Its mirror: a directory, or HOST:DIR
    #[arg(value_hint = ValueHint::DirPath)]
    target: OsString,

    #[command(flatten)]
    ends: EndArgs,

    /// The command that reaches a host, such as 'ssh -p 2222'
    #[arg(long, value_name = "COMMAND", default_value = "ssh")]
    rsh: String,

    /// Where race is on the other machine
    #[arg(long, value_name = "PATH", default_value = "race")]
    remote_race: PathBuf,
}

/// How one connection has ended.
enum Attempt {
    Over(Outcome),
    Failed { error: Error, is_unreachable: bool },
}

impl MirrorCommand {
    pub fn run(mut self) -> Result<Outcome> {
        let places = [Address::parse(&self.source)?, Address::parse(&self.target)?];
        self.ends.options()?;
        let (interrupt, mut ticker) = (Interrupt::catch()?, Ticker::new());
        let (mut pause, mut last_said) = (FIRST_PAUSE, String::new());
        loop {
            let (error, is_unreachable) = match self.attempt(&places, &interrupt, &mut ticker)? {
                Attempt::Over(outcome) => return Ok(outcome),
                Attempt::Failed { error, is_unreachable } => (error, is_unreachable),
            };
            if interrupt.requested() {
                break;
            }
            if ticker.end_connection() {
                // The user's consent was for the target as it was then. By now it may have been promoted.
                (self.ends.resumed, self.ends.set_aside) = (true, false);
                (pause, last_said) = (FIRST_PAUSE, String::new());
            }
            if !(self.ends.follow && is_unreachable || self.ends.may_retry(&error)) {
                return Err(error.into());
            }
            if last_said != error.to_string() {
                last_said = error.to_string();
                warn(format_args!("{error}; trying again"));
            }
            let time = Timespec::try_from(pause).ok();
            let _ = poll(&mut [PollFd::new(&interrupt, PollFlags::IN)], time.as_ref());
            if interrupt.requested() {
                break;
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        if !self.ends.follow {
            bail!("the mirror was interrupted. Run again to go on");
        }
        Ok(ticker.outcome())
    }

    fn attempt(
        &self,
        [source, target]: &[Address; 2],
        interrupt: &Interrupt,
        ticker: &mut Ticker,
    ) -> Result<Attempt> {
        let (ends, stop) = (&self.ends, || interrupt.requested());
        let shell = RemoteShell { command: &self.rsh, program: &self.remote_race };
        let start = |side, place: &Address, speaks, pipes| {
            shell.start(place, &ends.arguments(side, &place.dir, speaks), pipes)
        };
        let [for_source, for_target] = MirrorPipes::pair()?;
        let (outcome, mut remote) = match (source.is_remote(), target.is_remote()) {
            (false, false) => {
                let (source, target) = (ends.source(&source.dir), ends.target(&target.dir)?);
                (copy(&source, &target, &stop, &mut |event| ticker.show(event)), None)
            }
            (true, false) => {
                let remote = start(Side::Source, source, false, for_source)?;
                (ends.run(Side::Target, &target.dir, for_target, &stop, ticker), Some(remote))
            }
            (false, true) => {
                let remote = start(Side::Target, target, false, for_target)?;
                (ends.run(Side::Source, &source.dir, for_source, &stop, ticker), Some(remote))
            }
            (true, true) => {
                let source = start(Side::Source, source, false, for_source)?;
                let target = start(Side::Target, target, true, for_target)?;
                return Ok(await_both([source, target], ends, interrupt, ticker));
            }
        };
        let status = remote.as_mut().and_then(reap);
        Ok(match outcome {
            Ok(end) => Attempt::Over(ticker.finish(end)),
            Err(error) if status == Some(NOT_FOUND) => {
                Attempt::Failed { error: error.and(NOT_FOUND_HINT), is_unreachable: false }
            }
            Err(error) => {
                let is_unreachable =
                    status == Some(SSH_FAILED) && error.kind() == ErrorKind::Closed;
                Attempt::Failed { error, is_unreachable }
            }
        })
    }
}

/// With both ends elsewhere, their bytes only pass through this machine, and the target does the talking.
fn await_both(
    [mut source, mut target]: [Child; 2],
    ends: &EndArgs,
    stop: &Interrupt,
    ticker: &mut Ticker,
) -> Attempt {
    while !stop.requested() && target.try_wait().is_ok_and(|status| status.is_none()) {
        std::thread::sleep(Duration::from_millis(20));
    }
    if stop.requested() {
        // The target closes its log when it sees the link end.
        let _ = source.kill();
    }
    let statuses = [reap(&mut source), reap(&mut target)];
    // From here, nobody can tell whether the target has been reached, and so whether the leave to set
    // its tail aside still holds.
    let is_unreachable = statuses.contains(&Some(SSH_FAILED)) && !ends.set_aside;
    let error = Error::new(ErrorKind::Closed, "the mirror's ends have lost each other");
    match statuses[1] {
        Some(0) => Attempt::Over(Outcome::Done),
        Some(3) => Attempt::Over(Outcome::Damaged),
        _ if statuses.contains(&Some(NOT_FOUND)) => {
            Attempt::Failed { error: error.and(NOT_FOUND_HINT), is_unreachable: false }
        }
        Some(1 | 2) if !is_unreachable && !stop.requested() => Attempt::Over(Outcome::Failed),
        status => {
            if status == Some(TRY_AGAIN) || is_unreachable {
                ticker.assume_connection();
            }
            Attempt::Failed { error, is_unreachable }
        }
    }
}

/// Waits for a remote end whose link has ended, and returns its exit status. An ssh that hangs on has failed.
fn reap(remote: &mut Child) -> Option<i32> {
    let began = Instant::now();
    while began.elapsed() < GRACE {
        if let Some(status) = remote.try_wait().ok()? {
            return status.code();
        }
        std::thread::sleep(Duration::from_millis(1).max(began.elapsed() / 8));
    }
    remote.kill().and_then(|()| remote.wait()).ok()?.code().or(Some(SSH_FAILED))
}
