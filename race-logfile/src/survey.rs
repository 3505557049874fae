//! A survey of a log's directory: whose it is, which parts it has, and where it starts and ends.

mod glance;
mod unfolded;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use crate::base::{Base, BaseHeader};
use crate::file_header::FileHeader;
use crate::layout::{BASE_NAME, QUEUE_NAME};
use crate::{Ancestry, Condition, DeadQueue, Directory, Error, ErrorKind, LogId, Offset};
use crate::{Gap, GapCause, StatusFile, Step, TimelineId, copy};
use crate::{PART_HEADER_BYTES, PartHeader, PartSource, RawItem, RawReader, Result, Status};

/// A log as it was at one moment. Surveying takes no lock and changes nothing.
#[derive(Clone)]
pub struct Survey {
    dir: Directory,
    id: LogId,
    status: Option<Status>,
    writer: Option<u32>,
    ancestry: Arc<Ancestry>,
    parts: Arc<[u32]>,
    base: BaseHeader,
    durable: Offset,
    end: Offset,
    pub(crate) queue: Option<Arc<dyn DeadQueue>>,
    pub(crate) plain_sizes: Arc<std::sync::Mutex<BTreeMap<u32, u64>>>,
    absent_before: Offset,
    pub(crate) is_live_copy: bool,
    is_cut_short: bool,
    is_unfolded: bool,
    /// The part in which the earlier base ends that stands in for the log's own.
    earlier_base: Option<u32>,
    /// `parts` is empty, and parts are looked for one by one.
    is_glance: bool,
}

/// What a part's file turns out to be.
pub(crate) enum PartFile {
    Own(Arc<dyn PartSource>, PartHeader),
    /// Its header is damaged. Its entries have checksums of their own, so they are still read.
    Headless(Arc<dyn PartSource>),
    Foreign,
    Nothing,
}

impl PartFile {
    /// Its bytes, if they may hold this log's entries.
    pub fn source(self) -> Option<Arc<dyn PartSource>> {
        match self {
            Self::Own(file, _) | Self::Headless(file) => Some(file),
            Self::Foreign | Self::Nothing => None,
        }
    }
}

impl Survey {
    /// Surveys the log in `dir`.
    pub fn open(dir: Directory) -> Result<Self> {
        let file = StatusFile::open(&dir)?;
        let writer = file.as_ref().map_or(Ok(None), StatusFile::writer)?;
        Self::with_writer(dir.clone(), file.as_ref(), writer)?
            .ok_or_else(|| Error::not_a_log(dir.path()))
    }

    /// Surveys a log whose writer is known. `None` if the directory holds no log.
    pub fn with_writer(
        dir: Directory,
        file: Option<&StatusFile>,
        writer: Option<u32>,
    ) -> Result<Option<Self>> {
        let status = file.map_or(Ok(None), StatusFile::read)?;
        // Beside a live writer, read the status, then the listing, then the base. A part that the
        // status names is then in the listing, or has expired into the base.
        let parts: Arc<[u32]> = dir.parts()?.into();
        let elected = elect_id(&dir, &parts, status.map(|status| status.id))?;
        let Some(id) = elected else {
            let path = dir.path().display();
            let message = format!("neither the status nor any part in {path} has a sound header");
            return if parts.is_empty() {
                Ok(None)
            } else {
                Err(Error::new(ErrorKind::Damaged, message))
            };
        };
        let status = status.filter(|status| status.id == id);
        let ancestry = status.and(file).map(StatusFile::ancestry).transpose()?.unwrap_or_default();
        let ancestry = Arc::new(ancestry.with_older(&dir)?);
        let (base, durable, end) = (BaseHeader::empty(id), Offset::MAX, Offset::MAX);
        let absent_before = status.map_or(Offset::ZERO, |status| status.absent_before);
        let mut log = Self {
            dir,
            id,
            status,
            writer,
            ancestry,
            parts,
            base,
            durable,
            end,
            queue: None,
            plain_sizes: Arc::default(),
            absent_before,
            is_live_copy: false,
            is_cut_short: false,
            is_unfolded: false,
            earlier_base: None,
            is_glance: false,
        };
        let base = log.open_base()?;
        log.is_live_copy = file.map_or(Ok(false), |file| log.was_copied_live(file))?;
        log.find_end()?;
        let is_loose = status.is_none() && log.dir.examine(BASE_NAME)?.is_none();
        if log.is_live_copy || is_loose {
            let lacks_runs = base.is_some_and(|base| !base.is_complete());
            let in_base = if lacks_runs { log.start() } else { Offset::ZERO };
            log.absent_before = copy::end_of_absent_parts(&log)?.max(in_base).max(absent_before);
        }
        Ok(Some(log))
    }

    /// Whether the log was copied while a writer had it open. If that writer closed it meanwhile,
    /// the queue may still show it.
    fn was_copied_live(&self, file: &StatusFile) -> Result<bool> {
        let Some(status) = self.status.filter(|_| self.writer.is_none()) else { return Ok(false) };
        Ok(file.is_copy(&status)?
            && (status.condition != Condition::CLEAN || self.dir.examine(QUEUE_NAME)?.is_some()))
    }

    /// Adds what a dead writer left in its queue, for a [`Chain`](crate::Chain) to read.
    #[must_use]
    pub fn with_queue(self, queue: impl DeadQueue + 'static) -> Self {
        Self { queue: Some(Arc::new(queue)), ..self }
    }

    /// The item number `index` of that queue.
    pub fn queued(&self, index: usize) -> Option<RawItem<'_>> {
        self.queue.as_ref()?.item(index)
    }

    /// Catches up with the writer, and forgets any queue.
    pub fn refresh(&mut self) -> Result<()> {
        if let Some(file) = StatusFile::open(&self.dir)?
            && let Some(writer) = file.writer()?
            && let Some(status) = file.read()?
            && self.status.is_some_and(|old| (old.id, old.timeline) == (status.id, status.timeline))
            && self.parts.last() == Some(&status.written.part)
        {
            (self.status, self.writer) = (Some(status), Some(writer));
            return self.find_end();
        }
        let now = Self::open(self.dir.clone())?;
        if now.id != self.id {
            let message = format!("{} now holds another log", self.dir.path().display());
            return Err(Error::new(ErrorKind::NotALog, message));
        }
        *self = now;
        Ok(())
    }

    /// | Status | Writer | Durable | End |
    /// |---|---|---|---|
    /// | sound | alive | as published | as published |
    /// | sound | gone | as published | the first flaw above the durable offset |
    /// | a live copy's | | as published, or where the parts fall short | the first flaw from there on |
    /// | lost | | the end | after the last valid entry of the last part |
    fn find_end(&mut self) -> Result<()> {
        let mut from = match self.status {
            Some(status) => status.durable.max(self.start()),
            None => Offset::new(self.parts.last().copied().unwrap_or(0), PART_HEADER_BYTES),
        };
        self.durable = if self.status.is_some() { from } else { Offset::MAX };
        if let (Some(status), Some(_)) = (self.status, self.writer) {
            self.end = status.written.max(from);
            return Ok(());
        }
        self.end = from;
        if self.is_live_copy
            && let Some(shortfall) = copy::first_shortfall(self)?
        {
            (from, self.durable, self.is_cut_short) = (shortfall, shortfall, true);
        }
        self.end = Offset::MAX;
        let mut reader = self.reader();
        reader.seek(from..Offset::MAX);
        let mut last_valid = from;
        loop {
            match reader.advance()? {
                Step::Entry => last_valid = reader.position(),
                Step::Gap(_) => {}
                Step::End => break,
            }
        }
        self.end = if self.status.is_some() { reader.position() } else { last_valid };
        self.durable = self.durable.min(self.end);
        Ok(())
    }

    /// Opens the base as it is now, and moves the log's start to match.
    pub fn open_base(&mut self) -> Result<Option<Base>> {
        let base = match self.earlier_base {
            Some(number) => Base::open_earlier(&self.dir, self.id, number)?,
            None => Base::open(&self.dir, self.id)?,
        };
        self.base = base.as_ref().map_or(self.base, |base| *base.header());
        Ok(base)
    }

    pub(crate) fn find_part(&self, number: u32) -> Result<PartFile> {
        let Some(file) = self.dir.open_part(number)? else { return Ok(PartFile::Nothing) };
        Ok(match PartHeader::read(&*file)? {
            Some(header) if (header.id, header.number) != (self.id, number) => PartFile::Foreign,
            Some(header) if header.previous_end.part < number => PartFile::Own(file, header),
            _ => PartFile::Headless(file),
        })
    }

    /// The plain bytes of a part, if it is there and may hold this log's entries.
    pub fn part_source(&self, number: u32) -> Result<Option<Arc<dyn PartSource>>> {
        Ok(self.find_part(number)?.source())
    }

    /// The header of one of this log's parts, if it is there and sound.
    pub fn part_header(&self, number: u32) -> Result<Option<PartHeader>> {
        Ok(match self.find_part(number)? {
            PartFile::Own(_, header) => Some(header),
            _ => None,
        })
    }

    /// Where a part's entries end, if the next part's header or the status says so.
    pub fn part_end(&self, number: u32) -> Result<Option<Offset>> {
        let end = match self.part_after(number).filter(|_| number != self.end.part) {
            _ if number == self.start().part => Some(self.start()),
            Some(next) => self.part_header(next)?.map(|header| header.previous_end),
            None => Some(self.end),
        };
        Ok(end.filter(|end| end.part == number))
    }

    /// The number of the next part in the directory. After a crash, numbers are skipped.
    pub fn part_after(&self, number: u32) -> Option<u32> {
        if self.is_glance {
            return self.look_for_part_after(number);
        }
        self.parts.get(self.parts.partition_point(|&part| part <= number)).copied()
    }

    /// The numbers of all parts in the directory, even those before the start or past the end.
    pub fn listed_parts(&self) -> &[u32] {
        &self.parts
    }

    /// The numbers of the parts that can be read. Those up to the [start](Self::start) are in the
    /// base already: they were restored, or retention has yet to delete them.
    pub fn parts(&self) -> &[u32] {
        &self.parts[..self.parts.partition_point(|&part| part <= self.end.part)]
    }

    /// A reader at the very beginning: if parts have expired, it first meets their gap.
    pub fn reader(&self) -> RawReader {
        RawReader::new(self.clone())
    }

    /// The log's directory.
    pub fn dir(&self) -> &Directory {
        &self.dir
    }

    /// The log's id.
    pub fn id(&self) -> LogId {
        self.id
    }

    /// What the status file said, unless it is lost.
    pub fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }

    /// The log's timelines.
    pub fn ancestry(&self) -> &Ancestry {
        &self.ancestry
    }

    /// Fails if this log forked from the timeline `seen` before `position`, and so has other entries
    /// there. A tail that a crash took back is no fork, since its offsets were not used again.
    pub fn check_descent(&self, seen: TimelineId, position: Offset) -> Result<()> {
        let fork = self.ancestry.shared_with(seen);
        if position <= fork.max(self.start()) {
            return Ok(());
        }
        let next = self.part_after(fork.part).map_or(Ok(None), |next| self.part_header(next))?;
        if next.is_some_and(|next| next.previous_end == fork && next.number > position.part) {
            return Ok(());
        }
        let path = self.dir.path().display();
        let message = format!("{path} is a copy that has gone its own way before {position}");
        Err(Error::new(ErrorKind::Damaged, message))
    }

    /// The pid of the live writer.
    pub fn writer(&self) -> Option<u32> {
        self.writer
    }

    /// Whether the last writer closed the log.
    pub fn is_clean(&self) -> bool {
        self.status.is_some_and(|s| s.condition == Condition::CLEAN && s.durable == self.end)
    }

    /// Whether the log is a mirror whose source may have more.
    pub fn is_mirror(&self) -> bool {
        self.status.is_some_and(|status| status.condition == Condition::MIRROR)
    }

    /// Files that are missing before this offset were never here: the log is some loose parts, or
    /// began as a copy that retention overtook.
    pub fn absent_before(&self) -> Offset {
        self.absent_before
    }

    /// The gap of entries that were not found, which is no damage if their files were never here.
    pub fn gap_for_lost(&self, from: Offset, to: Offset) -> Gap {
        let cause = if to <= self.absent_before { GapCause::Absent } else { GapCause::Damaged };
        Gap::between(cause, from, to)
    }

    /// Whether the log is a copy whose status knows of more entries than its parts got.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    /// What retention has done so far.
    pub fn base(&self) -> &BaseHeader {
        &self.base
    }

    /// The base stands for all before this.
    pub fn start(&self) -> Offset {
        self.base.end
    }

    /// Below this a flaw is damage. Above it, a flaw is where the log ends.
    pub fn durable(&self) -> Offset {
        self.durable
    }

    /// The end of the last whole entry.
    pub fn end(&self) -> Offset {
        self.end
    }
}

/// The log's id, where files disagree. The status's id holds if any part has it, or if no two parts
/// share another. Otherwise the id of most parts wins, and of the earliest part in a tie.
fn elect_id(dir: &Directory, parts: &[u32], claimed: Option<LogId>) -> Result<Option<LogId>> {
    let mut votes = BTreeMap::new();
    for &number in parts.iter().rev() {
        if let Some(file) = dir.open_part(number)?
            && let Some(header) = PartHeader::read(&*file)?
        {
            if claimed == Some(header.id) {
                return Ok(claimed);
            }
            let (count, earliest) = votes.entry(header.id).or_insert((0, Reverse(number)));
            (*count, *earliest) = (*count + 1, Reverse(number));
        }
    }
    let winner = votes.into_iter().max_by_key(|&(_, votes)| votes);
    let winner = winner.filter(|(_, (count, _))| *count > 1 || claimed.is_none());
    Ok(winner.map(|(id, _)| id).or(claimed))
}
