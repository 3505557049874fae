//! Kills the writer, the sender and the receiver at random, with a real sshd between the two.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::{sync::mpsc, thread, time::Duration};

use race_tests::{child, eventually, options, tally};
use racelog::{ErrorKind, Log};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::setting;
use crate::site::{Background, RACE, Site};
use crate::sshd::{HOST, Sshd};

const MOST_KILLS_OF_ONE_LOG: usize = 25;

/// Kills the newest remote end for `dir`, of those that have left their pids in a file. The last
/// one there may have ended long ago: a killed mirror's ssh can arrive after its successor's.
pub fn kill_remote_end(pid_file: &Path, dir: &str) -> bool {
    let kill = |pid: &str| {
        let process = pidfd_open(Pid::from_raw(pid.parse().ok()?)?, PidfdFlags::empty()).ok()?;
        let words = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        (words.starts_with(RACE) && words.ends_with(&format!("\0{dir}\0"))).then_some(())?;
        pidfd_send_signal(process, Signal::KILL).ok()
    };
    fs::read_to_string(pid_file).is_ok_and(|pids| pids.lines().rev().find_map(kill).is_some())
}

/// Records steps for ever, and notes each for which the wait for the mirror has succeeded.
fn write(dir: &Path) -> ! {
    let pairs = "retain-size=96K pack=on queue-size=64K full-timeout=1m sync-interval=5ms";
    let logger = options(pairs).open(dir.join("log")).unwrap();
    let mut confirmed =
        File::options().create(true).append(true).open(dir.join("confirmed")).unwrap();
    let (tickets, waiting) = mpsc::channel();
    thread::scope(|scope| {
        let logger = &logger;
        scope.spawn(move || {
            for (step, ticket) in waiting {
                match logger.wait_cursor("standby", ticket, Duration::MAX) {
                    Ok(()) => confirmed.write_all(&u64::to_le_bytes(step)).unwrap(),
                    Err(error) if error.kind() == ErrorKind::Missed => {}
                    Err(error) => {
                        eprintln!("{error}");
                        std::process::exit(1)
                    }
                }
            }
        });
        for step in tally::audit(&dir.join("log")).1.. {
            tickets.send((step, tally::record_one(logger, step))).unwrap();
            thread::sleep(Duration::from_millis(1));
        }
    });
    unreachable!()
}

struct Trial<'a> {
    site: Site,
    sshd: &'a Sshd,
    pid_file: &'a Path,
    is_pushed: bool,
    has_retention: bool,
    writer: Option<Background>,
    mirror: Option<Background>,
}

impl Trial<'_> {
    fn remote_dir(&self) -> String {
        self.site.path(if self.is_pushed { "standby" } else { "log" }).display().to_string()
    }

    /// Starts what does not run. A mirror may end only if its predecessor still holds a lock.
    fn keep_running(&mut self) {
        let (site, remote) = (&self.site, format!("{HOST}:{}", self.remote_dir()));
        let writer = self.writer.get_or_insert_with(|| {
            Background(child::command(site.path("")).stdout(Stdio::null()).spawn().unwrap())
        });
        assert_eq!(writer.0.try_wait().unwrap(), None, "the writer has failed");
        if self.mirror.take_if(|mirror| mirror.0.try_wait().unwrap().is_some()).is_some() {
            let said = fs::read_to_string(site.path("said")).unwrap();
            assert!(said.lines().last().unwrap().contains(" process"), "{said}");
        }
        self.mirror.get_or_insert_with(|| {
            let mut command = site.command("mirror --follow --cursor standby -o pack=on --rsh");
            command.arg(self.sshd.rsh()).args(self.has_retention.then_some("-oretain-size=256K"));
            command.args(if self.is_pushed { ["log", &remote] } else { [&remote, "standby"] });
            Background(command.stderr(File::create(site.path("said")).unwrap()).spawn().unwrap())
        });
    }

    fn confirmed(&self) -> Vec<u64> {
        let bytes = fs::read(self.site.path("confirmed")).unwrap_or_default();
        bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    }

    fn await_confirmation(&mut self) {
        let size = |this: &Self| fs::metadata(this.site.path("confirmed")).map_or(0, |it| it.len());
        let before = size(self);
        eventually("a wait has succeeded", || {
            self.keep_running();
            size(self) > before
        });
    }

    fn kill_any(&mut self, dice: &mut fastrand::Rng) {
        match dice.u8(..3) {
            0 => self.writer = None,
            1 => self.mirror = None,
            _ => eventually("there is a remote end", || {
                self.keep_running();
                kill_remote_end(self.pid_file, &self.remote_dir())
            }),
        }
    }

    fn let_retention_overtake(&mut self) {
        self.keep_running();
        self.mirror = None;
        let end = self.site.log("log").end();
        while let start = self.site.log("log").start()
            && start <= end
        {
            eventually("the source has expired more", || {
                thread::sleep(Duration::from_millis(20));
                self.site.log("log").start() > start
            });
        }
    }

    fn check(&self) {
        let (confirmed, site) = (self.confirmed(), &self.site);
        let ((mirrored, count), end) = (site.audit("standby"), site.log("standby").end());
        assert!(end <= site.log("log").durable(), "the target is ahead");
        tally::assert_agree(&mirrored, &site.audit("log").0);
        // Only the target's own retention may take an entry that it has confirmed.
        let start = site.log("standby").start();
        let kept = mirrored.iter().find(|(_, entry)| entry.offset > Some(start));
        let kept_from = if self.has_retention { kept.map_or(count, |(&step, _)| step) } else { 0 };
        for step in confirmed {
            assert!(step < kept_from || mirrored.contains_key(&step), "{step} was confirmed");
        }
    }

    /// Returns how many waits have succeeded.
    fn run(mut self, kills: usize, dice: &mut fastrand::Rng) -> usize {
        self.site.logger("log", "").close().unwrap();
        self.await_confirmation();
        for kill in 0..kills {
            if kill == kills / 2 {
                self.let_retention_overtake();
            }
            // Some kills hit a process that is starting, and the others one that is at work.
            if dice.bool() {
                self.await_confirmation()
            } else {
                self.keep_running()
            }
            thread::sleep(Duration::from_micros(dice.u64(..60_000)));
            self.kill_any(dice);
            self.check();
        }
        self.await_confirmation();
        (self.writer, self.mirror) = (None, None);
        let standby = self.site.path("standby");
        eventually("the standby is free", || Log::open(&standby).unwrap().writer().is_none());
        let count = self.site.audit("standby").1;
        // The last receiver may not have got as far as its lock.
        eventually("the standby is promoted", || match options("").open(&standby) {
            Err(error) if error.kind() == ErrorKind::Locked => false,
            opened => opened.unwrap().close().map(|()| true).unwrap(),
        });
        let (mirrored, promoted_count) = self.site.audit("standby");
        let confirmed = self.confirmed();
        let is_there =
            |step: &u64| mirrored.contains_key(step) || self.has_retention && *step < count;
        assert!(promoted_count == count && confirmed.iter().all(is_there));
        confirmed.len()
    }
}

#[test]
fn no_kill_mixes_loses_or_invents_anything() {
    if let Some(dir) = child::dir() {
        write(&dir);
    }
    let (home, mut dice) = (Site::new(), fastrand::Rng::with_seed(1));
    let pid_file = home.path("pid");
    home.script(
        "wrapper",
        &format!("#!/bin/sh\necho $$ >>{}\nexec {RACE} \"$@\"", pid_file.display()),
    );
    // A copy that another process has made cannot be open for writing in a fork of this one.
    let mut install = std::process::Command::new("install");
    crate::site::finish(0, install.args([home.path("wrapper"), home.path("race")]));
    let sshd = Sshd::start(&home.path("ssh"), &home.path(""));

    let kills = setting("RACE_MIRROR_KILLS", 40);
    let (trials, mut confirmed) = (kills.div_ceil(MOST_KILLS_OF_ONE_LOG).max(4), 0);
    for number in 0..trials {
        let trial = Trial {
            site: Site::new(),
            sshd: &sshd,
            pid_file: &pid_file,
            is_pushed: number % 2 == 0,
            has_retention: number % 4 >= 2,
            writer: None,
            mirror: None,
        };
        confirmed += trial.run(kills.div_ceil(trials), &mut dice);
    }
    println!("{kills} kills, and {confirmed} waits that succeeded");
}
