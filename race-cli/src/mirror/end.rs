//! One end of a mirror, and the hidden command that runs it on another machine.

use std::ffi::OsString;
use std::io::{stdin, stdout};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use racelog::mirror::{MirrorEvent, MirrorLink, MirrorPipes, MirrorSource, MirrorTarget};
use racelog::{Error, ErrorKind, Offset, Options};

use super::ticker::Ticker;
use crate::interrupt::Interrupt;
use crate::report::{Outcome, warn};

/// The exit status of a remote target that speaks, after a failure that may pass: `EX_TEMPFAIL`.
pub const TRY_AGAIN: i32 = 75;
const TARGET_OPTIONS: [&str; 4] = ["retain-size", "retain-age", "pack", "file-mode"];

#[derive(Args)]
pub struct EndArgs {
    /// At the end, wait for more, across restarts of the writer and outages of the link
    #[arg(short, long)]
    pub follow: bool,

    /// Keep this cursor of the source at the end of what the target has synced
    #[arg(long, value_name = "NAME")]
    cursor: Option<String>,

    /// Move entries that the target has and the source lacks into a log of their own, in the target
    #[arg(long)]
    pub set_aside: bool,

    /// Set the target's retain-size, retain-age, pack or file-mode
    #[arg(short = 'o', value_name = "NAME=VALUE")]
    options: Vec<String>,

    /// The mirror has been connected before
    #[arg(long, hide = true)]
    pub resumed: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Side {
    Source,
    Target,
}

impl EndArgs {
    pub fn options(&self) -> racelog::Result<Options> {
        let mut options = Options::new();
        for pair in &self.options {
            options.set_pair(pair)?;
            let name = pair.split('=').next().unwrap_or_default().trim();
            if !TARGET_OPTIONS.contains(&name) {
                let known = TARGET_OPTIONS.join(", ");
                let message = format!("{name} is an option of a writer; a mirror has {known}");
                return Err(Error::new(ErrorKind::InvalidOption, message));
            }
        }
        Ok(options)
    }

    pub fn source(&self, dir: &Path) -> MirrorSource {
        MirrorSource { dir: dir.into(), follow: self.follow, cursor: self.cursor.clone() }
    }

    pub fn target(&self, dir: &Path) -> racelog::Result<MirrorTarget> {
        Ok(MirrorTarget { dir: dir.into(), options: self.options()?, set_aside: self.set_aside })
    }

    pub fn run(
        &self,
        side: Side,
        dir: &Path,
        pipes: MirrorPipes,
        stop: &dyn Fn() -> bool,
        ticker: &mut Ticker,
    ) -> racelog::Result<Offset> {
        let mut report = |event: MirrorEvent<'_>| ticker.show(event);
        let link = MirrorLink::new(pipes, stop, &mut report)?;
        match side {
            Side::Source => self.source(dir).send(link),
            Side::Target => self.target(dir)?.receive(link),
        }
    }

    /// A lock may still be held by the remote end of the connection that was lost.
    pub fn may_retry(&self, error: &Error) -> bool {
        use ErrorKind::{Closed, DiskFull, Io, Locked, TimedOut};
        self.follow
            && self.resumed
            && matches!(error.kind(), Closed | TimedOut | Io | DiskFull | Locked)
    }

    /// What makes race on another machine that end.
    pub fn arguments(&self, side: Side, dir: &Path, speaks: bool) -> Vec<OsString> {
        let mut all = vec!["mirror-end".to_owned()];
        let mut flag = |name: &str, is_set: bool| all.extend(is_set.then(|| name.into()));
        flag("--follow", self.follow);
        flag("--speak", speaks);
        flag("--resumed", speaks && self.resumed);
        flag("--set-aside", self.set_aside && matches!(side, Side::Target));
        match side {
            Side::Source => all.extend(self.cursor.iter().map(|name| format!("--cursor={name}"))),
            Side::Target => all.extend(self.options.iter().map(|pair| format!("-o{pair}"))),
        }
        let side = if matches!(side, Side::Source) { "source" } else { "target" };
        all.into_iter().map(OsString::from).chain([side.into(), "--".into(), dir.into()]).collect()
    }
}

/// Be one end of `race mirror`, on standard input and output
#[derive(Args)]
pub struct MirrorEnd {
    side: Side,
    dir: PathBuf,

    #[command(flatten)]
    ends: EndArgs,

    /// Report on standard error. Otherwise the other end does
    #[arg(long)]
    speak: bool,
}

impl MirrorEnd {
    pub fn run(mut self) -> Result<Outcome> {
        let interrupt = Interrupt::catch()?;
        let (input, output) =
            (stdin().as_fd().try_clone_to_owned()?, stdout().as_fd().try_clone_to_owned()?);
        let mut ticker = if self.speak { Ticker::new() } else { Ticker::silent() };
        let (pipes, stop) = (MirrorPipes { input, output }, || interrupt.requested());
        let error = match self.ends.run(self.side, &self.dir, pipes, &stop, &mut ticker) {
            Ok(end) => return Ok(ticker.finish(end)),
            Err(_) if !self.speak => return Ok(Outcome::Failed),
            Err(error) => error,
        };
        self.ends.resumed |= ticker.end_connection();
        if !self.ends.may_retry(&error) {
            return Err(error.into());
        }
        warn(error);
        std::process::exit(TRY_AGAIN)
    }
}
