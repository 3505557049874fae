//! A bank whose balances add up to zero after each transfer, and hardly ever in the middle of one.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;
use racelog::schema::{Declaration, Encoding};
use racelog::{At, Batch, Entry, Filter, Gap, Item, Log, Logger, Semantic, Time, Type};

/// A balance, under the account's number. An account that is empty is deleted.
pub const ACCOUNT: Type = Type(1);
/// How many transfers a thread has made, under its number.
pub const COUNT: Type = Type(2);
/// Each transfer has one, without a key.
pub const NOTE: Type = Type(3);
/// How many threads make transfers.
pub const THREADS: u8 = 8;
const ACCOUNTS: u8 = 24;

/// The writing side.
pub struct Bank {
    balances: Vec<Mutex<i64>>,
    counts: Vec<AtomicI64>,
    /// The stamp of the last transfer, if they are not to have the clock's.
    clock: Option<AtomicI64>,
}

impl Bank {
    /// Goes on from `books`, and declares the types if those are empty.
    pub fn open(logger: &Logger, books: &Books) -> Self {
        for kind in [ACCOUNT, NOTE].into_iter().filter(|_| books.transfers() == 0) {
            let declaration = Declaration::new(format!("type{}", kind.0), Encoding::Bytes).unwrap();
            logger.declare(kind, &declaration).unwrap();
        }
        let value = |kind, number| books.values.get(&(kind, number)).copied().unwrap_or(0);
        Self {
            balances: (0..ACCOUNTS).map(|number| value(ACCOUNT, number).into()).collect(),
            counts: (0..THREADS).map(|number| value(COUNT, number).into()).collect(),
            clock: None,
        }
    }

    /// Stamps the transfers 10, 20, 30 and so on.
    pub fn with_own_clock(self) -> Self {
        Self { clock: Some(0.into()), ..self }
    }

    /// Makes transfers on all threads, for as long as `goes_on`. That is told the thread's number,
    /// and how many of its transfers have been accepted.
    pub fn run(&self, logger: &Logger, seed: u64, goes_on: impl Fn(u8, i64) -> bool + Sync) {
        thread::scope(|scope| {
            for lane in 0..THREADS {
                let (count, goes_on) = (&self.counts[usize::from(lane)], &goes_on);
                scope.spawn(move || {
                    let (mut dice, mut batch) =
                        (Rng::with_seed(seed ^ u64::from(lane)), Batch::new());
                    while goes_on(lane, count.load(Relaxed)) {
                        let number = count.fetch_add(1, Relaxed) + 1;
                        batch.put(COUNT, &[lane], &number.to_le_bytes()).unwrap();
                        self.transfer(logger, &mut batch, &mut dice);
                    }
                });
            }
        });
    }

    fn transfer(&self, logger: &Logger, batch: &mut Batch, dice: &mut Rng) {
        let count = dice.usize(2..6);
        let mut numbers = dice.choose_multiple(0..ACCOUNTS, count);
        numbers.sort_unstable();
        let lock = |&number: &u8| self.balances[usize::from(number)].lock().unwrap();
        let mut balances = Vec::from_iter(numbers.iter().map(lock));
        for next in 1..count {
            let amount = if dice.u8(..4) == 0 { *balances[next - 1] } else { dice.i64(1..1 << 40) };
            *balances[next - 1] -= amount;
            *balances[next] += amount;
        }
        let (place, note_bytes) = (dice.usize(..count), dice.usize(..600) >> dice.u8(..6));
        for (index, (&number, balance)) in numbers.iter().zip(&balances).enumerate() {
            match **balance {
                0 => batch.delete(ACCOUNT, &[number]).unwrap(),
                balance => batch.put(ACCOUNT, &[number], &balance.to_le_bytes()).unwrap(),
            }
            if index == place {
                batch.claim(NOTE, None, note_bytes).unwrap().fill(b'n');
            }
        }
        if let Some(clock) = &self.clock {
            batch.set_time(Time(clock.fetch_add(10, Relaxed) + 10));
        }
        logger.commit(batch).unwrap();
    }
}

/// The reading side. It checks the total at the end of each batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Books {
    /// The balances and the counts.
    pub values: BTreeMap<(Type, u8), i64>,
    /// The gaps that cast doubt.
    pub doubts: Vec<Gap>,
    is_in_batch: bool,
}

impl Books {
    /// The state at a moment.
    pub fn at(log: &Log, at: At) -> racelog::Result<Self> {
        let (mut state, mut books) = (log.state(at, &Filter::default())?, Self::default());
        while let Some(item) = state.next()? {
            match item {
                Item::Entry(entry) => books.entry(entry)?,
                Item::Gap(gap) => books.gap(gap)?,
            }
        }
        Ok(books)
    }

    /// The state at the end, which must be balanced, and the same as a recovery gives.
    #[track_caller]
    pub fn audit(log: &Log) -> Self {
        let (books, mut recovered) = (Self::at(log, At::End).unwrap(), Self::default());
        books.assert_balanced();
        log.recover(&mut recovered).unwrap();
        assert_eq!(recovered, books);
        books
    }

    fn sum(&self, kind: Type) -> i64 {
        self.values.range((kind, 0)..=(kind, u8::MAX)).map(|(_, value)| value).sum()
    }

    /// How many transfers there have been.
    pub fn transfers(&self) -> i64 {
        self.sum(COUNT)
    }

    /// Fails if they show a part of a transfer, or any doubt.
    #[track_caller]
    pub fn assert_balanced(&self) {
        assert!(self.sum(ACCOUNT) == 0 && !self.is_in_batch && self.doubts.is_empty(), "{self:?}");
    }
}

impl Semantic for Books {
    fn entry(&mut self, entry: Entry<'_>) -> racelog::Result<()> {
        assert_eq!(entry.begins_batch(), !self.is_in_batch, "{entry:?}");
        self.is_in_batch = !entry.ends_batch();
        if let Some(&[number]) = entry.key() {
            let key = (entry.kind(), number);
            let value = entry.payload().try_into().map(i64::from_le_bytes).ok();
            let before = match value {
                Some(value) => self.values.insert(key, value),
                None => self.values.remove(&key),
            };
            if entry.kind() == COUNT && self.is_in_batch && self.doubts.is_empty() {
                assert_eq!(value, Some(before.unwrap_or(0) + 1), "a transfer is lost or repeated");
            }
        }
        if entry.ends_batch() && !entry.begins_batch() && self.doubts.is_empty() {
            self.assert_balanced();
        }
        Ok(())
    }

    fn gap(&mut self, gap: Gap) -> racelog::Result<()> {
        assert!(!self.is_in_batch, "{gap} lies within a batch");
        self.doubts.extend(Some(gap).filter(Gap::casts_doubt));
        Ok(())
    }

    fn needs_only_keys(&self) -> bool {
        true
    }
}
