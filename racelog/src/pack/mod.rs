//! Packing a log's finished parts: [`Packer`] chooses them, `plans` says how their entries are cut
//! into columns, and `background` is the threads of `pack=on`.

mod background;
mod plans;

use std::{collections::BTreeSet, ops::ControlFlow, path::Path, sync::Arc};

use race_logfile::layout::{FileName, PACK_NAME};
use race_logfile::{CacheHold, Permissions, StatusFile, Survey, TimelineId};
use race_logfile::{Condition, Directory, Disk, Lock, PART_HEADER_BYTES, PartPacker, PartSwap};
use rustix::io::Errno;

pub(crate) use self::background::BackgroundPacker;
use crate::{Error, ErrorKind, Result, Storage};

/// Packs the finished parts of a log, beside its writer or without one. It holds up no writer and no
/// reader, and may be killed at any moment.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// # let logger = racelog::Logger::open(&dir)?;
/// # (0..1000).try_for_each(|_| logger.append(racelog::Type(1), b"the same again").map(drop))?;
/// # logger.close()?;
/// let packed = racelog::Packer::open(&dir)?.pack(|_, _| std::ops::ControlFlow::Continue(()))?;
/// assert!(packed.packed_bytes < packed.plain_bytes / 10);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Packer {
    dir: Directory,
    /// Asks the writer to leave the parts in the page cache until they are packed.
    hold: CacheHold,
    spares_last_part: bool,
    /// The parts that need no second look: they are packed, empty or refused.
    settled: BTreeSet<u32>,
    /// How far the writer had got when all was last done.
    caught_up_with: Option<WriterStage>,
}

/// All that makes a part finished: whose run it is, its durable part, and whether it has ended.
type WriterStage = (TimelineId, u32, Condition, Option<u32>);

/// What one call of [`Packer::pack`] has done.
#[derive(Clone, Debug, Default)]
pub struct PackReport {
    /// How many parts it has packed.
    pub parts: u64,
    /// What their files took before.
    pub plain_bytes: u64,
    /// What they take now.
    pub packed_bytes: u64,
    /// Why it has left parts as they were. Those that are damaged or another user's it does not try again.
    pub refusals: Vec<Error>,
}

/// Has a step of packing done, and is told the bytes done before it and the total. `None` ends the work.
type Stepper<'a> = &'a mut dyn FnMut(PartPacker, [u64; 2]) -> Result<Option<PartPacker>>;

impl Packer {
    /// A packer for the log in `dir`. Nothing is changed yet.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(Arc::new(Disk::default()), dir)
    }

    /// Like [`open`](Self::open), on other storage than the real file system.
    pub fn open_on(storage: Arc<dyn Storage>, dir: impl AsRef<Path>) -> Result<Self> {
        let found =
            Directory::root(storage).find_dir(&dir).map_err(|error| match error.os_error() {
                Some(errno) if errno == Errno::NOTDIR.raw_os_error() => {
                    error.and("a part is packed in its log's directory")
                }
                _ => error,
            })?;
        Ok(Self::of(found.ok_or_else(|| Error::not_a_log(dir.as_ref()))?))
    }

    pub(crate) fn of(dir: Directory) -> Self {
        Self {
            hold: CacheHold::new(&dir),
            dir,
            spares_last_part: false,
            settled: BTreeSet::new(),
            caught_up_with: None,
        }
    }

    /// Leaves the last part of a closed log plain, so that the next writer can go on with it.
    #[must_use]
    pub fn sparing_last_part(self) -> Self {
        Self { spares_last_part: true, ..self }
    }

    /// Packs all parts that are finished now, oldest first. Call it again for later ones: that costs
    /// next to nothing while there are none. It fails with [`ErrorKind::Locked`] while another packer
    /// is at work.
    ///
    /// `progress` is told the bytes done and the total every few MiB, and may end the work.
    pub fn pack(
        &mut self,
        mut progress: impl FnMut(u64, u64) -> ControlFlow<()>,
    ) -> Result<PackReport> {
        self.pack_by(&mut |mut packer, [done_bytes, total_bytes]| match progress(
            done_bytes,
            total_bytes,
        ) {
            ControlFlow::Continue(()) => packer.step().map(|()| Some(packer)),
            ControlFlow::Break(()) => Ok(None),
        })
    }

    fn pack_by(&mut self, stepper: Stepper<'_>) -> Result<PackReport> {
        let (stage, mut report) = (self.writer_stage()?, PackReport::default());
        if stage.is_some() && stage == self.caught_up_with {
            return Ok(report);
        }
        let log = Survey::open(self.dir.clone())?;
        let due = self.due_parts(&log);
        let _lock = (!due.is_empty()).then(|| self.lock(&log)).transpose()?;
        let (mut done_bytes, total_bytes) = (0, due.iter().map(|(_, size_bytes)| size_bytes).sum());
        let mut is_all_done = true;
        for (number, size_bytes) in due {
            self.hold.keep_from(number);
            let mut is_stopped = false;
            let packed = pack_part(&log, number, |packer| {
                let progress = [done_bytes + packer.done_bytes(), total_bytes];
                stepper(packer, progress).inspect(|stepped| is_stopped = stepped.is_none())
            });
            match packed {
                Ok(None) if is_stopped => return Ok(report),
                Ok(None) => is_all_done = false,
                Ok(Some([plain_bytes, packed_bytes])) => {
                    report.parts += 1;
                    report.plain_bytes += plain_bytes;
                    report.packed_bytes += packed_bytes;
                }
                Err(error) => {
                    self.settled.extend(is_lasting(&error).then_some(number));
                    is_all_done &= is_lasting(&error);
                    report.refusals.push(error.and("the part is left as it is"));
                }
            }
            done_bytes += size_bytes;
        }
        self.hold.keep_from(log.durable().part);
        self.caught_up_with = stage.filter(|_| is_all_done);
        Ok(report)
    }

    fn writer_stage(&self) -> Result<Option<WriterStage>> {
        let Some(file) = StatusFile::open(&self.dir)? else { return Ok(None) };
        let writer = file.writer()?;
        Ok(file.read()?.map(|it| (it.timeline, it.durable.part, it.condition, writer)))
    }

    /// The finished parts that are plain, and their sizes.
    fn due_parts(&mut self, log: &Survey) -> Vec<(u32, u64)> {
        let finished = log.finished_parts();
        self.settled.retain(|number| finished.binary_search(number).is_ok());
        let mut due = Vec::new();
        for &number in finished {
            if self.settled.contains(&number) || self.spares_last_part && number == log.end().part {
                continue;
            }
            let plain_bytes = self.dir.open_part(number).and_then(|source| {
                source.filter(|it| it.packed().is_none()).map(|it| it.size_bytes()).transpose()
            });
            // One that cannot be opened gets its turn, and then its refusal.
            match plain_bytes.unwrap_or(Some(0)) {
                Some(size_bytes) if size_bytes != u64::from(PART_HEADER_BYTES) => {
                    due.push((number, size_bytes))
                }
                // The last part may be empty now, and have entries when it is finished again.
                _ => self.settled.extend((number != log.end().part).then_some(number)),
            }
        }
        due
    }

    /// Becomes the log's one packer, and clears up after any that was killed.
    fn lock(&self, log: &Survey) -> Result<impl Send + use<>> {
        let locked = |why: String| {
            Error::new(ErrorKind::Locked, format!("{} is being {why}", self.dir.path().display()))
        };
        if log.writer().is_some()
            && log.status().is_some_and(|it| it.timeline == TimelineId::default())
        {
            return Err(locked("written by a release that cannot read packed parts".into()));
        }
        self.dir.with_permissions(Permissions::of_log(&self.dir)?).open_or_create(PACK_NAME)?;
        let lock = match self.dir.lock(PACK_NAME)? {
            Lock::Taken(lock) => lock,
            Lock::HeldBy(0) => return Err(locked("packed by another process".into())),
            Lock::HeldBy(pid) => return Err(locked(format!("packed by process {pid}"))),
        };
        let is_leftover = |name: &&String| FileName::parse(name) == Some(FileName::PackingPart);
        self.dir.names()?.iter().filter(is_leftover).try_for_each(|name| self.dir.remove(name))?;
        Ok(lock)
    }
}

/// Whether another attempt on the part would fail again.
fn is_lasting(error: &Error) -> bool {
    error.kind() == ErrorKind::Damaged || error.os_error() == Some(Errno::PERM.raw_os_error())
}

/// Returns the part's sizes before and after, unless it was left plain.
fn pack_part(
    log: &Survey,
    number: u32,
    mut step: impl FnMut(PartPacker) -> Result<Option<PartPacker>>,
) -> Result<Option<[u64; 2]>> {
    let Some((mut swap, mut packer)) = PartSwap::begin(log, number, plans::plan_for)? else {
        return Ok(None);
    };
    while !packer.is_done() {
        let Some(stepped) = step(packer)? else { return Ok(None) };
        packer = stepped;
        swap.write(&mut packer)?;
    }
    swap.commit(&mut packer)
}
