//! The writer that gets killed: this test program, started again to run [`writer`].
#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use race_tests::{Call, HookedDisk, options};
use racelog::{AppendError, ErrorKind, Logger};

use super::ledger::{APPENDS_PER_LANE, LANES, Ledger, Phase, SharedLedger};
use crate::script::{Id, SUPPLIED, Script};

/// When a writer dies.
#[derive(Clone, Copy, Debug)]
enum Moment {
    /// Some time into its opening of the log.
    Opening,
    /// Just before this write or sync, which is most often one of recovery's.
    AtCall(u32),
    /// Some time after it has begun this many appends.
    Appending(u64),
    /// With a claim half filled, after as many.
    InClaim(u64),
    /// Some time after it has begun to close, while its threads still append.
    Closing(u64),
}

/// One life and death. Both processes work it out from the same three numbers.
#[derive(Debug)]
pub struct Plan {
    pub script: Script,
    pub run: u16,
    pub options: String,
    pub signal: i32,
    retains: bool,
    moment: Moment,
    delay: Duration,
}

impl Plan {
    pub fn new(seed: u64, run: u16, retains: bool) -> Self {
        let mut dice = Rng::with_seed(seed.wrapping_add(run.into()));
        let appends = dice.u64(..1500) >> dice.choice([0, 0, 0, 5]).unwrap();
        let moment = match dice.u8(..10) {
            0 => Moment::Opening,
            1 | 2 => Moment::AtCall(dice.u32(..20)),
            3 => Moment::InClaim(appends),
            4 => Moment::Closing(appends),
            _ => Moment::Appending(appends),
        };
        let options = format!(
            "queue-size={}K part-soft-limit={}K part-hard-limit=32K snapshot-every={}K \
             sync-interval={}ms retain-size={} reference-budget=16K full-timeout=1m",
            dice.choice([4, 16, 16, 64, 128]).unwrap(),
            dice.choice([8, 24, 32]).unwrap(),
            dice.choice([1, 4, 16]).unwrap(),
            dice.choice([1, 1000]).unwrap(),
            if retains { "192K" } else { "off" },
        );
        Self {
            script: Script { seed, large_bytes: 8 << 10 },
            run,
            options,
            signal: if dice.bool() { libc::SIGKILL } else { libc::SIGSEGV },
            retains,
            moment,
            delay: Duration::from_micros(dice.u64(..4000) >> dice.u8(..4)),
        }
    }

    /// Runs a writer on the log in `dir` until it is dead, and returns its ledger.
    pub fn carry_out(&self, dir: &Path) -> SharedLedger {
        let path = ledger_path(dir);
        let ledger = SharedLedger::map(&path);
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "kill::victim::writer", "--ignored", "--nocapture"]);
        command.env("VICTIM_PLAN", format!("{} {} {}", self.script.seed, self.run, self.retains));
        let mut child = command.env("VICTIM_LOG", dir).stdout(Stdio::null()).spawn().unwrap();

        let is_due = await_moment(&mut child, || match self.moment {
            Moment::Opening => ledger.phase() >= Phase::Opening,
            Moment::Appending(appends) => ledger.begun() > appends,
            Moment::Closing(_) => ledger.phase() >= Phase::Closing,
            Moment::AtCall(_) | Moment::InClaim(_) => false,
        });
        if is_due {
            thread::sleep(self.delay);
            send(child.id(), self.signal);
        }
        let status = child.wait().unwrap();
        assert_eq!(status.signal(), Some(self.signal), "the writer ended with {status}: {self:?}");
        std::fs::remove_file(path).unwrap();
        ledger
    }

    fn die(&self) {
        send(std::process::id(), self.signal);
    }
}

fn ledger_path(dir: &Path) -> PathBuf {
    dir.with_extension("ledger")
}

/// Returns false if the writer ends first.
fn await_moment(child: &mut Child, is_due: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(120);
    while child.try_wait().unwrap().is_none() {
        if is_due() {
            return true;
        }
        assert!(Instant::now() < deadline, "the writer hangs");
        thread::sleep(Duration::from_micros(500));
    }
    false
}

fn send(pid: u32, signal: i32) {
    // SAFETY: the call takes no pointers.
    assert_eq!(unsafe { libc::kill(pid as libc::pid_t, signal) }, 0);
}

#[test]
#[ignore = "not a test, but the process that the tests start and kill"]
fn writer() {
    let (Ok(plan), Some(dir)) = (env::var("VICTIM_PLAN"), env::var_os("VICTIM_LOG")) else {
        panic!("only the tests of kills can start this");
    };
    let [seed, run, retains] = plan.split(' ').collect::<Vec<_>>()[..] else { panic!("{plan}") };
    let plan = Plan::new(seed.parse().unwrap(), run.parse().unwrap(), retains.parse().unwrap());
    let plan = &*Box::leak(Box::new(plan));
    let ledger: &Ledger = Box::leak(Box::new(SharedLedger::map(&ledger_path(dir.as_ref()))));
    prepare_to_die();

    let mut options = options(&plan.options);
    if let Moment::AtCall(fatal) = plan.moment {
        let calls = AtomicU32::new(0);
        options.storage(HookedDisk::on_all(move |_, call| {
            if !matches!(call, Call::Read { .. }) && calls.fetch_add(1, Relaxed) == fatal {
                plan.die();
            }
            Ok(())
        }));
    }
    ledger.enter(Phase::Opening);
    let logger = &options.open(dir).unwrap();
    ledger.enter(Phase::Appending);
    thread::scope(|scope| {
        for lane in 0..LANES {
            scope.spawn(move || append(logger, plan, ledger, lane));
        }
        if let Moment::Closing(appends) = plan.moment {
            race_tests::eventually("it is time to close", || ledger.begun() > appends);
            ledger.enter(Phase::Closing);
            logger.close().unwrap();
            ledger.enter(Phase::Closed);
        }
    });
    loop {
        thread::park();
    }
}

/// A `SIGSEGV` is to end the process as it would a C program, but with no core file. A panic on
/// any thread is to end it in another way, and it is not to outlive the test.
fn prepare_to_die() {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("the writer {panic}");
        std::process::exit(101);
    }));
    // SAFETY: the calls take no pointers, and nothing here relies on catching a stack overflow.
    unsafe {
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
    }
}

fn append(logger: &Logger, plan: &Plan, ledger: &'static Ledger, lane: u8) {
    let mut dice = Rng::with_seed(plan.script.seed ^ u64::from(plan.run) << 8 ^ u64::from(lane));
    for serial in 0..APPENDS_PER_LANE {
        let id = Id { run: plan.run, lane, serial };
        let mid_claim = || match plan.moment {
            Moment::InClaim(appends) if ledger.begun() > appends => {
                // The other threads get entries in behind the claim.
                thread::sleep(plan.delay);
                plan.die();
            }
            _ => {}
        };
        let line = plan.script.line(id);
        ledger.begin(id);
        let outcome = line.append(logger, mid_claim, move |offset| ledger.inform(id, offset));
        ledger.end(id, outcome);
        match outcome {
            Ok(_) | Err(AppendError::Discarded | AppendError::Full) => {}
            Err(AppendError::Closed) if ledger.phase() >= Phase::Closing => return,
            Err(error) => panic!("{id:?} was refused: {error}"),
        }
        match now_and_then(logger, &mut dice) {
            Err(error) if error.kind() == ErrorKind::Closed => {}
            outcome => outcome.unwrap(),
        }
    }
}

fn now_and_then(logger: &Logger, dice: &mut Rng) -> racelog::Result<()> {
    match dice.u32(..1000) {
        0..4 => logger.snapshot(),
        4..8 => logger.snapshot_with(&[SUPPLIED])?.into_iter().try_for_each(|it| it.supply(b"all")),
        8..10 => logger.flush(),
        10 => logger.sync(),
        _ => Ok(()),
    }
}
