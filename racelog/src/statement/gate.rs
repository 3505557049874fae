//! Whether a statement is recorded: a table of floors that call sites read, and anybody may reset.
//!
//! ```text
//!  0          4        6              1024                           3072
//!  | checksum | length | the filter   | a floor for each category    |
//! ```
//!
//! These bytes lie in the header of the queue, which is a mapped file. A floor is the least level
//! that is recorded plus one, or zero until a statement has worked it out from the filter. To change
//! the levels is to write the filter and then zero the floors. Another process can do that too, and
//! the logger needs no thread to notice.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, fence};

use arrayvec::ArrayVec;
use race_core::{Appender, LEVEL_BYTES};
use race_logfile::{Directory, LogFile, crc::Crc};

use super::filter::{LevelFilter, MAX_FILTER_BYTES, floor_in, lowest_floor};
use super::registry;
use crate::schema::Level;
use crate::{AppendError, Error, ErrorKind, Log, Logger, Result};

/// The number of [floors](Logger::floors).
pub const FLOOR_SLOTS: usize = 2048;
const FRAME_BYTES: usize = 6;
const FLOORS_START: usize = FRAME_BYTES + MAX_FILTER_BYTES;
const _: () = assert!(FLOORS_START + FLOOR_SLOTS == LEVEL_BYTES.end - LEVEL_BYTES.start);

/// That of a call site before its first use. Its floor stays zero.
const NO_SLOT: u16 = 0;
/// That of the categories for which the table has no room. Its floor stays zero too.
pub(super) const UNCACHED_SLOT: u16 = 1;
/// Holds the lowest floor of all categories.
const LOWEST_SLOT: u16 = 2;
pub(super) const CATEGORY_SLOTS: Range<u16> = 3..FLOOR_SLOTS as u16;

/// How often a filter is read while somebody is writing it.
const ATTEMPTS: usize = 100;

type Framed = ArrayVec<u8, FLOORS_START>;

fn frame(filter: &LevelFilter) -> Vec<u8> {
    let summed = [&(filter.0.len() as u16).to_le_bytes(), filter.0.as_bytes()].concat();
    [&Crc::of(&summed).value().to_le_bytes()[..], &summed].concat()
}

/// The filter that `bytes` begin with, unless it is half written.
fn unframe(mut bytes: impl Iterator<Item = u8>, framed: &mut Framed) -> Option<&str> {
    framed.clear();
    framed.extend(bytes.by_ref().take(FRAME_BYTES));
    let length = u16::from_le_bytes(*framed.last_chunk()?);
    framed.extend(bytes.take(MAX_FILTER_BYTES.min(length.into())));
    let (sum, summed) = framed.split_first_chunk()?;
    let is_whole = length > 0 && Crc::of(summed).value() == u32::from_le_bytes(*sum);
    str::from_utf8(&framed[FRAME_BYTES..]).ok().filter(|_| is_whole)
}

pub(super) fn publish(core: &Appender, filter: &LevelFilter) {
    let (text, floors) = core.level_bytes().split_at(FLOORS_START);
    text.iter().zip(frame(filter)).for_each(|(place, byte)| place.store(byte, Relaxed));
    fence(SeqCst);
    floors.iter().for_each(|floor| floor.store(0, Relaxed));
}

impl Logger {
    /// Changes which statements are recorded, at once and for all threads. See [`LevelFilter::with`].
    pub fn set_levels(&self, changes: &str) -> Result<()> {
        if self.core.is_forked() {
            return Err(AppendError::Forked.into());
        }
        let _one_at_a_time = race_core::threads::lock(&self.statements.changing_levels);
        publish(&self.core, &self.levels().with(changes)?);
        Ok(())
    }

    /// Which statements are recorded now.
    pub fn levels(&self) -> LevelFilter {
        self.with_filter(|filter| LevelFilter(filter.into()))
    }

    /// Whether statements of this category and level are recorded. `slot` is the call site's own,
    /// and zero at first.
    #[inline(always)]
    pub fn is_enabled(&self, slot: &AtomicU16, category: &[u8], level: Level) -> bool {
        let floor = self.floors()[usize::from(slot.load(Relaxed)) % FLOOR_SLOTS].load(Relaxed);
        floor <= level.0.saturating_add(1)
            && (floor != 0 || self.look_up(slot, category) <= level.0)
    }

    /// What [`is_enabled`](Self::is_enabled) reads, for code that inlines it: by slot, the least
    /// level that is recorded plus one, or zero if only that call can tell. The table never moves.
    #[inline(always)]
    pub fn floors(&self) -> &[AtomicU8; FLOOR_SLOTS] {
        self.core.level_bytes().last_chunk().expect("the floors fit")
    }

    /// Like [`is_enabled`](Self::is_enabled), for a caller that has no place to keep a slot.
    pub fn is_category_enabled(&self, category: &[u8], level: Level) -> bool {
        self.floor(LOWEST_SLOT, lowest_floor) <= level.0
            && self.with_filter(|filter| floor_in(filter, category)) <= level.0
    }

    #[cold]
    fn look_up(&self, slot: &AtomicU16, category: &[u8]) -> u8 {
        if slot.load(Relaxed) == NO_SLOT {
            slot.store(registry::slot_of(category), Relaxed);
        }
        self.floor(slot.load(Relaxed), |filter| floor_in(filter, category))
    }

    /// The floor in `slot`. If there is none, it is worked out and kept.
    fn floor(&self, slot: u16, work_out: impl Fn(&str) -> u8) -> u8 {
        let place = &self.floors()[usize::from(slot) % FLOOR_SLOTS];
        if let Some(known) = place.load(Relaxed).checked_sub(1) {
            return known;
        }
        // A forked child shares the table with its parent, but numbers new categories by itself.
        let may_keep = slot != UNCACHED_SLOT && !self.core.is_forked();
        // While the lock is held, `set_levels` cannot outdate the floor before it is stored.
        let unchanging =
            may_keep.then(|| self.statements.changing_levels.try_lock().ok()).flatten();
        let floor = self.with_filter(&work_out);
        if unchanging.is_some() {
            place.store(floor + 1, Relaxed);
            fence(SeqCst);
            // Another process may have zeroed the floors just before that store.
            if self.with_filter(&work_out) != floor {
                place.store(0, Relaxed);
            }
        }
        floor
    }

    /// A filter that stays unreadable has been scribbled on, and the option's stands in for it.
    fn with_filter<T>(&self, call: impl FnOnce(&str) -> T) -> T {
        let mut framed = Framed::new();
        for _ in 0..ATTEMPTS {
            let bytes = self.core.level_bytes().iter().map(|byte| byte.load(Relaxed));
            match unframe(bytes, &mut framed) {
                Some(filter) => return call(filter),
                None => std::thread::yield_now(),
            }
        }
        call(&self.statements.first_levels.0)
    }
}

/// The levels of the program that is writing a log, from another process.
pub struct RunningLevels {
    queue: LogFile,
}

impl RunningLevels {
    /// Fails unless the log has a live writer, whose queue the caller may read.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir.as_ref(), Directory::open)
    }

    /// Like [`open`](Self::open), and the caller must be allowed to write the log's files.
    pub fn open_to_change(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir.as_ref(), Directory::open_to_write)
    }

    fn open_with(
        dir: &Path,
        open: fn(&Directory, &str) -> Result<Option<LogFile>>,
    ) -> Result<Self> {
        let log = Log::open(dir)?;
        let place = race_core::locate_queue(log.directory())?.filter(|_| log.writer().is_some());
        let queue = place.map(|(dir, name)| open(&dir, &name));
        let not_running = || {
            Error::new(ErrorKind::Closed, format!("no program is writing {}", dir.display()))
                .and("the option `level` sets the levels that one starts with")
        };
        Ok(Self { queue: queue.transpose()?.flatten().ok_or_else(not_running)? })
    }

    /// Which statements the program records now.
    pub fn get(&self) -> Result<LevelFilter> {
        let (mut bytes, mut framed) = ([0; FLOORS_START], Framed::new());
        for _ in 0..ATTEMPTS {
            self.queue.read_at(&mut bytes, LEVEL_BYTES.start as u64)?;
            match unframe(bytes.into_iter(), &mut framed) {
                Some(filter) => return LevelFilter::default().with(filter),
                None => std::thread::sleep(std::time::Duration::from_millis(1)),
            }
        }
        let message = format!("{} holds no levels", self.queue.path().display());
        Err(Error::new(ErrorKind::Damaged, message).and("its writer may be of an older release"))
    }

    /// Changes them as [`Logger::set_levels`] does. The next statement of each thread heeds them.
    pub fn set(&self, changes: &str) -> Result<LevelFilter> {
        let filter = self.get()?.with(changes)?;
        self.queue.write_at(&frame(&filter), LEVEL_BYTES.start as u64)?;
        self.queue.write_at(&[0; FLOOR_SLOTS], (LEVEL_BYTES.start + FLOORS_START) as u64)?;
        Ok(filter)
    }
}
