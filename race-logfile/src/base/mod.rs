//! The base: what retention has kept of the parts that it deleted.
//!
//! It is one sequence of entries in log order, each beside the offset that it had in its part, and
//! replaying it gives the state at the start of the log. The sequence is cut into *runs*, a file
//! each, so that retention can add to its end and rewrite a piece of it. `race.base` lists them.
//!
//! What the base adds of its own lies just before an entry, at an offset that no entry can have.

mod earlier;
mod header;
mod run;

use std::sync::Arc;

use zerocopy::FromBytes;

pub use self::header::BaseHeader;
pub use self::run::{BaseRun, RunWriter};
use self::run::{OFFSET_BYTES, RunHeader};
use crate::{BASE_NAME, Directory, Gap, GapCause, Header, LogFile, LogId, Offset, RawEntry};
use crate::{Result, Salt, file_header::FileHeader, window::Window};

/// Where the base puts the declaration that the entry at `offset` needs.
pub fn declaration_offset(offset: Offset) -> Offset {
    Offset::new(offset.part, offset.byte.saturating_sub(2))
}

/// Where the base puts a stub before the entry at `offset`. A stub is an empty put that stands for
/// versions of its key which were dropped, and it has the earliest of their stamps.
pub fn stub_offset(offset: Offset) -> Offset {
    Offset::new(offset.part, offset.byte.saturating_sub(4))
}

/// The gap that takes the place of the entry at `offset` in a state, if that entry is a stub.
#[inline]
pub fn stub_gap(offset: Offset) -> Option<Gap> {
    let gap = || Gap { to: Some(offset.plus(4)), ..Gap::new(GapCause::Thinned) };
    (offset.byte % 8 == 4).then(gap)
}

/// An open base. It stays the same while retention changes the files.
#[derive(Clone)]
pub struct Base {
    header: BaseHeader,
    runs: Vec<BaseRun>,
    /// One for each run, unless its file is missing.
    windows: Vec<Option<Window>>,
    /// The offset that was last sought, and what was found.
    sought: Offset,
    found: Option<RunEntry>,
}

/// Where in the base an entry is.
#[derive(Clone, Copy)]
struct RunEntry {
    offset: Offset,
    run: usize,
    position: u64,
    header: Header,
}

impl RunEntry {
    fn end(&self) -> u64 {
        self.position + u64::from(self.header.size_bytes())
    }
}

impl Base {
    /// Opens the base of the log `id`, if it has one whose header and list are sound.
    pub fn open(dir: &Directory, id: LogId) -> Result<Option<Self>> {
        Self::open_named(dir, BASE_NAME, id)
    }

    fn open_named(dir: &Directory, name: &str, id: LogId) -> Result<Option<Self>> {
        let mut earlier: Option<Self> = None;
        loop {
            let Some(file) = dir.open(name)? else { return Ok(None) };
            let Some((header, runs)) = BaseHeader::read_with_runs(&file, id)? else {
                return Ok(None);
            };
            let windows =
                runs.iter().map(|run| open_run(dir, &file, run)).collect::<Result<_>>()?;
            let base = Self { header, runs, windows, sought: Offset::MAX, found: None };
            // A run may have been replaced since the list was read.
            if base.is_complete() || earlier.is_some_and(|earlier| earlier.runs == base.runs) {
                return Ok(Some(base));
            }
            earlier = Some(base);
        }
    }

    /// The header.
    pub fn header(&self) -> &BaseHeader {
        &self.header
    }

    /// The runs, in log order.
    pub fn runs(&self) -> &[BaseRun] {
        &self.runs
    }

    /// What its files take.
    pub fn size_bytes(&self) -> u64 {
        let runs = self.runs.iter().map(BaseRun::file_bytes);
        runs.fold(BaseHeader::file_bytes(&self.runs), u64::saturating_add)
    }

    /// Whether each run's file is there, and long enough.
    pub fn is_complete(&self) -> bool {
        self.runs.iter().zip(&self.windows).all(|(run, window)| {
            window.as_ref().is_some_and(|window| window.limit() == run.file_bytes())
        })
    }

    /// Visits each valid entry in order. Returns whether those were all.
    pub fn scan(&mut self, mut visit: impl FnMut(Offset, RawEntry<'_>)) -> Result<bool> {
        (0..self.runs.len()).try_fold(true, |is_whole, run| {
            let visit = |offset, entry: RawEntry<'_>| {
                visit(offset, entry);
                Ok(())
            };
            Ok(self.scan_run(run, visit)? && is_whole)
        })
    }

    /// Like [`scan`](Self::scan), for the run at `index` alone.
    pub fn scan_run(
        &mut self,
        index: usize,
        mut visit: impl FnMut(Offset, RawEntry<'_>) -> Result<()>,
    ) -> Result<bool> {
        let (mut position, mut valid_bytes) = (self.runs[index].body_start(), 0);
        self.sought = Offset::MAX;
        while let Some(found) = self.find_in_run(index, position)? {
            visit(found.offset, self.entry_at(found))?;
            valid_bytes += OFFSET_BYTES + u64::from(found.header.size_bytes());
            position = found.end();
        }
        Ok(valid_bytes == self.runs[index].body_bytes)
    }

    /// Moves to the first valid entry at or after `offset`. Rising offsets cost one scan at most.
    pub fn seek(&mut self, offset: Offset) -> Result<Option<Offset>> {
        let is_behind = offset < std::mem::replace(&mut self.sought, offset);
        let next_run = self.found.and_then(|found| self.runs.get(found.run + 1));
        if is_behind || next_run.is_some_and(|next| next.first <= offset) {
            let run = self.runs.partition_point(|run| run.first <= offset).saturating_sub(1);
            self.find_from(run, 0)?;
        }
        while let Some(found) = self.found.filter(|found| found.offset < offset) {
            self.find_from(found.run, found.end())?;
        }
        Ok(self.found.map(|found| found.offset))
    }

    /// The entry that [`seek`](Self::seek) has just found. It panics if there was none.
    #[inline]
    pub fn entry(&self) -> RawEntry<'_> {
        self.entry_at(self.found.expect("the base is at an entry"))
    }

    #[inline]
    fn entry_at(&self, found: RunEntry) -> RawEntry<'_> {
        let window = self.windows[found.run].as_ref().expect("the entry was found in it");
        window.entry(found.position, found.header)
    }

    #[inline]
    fn find_from(&mut self, mut run: usize, mut position: u64) -> Result<()> {
        self.found = None;
        while self.found.is_none() && run < self.runs.len() {
            self.found = self.find_in_run(run, position.max(self.runs[run].body_start()))?;
            (run, position) = (run + 1, 0);
        }
        Ok(())
    }

    /// The first valid entry from `start` on. Past damage, it tries each word for an offset.
    #[inline]
    fn find_in_run(&mut self, run: usize, start: u64) -> Result<Option<RunEntry>> {
        let Some(window) = &mut self.windows[run] else { return Ok(None) };
        let (salt, mut position) = (Salt::from(self.header.id), start);
        let is_followed = |_, after: &[u8]| {
            Offset::read_from_prefix(after)
                .is_ok_and(|(offset, rest)| Header::parse(rest, salt.at(offset)).is_some())
        };
        while let Ok((offset, _)) = Offset::read_from_prefix(window.reach(position, 8)?) {
            position += OFFSET_BYTES;
            let header = match position - start {
                OFFSET_BYTES => window.check(position, salt.at(offset))?,
                _ => window.probe(position, salt.at(offset), is_followed)?,
            };
            if let Some(header) = header {
                return Ok(Some(RunEntry { offset, run, position, header }));
            }
        }
        Ok(None)
    }
}

fn open_run(dir: &Directory, list: &LogFile, run: &BaseRun) -> Result<Option<Window>> {
    let file = if run.is_inline() { Some(list.clone()) } else { dir.open(&run.name())? };
    let Some(file) = file else { return Ok(None) };
    // This refuses a later format. For all else, the entries vouch for themselves.
    RunHeader::read(&file)?;
    Window::new(Arc::new(file), run.file_bytes()).map(Some)
}
