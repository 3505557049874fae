//! Decides which parts expire, and deletes them once the base stands in for them.

use std::time::Duration;

use race_core::{Appender, LockedLog};
use race_logfile::base::{BaseHeader, BaseWriter};
use race_logfile::{BASE_NAME, INDEX_NAME};
use race_logfile::{Directory, PartHeader, STATUS_NAME, Survey, part_name};

use super::fold;
use crate::{Offset, Options, Result, Time};

/// What an application that recovers from supplied snapshots needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The log from here on.
    pub log_from: Option<Offset>,
    /// This snapshot on the disk, before the log that an older one needs goes.
    pub durable_past: Option<Offset>,
}

/// What a pass leaves to do.
#[derive(Default)]
pub struct PassOutcome {
    /// The start of the log.
    pub start: Offset,
    /// How long until the oldest part is too old.
    pub next_expiry: Option<Duration>,
    /// Why more is kept than was asked for.
    pub problem: Option<String>,
}

#[derive(Clone)]
pub struct Retention {
    dir: Directory,
    age: Option<Duration>,
    size_bytes: Option<u64>,
}

impl Retention {
    /// `None` if retention is off.
    pub fn new(dir: &Directory, options: &Options) -> Option<Self> {
        let (age, size_bytes) = (options.retain_age, options.retain_bytes);
        (age.is_some() || size_bytes.is_some()).then(|| Self { dir: dir.clone(), age, size_bytes })
    }

    /// Creates the base while there is room, so that parts can expire when there is none. Even with
    /// retention off: turning it on is what people do about a full disk.
    pub fn prepare(dir: &Directory, locked: &LockedLog) -> Result<()> {
        dir.remove(&format!("{BASE_NAME}.new"))?;
        // A new log may find the base of an earlier attempt to begin it.
        if locked.log().is_some() && dir.size_of(BASE_NAME)? > 0 {
            return Ok(());
        }
        dir.replace(BASE_NAME, |file| {
            BaseWriter::new(file, BaseHeader::empty(locked.id())).finish()
        })
    }

    /// A pass over a log whose writer could not start for lack of room.
    pub fn make_room(&self, log: &Survey, needs: &Needs) -> Result<()> {
        self.pass(log.clone(), log.end().part, needs, |offset| Ok(offset <= log.durable()))
            .map(drop)
    }

    /// A pass while the logger runs. `needs` were true when it was writing `current_part`.
    pub fn pass_beside_writer(
        &self,
        current_part: u32,
        needs: &Needs,
        appender: &Appender,
    ) -> Result<PassOutcome> {
        let log = Survey::open(self.dir.clone())?;
        self.pass(log, current_part, needs, |offset| {
            appender.wait_durable_offset(offset).map(|()| true)
        })
    }

    /// Lets parts expire until the limits hold. `make_durable` sees to it that the log is on the
    /// disk up to an offset, or says that it is not.
    fn pass(
        &self,
        mut log: Survey,
        current_part: u32,
        needs: &Needs,
        make_durable: impl Fn(Offset) -> Result<bool>,
    ) -> Result<PassOutcome> {
        loop {
            self.sweep(log.base())?;
            let (successors, outlook) = self.choose(&log, current_part, needs)?;
            let Some(last) = successors.last() else { return Ok(outlook) };
            // The part that becomes the first must outlast a power cut, its declarations included.
            let next =
                log.part_after(last.number).map_or(Ok(None), |next| log.part_header(next))?;
            let needed = next.map_or(log.end(), |next| next.previous_end).min(log.end());
            if !make_durable(needed.max(needs.durable_past.map_or(Offset::ZERO, |at| at.plus(1))))?
            {
                return Ok(outlook);
            }
            fold::expire(&log, &successors)?;
            log.open_base()?;
        }
    }

    /// The headers of the parts that follow those that should expire now, in order.
    fn choose(
        &self,
        log: &Survey,
        current_part: u32,
        needs: &Needs,
    ) -> Result<(Vec<PartHeader>, PassOutcome)> {
        let parts = &log.parts()[..log.parts().partition_point(|&part| part <= current_part)];
        let finished = parts.split_last().map_or(&[][..], |(_, finished)| finished);
        let sizes: Result<Vec<_>> =
            finished.iter().map(|&part| self.dir.size_of(&part_name(part))).collect();
        let sizes = sizes?;
        let base_bytes = self.dir.size_of(BASE_NAME)?;
        // While the base is being replaced there are two of it, and the new one may be the larger.
        let next_base_bytes = base_bytes.max(sizes.iter().max().map_or(0, |part| part / 2));
        let other_bytes = self.dir.size_of(INDEX_NAME)? + self.dir.size_of(STATUS_NAME)?;
        let mut total = sizes.iter().sum::<u64>() + base_bytes + next_base_bytes + other_bytes;

        let mut outlook = PassOutcome { start: log.start(), ..PassOutcome::default() };
        let mut successors = Vec::new();
        for (pair, size) in parts.windows(2).zip(sizes) {
            let is_too_big = self.size_bytes.is_some_and(|limit| total > limit);
            total -= size;
            // A part that is not in the chain, or whose successor's header is damaged, goes with the next.
            let Some(next) =
                log.part_header(pair[1])?.filter(|next| next.previous_end > log.start())
            else {
                continue;
            };
            let age =
                Duration::from_nanos(Time::now().0.saturating_sub(next.created.0).max(0) as u64);
            outlook.next_expiry = self.age.map(|limit| limit.saturating_sub(age));
            if !is_too_big && outlook.next_expiry != Some(Duration::ZERO) {
                return Ok((successors, outlook));
            }
            if let Some(cut) = needs.log_from.filter(|cut| cut.part <= next.previous_end.part) {
                outlook.problem = Some(format!(
                    "the log from {cut} on is kept, because the newest supplied snapshot needs it: supply a newer one"
                ));
                return Ok((successors, PassOutcome { next_expiry: None, ..outlook }));
            }
            successors.push(next);
        }
        if let Some(limit) = self.size_bytes.filter(|&limit| base_bytes > limit) {
            outlook.problem = Some(format!(
                "the live state takes {base_bytes} bytes, which is more than retain-size ({limit} bytes)"
            ));
        }
        Ok((successors, PassOutcome { next_expiry: None, ..outlook }))
    }

    /// Deletes the parts that `base` stands in for, and what was set aside among them.
    fn sweep(&self, base: &BaseHeader) -> Result<()> {
        let number =
            |name: &str| name.strip_prefix("race_")?.split_once(".log")?.0.parse::<u32>().ok();
        let is_expired = |name: &&String| {
            number(name).is_some_and(|part| {
                part <= base.end.part && name.trim_end_matches(".torn") == part_name(part)
            })
        };
        let names = self.dir.names()?;
        let expired: Vec<_> = names.iter().filter(is_expired).collect();
        if expired.is_empty() {
            return Ok(());
        }
        // The header may have been changed in place, and an earlier sync of it may have failed.
        if let Some(file) = self.dir.open_to_write(BASE_NAME)? {
            base.write(&file)?;
            file.sync()?;
        }
        self.dir.sync()?;
        expired.into_iter().try_for_each(|name| self.dir.remove(name))?;
        self.dir.sync()
    }
}
