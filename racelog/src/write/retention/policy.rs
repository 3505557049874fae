//! Decides what retention does next. It works in steps, each of which frees about an eighth of
//! `retain-size` at most, and takes the first of these that applies:
//!
//! | If | Then |
//! |---|---|
//! | a run is half dead, and room is wanted or there is an age limit | it is rewritten |
//! | a small run follows one that has room | it is moved there |
//! | the oldest parts are too old, or too much and not the last quarter, and folding them frees room | they expire |
//! | it is still too much, and writes have been few | the run that is most dead is rewritten |

use std::time::Duration;

use race_logfile::base::{Base, BaseHeader};
use race_logfile::{BASE_NAME, Directory, PartHeader, Survey, layout::scratch_name};

use super::copier::CopyRules;
use super::fold::{self, Folder};
use super::inventory::Inventory;
use super::limits::RetentionLimits;
use crate::read::slowest_cursor;
use crate::{LogId, Offset, Result, Time};

/// What an application that recovers from supplied snapshots needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The log from here on.
    pub log_from: Option<Offset>,
    /// This snapshot on the disk, before the log that an older one needs goes.
    pub durable_past: Option<Offset>,
}

/// What a step leaves to do.
#[derive(Default)]
pub struct StepOutcome {
    /// The start of the log.
    pub start: Offset,
    /// It has changed something, so another step should follow at once.
    pub has_acted: bool,
    /// How much the steps that follow have to free. Less than zero, it is the room that is left.
    pub excess_bytes: i64,
    /// How long until the oldest part is too old.
    pub next_expiry: Option<Duration>,
    /// Why more is kept than was asked for.
    pub problem: Option<String>,
}

/// The oldest parts, as far as they should go now.
#[derive(Default)]
struct Expiring {
    last: Option<u32>,
    /// The header that follows each of those that are not folded yet.
    successors: Vec<PartHeader>,
    next_expiry: Option<Duration>,
    /// The cut of a supplied snapshot that keeps more from going.
    held_from: Option<Offset>,
    /// Their live entries would take more room in the base than they do packed.
    would_grow: bool,
}

/// Sees to it that the log is on the disk up to an offset, or says that it is not.
type MakeDurable<'a> = &'a dyn Fn(Offset) -> Result<bool>;

pub struct Retention {
    dir: Directory,
    limits: RetentionLimits,
    inventory: Option<Inventory>,
    /// It is loaded when it is first needed, and again after an error.
    folder: Option<Folder>,
    /// The last step folded parts, and that freed too little.
    has_folded_in_vain: bool,
}

impl Retention {
    pub fn new(dir: &Directory, limits: RetentionLimits) -> Self {
        Self { dir: dir.clone(), limits, inventory: None, folder: None, has_folded_in_vain: false }
    }

    /// Creates the base while there is room, so that parts can expire when there is none. Even with
    /// retention off: turning it on is what people do about a full disk.
    pub fn prepare(dir: &Directory, id: LogId, is_new_log: bool) -> Result<()> {
        dir.remove(&scratch_name(BASE_NAME))?;
        // A new log may find the base of an earlier attempt to begin it.
        if !is_new_log && dir.size_of(BASE_NAME)? > 0 {
            return Ok(());
        }
        BaseHeader::empty(id).commit(dir, &[])
    }

    /// Takes all steps in a log whose writer could not start for lack of room.
    pub fn make_room(mut self, log: &Survey, needs: Needs) -> Result<()> {
        let (current, is_durable) = (log.end().part, |offset| Ok(offset <= log.durable()));
        let mut inventory = Inventory::new(log.clone(), current)?;
        while self.step_in(&mut inventory, needs, &is_durable)?.has_acted {}
        Ok(())
    }

    /// A step beside a logger. `needs` were true when it was writing the part `current`. With
    /// `is_last`, no later step will make up for parts that this one does not know of.
    pub fn step(
        &mut self,
        current: u32,
        needs: Needs,
        is_last: bool,
        make_durable: MakeDurable<'_>,
    ) -> Result<StepOutcome> {
        let mut inventory = match self.inventory.take() {
            Some(mut known) => {
                (known.catch_up(current)? && (known.is_fresh() || !is_last)).then_some(known)
            }
            None => None,
        }
        .map_or_else(|| Inventory::new(Survey::open(self.dir.clone())?, current), Ok)?;
        let outcome = self.step_in(&mut inventory, needs, make_durable)?;
        self.inventory = Some(inventory);
        Ok(outcome)
    }

    fn step_in(
        &mut self,
        inventory: &mut Inventory,
        needs: Needs,
        make_durable: MakeDurable<'_>,
    ) -> Result<StepOutcome> {
        let base_bytes = inventory.log.open_base()?.map_or(0, |base| base.size_bytes());
        if self.excess_bytes(inventory, base_bytes) > 0 {
            inventory.note_packing()?;
        }
        let excess_bytes = self.excess_bytes(inventory, base_bytes);
        let (cursors, slowest) = slowest_cursor(&inventory.log);
        let rules = CopyRules { full_bytes: self.limits.run_bytes(base_bytes), cursors };

        // On a full disk this fails, and parts without keys can still go.
        let tidied = self.tidy(&inventory.log, excess_bytes > 0, rules);
        let mut expiring = Expiring::default();
        let has_acted = matches!(tidied, Ok(true)) || {
            expiring = self.choose(inventory, excess_bytes, rules.full_bytes, needs)?;
            self.expire(inventory, &expiring, needs, make_durable, rules)?
                || tidied?
                || excess_bytes > 0 && self.squeeze(&inventory.log, rules)?
        };

        let mut outcome = StepOutcome { has_acted, ..StepOutcome::default() };
        if has_acted {
            let base_bytes = inventory.log.open_base()?.map_or(0, |base| base.size_bytes());
            outcome.excess_bytes = self.excess_bytes(inventory, base_bytes);
            if outcome.excess_bytes > 0 {
                let floor = inventory.floor(self.limits.least_history_bytes())?;
                let spare_bytes = inventory.total_bytes().saturating_sub(floor.size_bytes);
                outcome.excess_bytes = outcome.excess_bytes.min(spare_bytes as i64);
            }
            self.has_folded_in_vain = outcome.excess_bytes > 0 && !expiring.successors.is_empty();
        } else {
            outcome.excess_bytes = excess_bytes.min(0);
            outcome.next_expiry = expiring.next_expiry;
            outcome.problem = match expiring.held_from {
                Some(cut) => Some(format!(
                    "the log from {cut} on is kept, because the newest supplied snapshot needs it: supply a newer one, or release it"
                )),
                None if expiring.would_grow => Some(
                    "more than retain-size is kept, because the state would take more room in the base than the packed parts that hold it: raise the limit, or delete keys".into(),
                ),
                None if excess_bytes > 0 => self.why_too_large(base_bytes, cursors, slowest),
                None => None,
            };
        }
        outcome.start = inventory.log.start();
        Ok(outcome)
    }

    fn excess_bytes(&self, inventory: &Inventory, base_bytes: u64) -> i64 {
        let limit = self.limits.size_bytes.unwrap_or(u64::MAX).min(i64::MAX as u64 / 2);
        base_bytes.saturating_add(inventory.total_bytes()).min(i64::MAX as u64) as i64
            - limit as i64
    }

    /// Works on the base. After an error, the files are put in order and the base is read anew.
    fn with_folder<T>(
        &mut self,
        log: &Survey,
        rules: CopyRules,
        work: impl FnOnce(&mut Folder) -> Result<T>,
    ) -> Result<T> {
        let loaded = self.folder.take().map_or_else(|| Folder::load(log, rules), Ok);
        let worked = loaded.and_then(|mut folder| Ok((work(&mut folder)?, folder)));
        if worked.is_err()
            && let Ok(Some(base)) = Base::open(&self.dir, log.id())
        {
            // The first error is the one to report, and the next attempt does this again.
            let _ = fold::remove_leftovers(&self.dir, &base);
        }
        let (outcome, folder) = worked?;
        self.folder = Some(folder);
        Ok(outcome)
    }

    /// Rewriting runs that are half dead copies no more than folding has written.
    fn tidy(&mut self, log: &Survey, wants_room: bool, rules: CopyRules) -> Result<bool> {
        let was_loaded = self.folder.is_some();
        if !was_loaded && !wants_room {
            return Ok(false);
        }
        // Under a size limit alone, dead entries are in nobody's way until room is wanted.
        let is_eager = wants_room || self.limits.age.is_some();
        self.with_folder(log, rules, |folder| {
            let best = folder.usage.best_rewrite(rules.cursors);
            let ripe = best.filter(|best| is_eager && best.frees_one_in(1)).map(|best| best.index);
            match ripe.or_else(|| folder.usage.straggler(rules.full_bytes)) {
                Some(index) => folder.rewrite(index, rules).map(|()| true),
                // Loading can change the base too.
                None => Ok(!was_loaded),
            }
        })
    }

    /// Spends the writes that have been saved up on a run that is less than half dead.
    fn squeeze(&mut self, log: &Survey, rules: CopyRules) -> Result<bool> {
        self.with_folder(log, rules, |folder| {
            // Savings of long ago must not pay for a storm of writes now.
            folder.allowance_bytes = folder.allowance_bytes.min(8 * rules.full_bytes as i64);
            match folder.usage.best_rewrite(rules.cursors) {
                Some(best) if best.frees_one_in(7) && folder.allowance_bytes > 0 => {
                    folder.rewrite(best.index, rules).map(|()| true)
                }
                _ => Ok(false),
            }
        })
    }

    fn choose(
        &self,
        inventory: &mut Inventory,
        excess_bytes: i64,
        step_bytes: u64,
        needs: Needs,
    ) -> Result<Expiring> {
        let (mut wanted_bytes, mut floor) = (excess_bytes.max(0) as u64, 0);
        if wanted_bytes > 0 {
            floor = inventory.floor(self.limits.least_history_bytes())?.part;
            // Where the base takes all that tiny parts free, each would get syncs of its own.
            wanted_bytes =
                wanted_bytes.max(if self.has_folded_in_vain { step_bytes / 8 } else { 0 });
        }
        let would_grow = !inventory.folding_frees_room(floor)?;
        let (start, mut expiring) =
            (inventory.log.start(), Expiring { would_grow, ..Expiring::default() });
        let (mut taken_bytes, mut read_bytes) = (0, 0);
        for part in inventory.parts() {
            let is_too_much = taken_bytes < wanted_bytes && part.number < floor && !would_grow;
            let is_folded = part.number <= start.part;
            let ends_step = read_bytes + part.plain_bytes > step_bytes
                || !is_folded && expiring.successors.is_empty();
            if expiring.last.is_some() && ends_step || !is_too_much && self.limits.age.is_none() {
                break;
            }
            // A part that is not in the chain, or whose successor's header is damaged, goes with the next.
            let successor = inventory.successor(part)?;
            let Some(next) = successor.filter(|next| is_folded || next.previous_end > start) else {
                continue;
            };
            if !is_too_much {
                expiring.next_expiry = self.time_left(inventory, &next)?;
                if expiring.next_expiry != Some(Duration::ZERO) {
                    break;
                }
            }
            expiring.next_expiry = None;
            expiring.held_from =
                needs.log_from.filter(|cut| !is_folded && cut.part <= next.previous_end.part);
            if expiring.held_from.is_some() {
                break;
            }
            taken_bytes += part.size_bytes;
            read_bytes += part.plain_bytes;
            expiring.last = Some(part.number);
            expiring.successors.extend((!is_folded).then_some(next));
        }
        Ok(expiring)
    }

    /// How long until the part before `successor` is too old.
    fn time_left(&self, inventory: &Inventory, successor: &PartHeader) -> Result<Option<Duration>> {
        let Some(limit) = self.limits.age else { return Ok(None) };
        let left = |since: Time| {
            let age = Time::now().0.saturating_sub(since.0).max(0);
            limit.saturating_sub(Duration::from_nanos(age as u64))
        };
        Ok(Some(match left(successor.created) {
            Duration::ZERO => Duration::ZERO,
            _ => left(inventory.last_write_before(successor)?),
        }))
    }

    fn expire(
        &mut self,
        inventory: &mut Inventory,
        expiring: &Expiring,
        needs: Needs,
        make_durable: MakeDurable<'_>,
        rules: CopyRules,
    ) -> Result<bool> {
        let Some(last) = expiring.last else { return Ok(false) };
        // A rewrite that failed may have changed the base all the same.
        let has_base = inventory.log.open_base()?.is_some();
        let log = &inventory.log;
        let Some(first_kept) = expiring.successors.last() else {
            // They were restored, or a crash came between their fold and their deletion.
            log.base().commit_in_place(&self.dir)?;
            return inventory.delete_through(last).map(|()| true);
        };
        // The part that becomes the first must outlast a power cut, its declarations included.
        let next =
            log.part_after(first_kept.number).map_or(Ok(None), |next| log.part_header(next))?;
        let needed = next.map_or(log.end(), |next| next.previous_end).min(log.end());
        if !make_durable(needed.max(needs.durable_past.map_or(Offset::ZERO, |at| at.plus(1))))? {
            return Ok(false);
        }
        if !(has_base && fold::pass_over(log, &expiring.successors)?) {
            self.with_folder(log, rules, |folder| folder.fold(log, first_kept, rules)).map_err(|error| {
                error.and("the oldest part has keyed entries, and cannot expire until they are in the base")
            })?;
        }
        inventory.log.open_base()?;
        inventory.delete_through(inventory.log.start().part).map(|()| true)
    }

    fn why_too_large(
        &self,
        base_bytes: u64,
        cursors: Offset,
        slowest: Option<String>,
    ) -> Option<String> {
        let limit = self.limits.size_bytes?;
        if base_bytes <= limit / 2 {
            return Some(format!(
                "more than retain-size ({limit} bytes) is kept, because the oldest part is needed for a quarter of that to be history"
            ));
        }
        let mut problem = format!(
            "the state takes {base_bytes} bytes, which is too much for retain-size ({limit} bytes): a quarter of that stays history all the same"
        );
        let held_bytes = self.folder.as_ref()?.usage.held_delete_bytes(cursors);
        if let Some(name) = slowest.filter(|_| held_bytes > base_bytes / 8) {
            problem +=
                &format!("; {held_bytes} bytes are deletes that the cursor {name} has not passed");
        }
        Some(problem)
    }
}
