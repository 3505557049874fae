//! Real writers with eight threads, killed at random moments, one after another on the same log.

mod audit;
mod ledger;
mod victim;

use std::os::unix::fs::PermissionsExt;
use std::sync::OnceLock;
use std::time::Duration;
use std::{fs, path::Path, thread};

use race_tests::options;
use racelog::{GapCause, Log, Logger, Offset, Query, Reach};

use self::{audit::Audit, ledger::Phase, victim::Plan};
use crate::script::Script;
use crate::view::{self, Checked, Seen, View, require};
use crate::{dice, setting};

/// Then a new log begins, since each check reads all of it.
const KILLS_PER_LOG: u16 = 5;

/// What the kills have hit, to show that the tests reach what they are meant to.
#[derive(Debug, Default)]
struct Tally {
    kills: u64,
    by_sigsegv: u64,
    in_recovery: u64,
    in_close: u64,
    appends: u64,
    left_entries_in_queue: u64,
    left_crash_gaps: u64,
    left_discard_gaps: u64,
    left_expired_parts: u64,
    copies: u64,
    copies_in_doubt: u64,
}

impl Tally {
    /// Has `one_log` kill writers until this test has had its `fifths` of all kills.
    fn gather(test: u64, fifths: u64, one_log: impl Fn(&Path, u64, &mut Self) -> Checked) -> Self {
        let (mut dice, mut tally) = (dice(test), Self::default());
        while tally.kills < (setting("RACE_KILLS", 400) * fifths).div_ceil(5) {
            let scratch = tempfile::tempdir().unwrap();
            if let Err(violation) = one_log(&scratch.path().join("log"), dice.u64(..), &mut tally) {
                panic!("{violation:?}\nthe log is in {}", scratch.keep().display());
            }
        }
        println!("{tally:?}");
        assert!(tally.by_sigsegv > 0 && tally.in_recovery > 0 && tally.left_entries_in_queue > 0);
        assert!(tally.left_crash_gaps > 0 && tally.left_discard_gaps > 0);
        assert!(tally.copies_in_doubt <= 3 + tally.copies / 8);
        tally
    }

    fn count(&mut self, plan: &Plan, phase: Phase, was_unclean: bool, left: &View) {
        let has_gap = |cause| left.items.iter().any(|seen| seen.gap(cause).is_some());
        self.kills += 1;
        self.by_sigsegv += u64::from(plan.signal == libc::SIGSEGV);
        self.in_recovery += u64::from(phase == Phase::Opening && was_unclean);
        self.in_close += u64::from(phase == Phase::Closing);
        self.left_entries_in_queue += u64::from(left.ids().count() > left.offsets.len());
        self.left_crash_gaps += u64::from(has_gap(GapCause::Crash));
        self.left_discard_gaps += u64::from(has_gap(GapCause::Discarded));
        self.left_expired_parts += u64::from(left.has_expired);
    }
}

/// Kills writers and checks the log after each, then recovers it and checks it again.
fn kill_writers(dir: &Path, seed: u64, retains: bool, tally: &mut Tally) -> Checked<Audit> {
    let last = Plan::new(seed, KILLS_PER_LOG, retains);
    let (mut audit, mut is_unclean) = (Audit::new(last.script, retains), false);
    for plan in (0..KILLS_PER_LOG).map(|run| Plan::new(seed, run, retains)) {
        let ledger = plan.carry_out(dir);
        let (phase, attempts) = (ledger.phase(), ledger.attempts(plan.run));
        let checked = View::read(dir, &plan.script).and_then(|view| {
            // Once for each log, since it costs more than all the rest.
            if u64::from(plan.run) == seed % u64::from(KILLS_PER_LOG) {
                let is_same = compare_with_read_only_copy(dir, &plan.script, &view)?;
                tally.copies += 1;
                tally.copies_in_doubt += u64::from(!is_same);
            }
            audit.settle(view, &attempts)
        });
        checked.map_err(|violation| violation.after(format_args!("{phase:?} in {plan:?}")))?;
        tally.count(&plan, phase, is_unclean, audit.settled());
        tally.appends += ledger.begun();
        is_unclean = phase == Phase::Appending || is_unclean && phase == Phase::Opening;
    }

    let queued = (audit.settled().ids().count() - audit.settled().offsets.len()) as u64;
    let logger = options(&last.options).open(dir)?;
    let opening = *logger.opening();
    let is_right = (opening.recovered_entries, opening.unreadable_bytes) == (queued, 0);
    require!(is_right, Lost, "readers saw {queued} entries in the queue, but {opening:?}");
    logger.close()?;
    audit.settle(View::read(dir, &last.script)?, &[])?;
    view::verify(dir)?;
    Ok(audit)
}

/// Whether the copy reads as the log does. Now and then it has a gap more, since a claim that was
/// never announced can look like room that a live writer cleared during the copying.
fn compare_with_read_only_copy(dir: &Path, script: &Script, original: &View) -> Checked<bool> {
    if !dir.exists() {
        return Ok(true);
    }
    let (copy, files) = (dir.with_extension("copy"), view::files(dir));
    let set_mode = |path: &Path, mode| fs::set_permissions(path, PermissionsExt::from_mode(mode));
    fs::create_dir(&copy).unwrap();
    for (name, bytes) in &files {
        fs::write(copy.join(name), bytes).and_then(|()| set_mode(&copy.join(name), 0o444)).unwrap();
    }
    set_mode(&copy, 0o555).unwrap();
    let seen = view::items(&copy, script)?;
    let is_same = seen == view::items(dir, script)?;
    if is_same {
        require!(View::read(&copy, script)? == *original, Lost, "a copy has another state");
    } else {
        let ids = |items: &[Seen]| Vec::from_iter(items.iter().filter_map(Seen::id));
        let (found, all) = (ids(&seen), ids(&view::items(dir, script)?));
        let is_told = match found == all {
            true => seen.iter().any(|seen| seen.gap(GapCause::Absent).is_some()),
            false => {
                all.starts_with(&found) && seen.iter().any(|it| it.gap(GapCause::Crash).is_some())
            }
        };
        require!(is_told, Lost, "a copy reads differently");
    }
    view::verify(&copy)?;
    // Permissions would not stop root.
    require!(view::files(&copy) == files, Unreadable, "reading changed the copy");
    set_mode(&copy, 0o755).and_then(|()| fs::remove_dir_all(copy)).unwrap();
    Ok(is_same)
}

/// Follows the log in `dir` until `end` is known and reached.
fn follow(dir: &Path, script: &Script, end: &OnceLock<Offset>) -> Checked<Vec<Seen>> {
    let mut reader = Log::open(dir)?.read(&Query { reach: Reach::Written, ..Query::default() })?;
    let mut items = Vec::new();
    loop {
        while let Some(item) = reader.next()? {
            items.push(Seen::of(item, script)?);
        }
        let end = end.get();
        if !reader.wait(Duration::from_millis(if end.is_some() { 0 } else { 10 }))?
            && let Some(&end) = end
        {
            let position = reader.position();
            require!(position >= end, Lost, "the follower stopped at {position}, short of {end}");
            return Ok(items);
        }
    }
}

#[test]
fn every_accepted_entry_survives_a_kill_exactly_once() {
    Tally::gather(1, 2, |dir, seed, tally| kill_writers(dir, seed, false, tally).map(drop));
}

#[test]
fn with_retention_a_kill_leaves_an_exact_suffix_and_the_whole_state() {
    let one_log = |dir: &Path, seed, tally: &mut _| kill_writers(dir, seed, true, tally).map(drop);
    assert!(Tally::gather(2, 2, one_log).left_expired_parts > 0);
}

#[test]
fn a_follower_sees_every_entry_once_while_writers_are_killed_and_restarted() {
    Tally::gather(3, 1, |dir, seed, tally| {
        Logger::open(dir)?.close()?;
        let (script, end) =
            (Plan::new(seed, 0, false).script, std::sync::Arc::new(OnceLock::new()));
        // Not scoped, so that a panic below does not wait for it.
        let follower = {
            let (dir, end) = (dir.to_owned(), end.clone());
            thread::spawn(move || follow(&dir, &script, &end))
        };
        let audit = kill_writers(dir, seed, false, tally);
        end.get_or_init(|| audit.as_ref().map_or(Offset::ZERO, |audit| audit.settled().end));
        let (audit, followed) = (audit?, follower.join().unwrap()?);
        let all = &audit.settled().items;
        let differs = all.iter().zip(&followed).find(|(there, seen)| there != seen);
        require!(followed == *all, Lost, "the log and its follower differ: {differs:?}");
        Ok(())
    });
}
