//! The index as a state machine, against a flat list of all that it was shown.

use std::cell::Cell;
use std::ops::Range;

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use race_index::{Block, IndexWriter, Positioner};
use race_logfile::{Directory, Header, INDEX_NAME, LogId, Offset, RawEntry, Time, TimeSpan, Type};
use tempfile::TempDir;

const ID: LogId = LogId([7; 16]);
const FULL_BLOCK_BYTES: usize = 256 << 10;

/// A log that is only a list of headers, and its index.
struct Rig {
    dir: Directory,
    index: IndexWriter,
    entries: Vec<(Offset, Header)>,
    start: Offset,
    next: Offset,
    _scratch: TempDir,
}

/// The index looks at no payload but a gap's.
fn bodiless(header: Header) -> RawEntry<'static> {
    RawEntry { header, payload: &[], key: None }
}

fn end_of(&(offset, header): &(Offset, Header)) -> Offset {
    offset.plus(header.size_bytes())
}

impl Rig {
    fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let dir = Directory::on_disk(scratch.path()).unwrap();
        let index = IndexWriter::open(&dir, ID, Default::default(), Offset::ZERO).unwrap();
        let (start, next) = (Offset::ZERO, Offset::new(1, 64));
        Self { dir, index, entries: vec![], start, next, _scratch: scratch }
    }

    fn end(&self) -> Offset {
        self.entries.last().map_or(self.start, end_of)
    }

    fn append(&mut self, header: Header) {
        self.index.observe(self.next, bodiless(header));
        self.entries.push((self.next, header));
        self.next = self.end();
    }

    fn append_blocks(&mut self, stamps: Range<i64>) {
        for stamp in stamps {
            self.append(Header::new(Type(1), Time(stamp), FULL_BLOCK_BYTES, None));
            self.index.written(self.end());
        }
    }

    fn switch(&mut self) {
        self.next = Offset::new(self.next.part + 1, 64);
    }

    fn expire(&mut self, count: usize) {
        self.start = self.entries.drain(..count).next_back().as_ref().map_or(self.start, end_of);
        self.index.expire(self.start);
    }

    /// The writer dies, and a power cut takes back the last `lost` entries.
    fn reopen(&mut self, lost: usize) {
        self.entries.truncate(self.entries.len().saturating_sub(lost));
        self.switch();
        self.index = IndexWriter::open(&self.dir, ID, Default::default(), self.end()).unwrap();
        let seen = self.index.end();
        assert!(seen <= self.end());
        for &(offset, header) in self.entries.iter().filter(|(offset, _)| *offset >= seen) {
            self.index.observe(offset, bodiless(header));
        }
    }

    fn positioner(&self) -> Positioner {
        Positioner::open(&self.dir, ID)
    }

    fn blocks(&self) -> Vec<Block> {
        let mut positioner = self.positioner();
        (0..positioner.blocks().unwrap()).map(|number| positioner.block(number).unwrap()).collect()
    }

    /// All that a reader is told to read. The last range has no end.
    fn ranges(&self, wanted: impl Fn(&Block) -> bool) -> Vec<Range<Offset>> {
        let mut positioner = self.positioner();
        let first = positioner.next_range(self.start, &wanted);
        let next = |last: &Range<Offset>| {
            assert!(last.start < last.end);
            (last.end < Offset::MAX).then(|| positioner.next_range(last.end, &wanted))
        };
        std::iter::successors(Some(first), next).collect()
    }

    /// This holds whatever has happened to the file.
    fn assert_nothing_is_missed(&self, span: TimeSpan) {
        let covers = |ranges: &[Range<Offset>], offset| {
            ranges[ranges.partition_point(|range| range.end <= offset)].contains(&offset)
        };
        let stamped = self.ranges(|block| block.times.meets(span));
        let keyed = self.ranges(|block| block.keyed_times.meets(span));
        let declaring = self.ranges(Block::declares);
        for &(offset, header) in &self.entries {
            let is_wanted = !header.kind.is_own() && span.meets(TimeSpan::at(header.time));
            assert!(!is_wanted || covers(&stamped, offset), "{offset}");
            assert!(!is_wanted || !header.is_keyed() || covers(&keyed, offset), "{offset}");
            assert!(header.kind != Type::DECLARATION || covers(&declaring, offset), "{offset}");
        }
    }

    /// Each block says just what its entries do, and the tree answers as the list of blocks does.
    fn assert_exact(&self, span: TimeSpan) {
        let mut blocks = self.blocks();
        assert!(blocks.windows(2).all(|pair| pair[0].end == pair[1].start));
        blocks.retain(|block| block.end > self.start);
        let mut positioner = self.positioner();
        let count_before = |end| self.entries.partition_point(|&(offset, _)| offset < end);
        let mut snapshot = None;
        for block in &blocks {
            let (mut times, mut keyed_times) = (TimeSpan::EMPTY, TimeSpan::EMPTY);
            for &(offset, header) in
                &self.entries[count_before(block.start)..count_before(block.end)]
            {
                assert_eq!(positioner.block_at(offset), Some(*block));
                let stamp =
                    |counts| if counts { TimeSpan::at(header.time) } else { TimeSpan::EMPTY };
                times.cover(stamp(!header.kind.is_own()));
                keyed_times.cover(stamp(header.changes_state()));
                snapshot = (header.kind == Type::WHOLE_SNAPSHOT).then_some(offset).or(snapshot);
            }
            let is_whole = block.start >= self.start;
            assert!(
                !is_whole || (block.times, block.keyed_times) == (times, keyed_times),
                "{block:?}"
            );
            let found = positioner.snapshot_before(block.end).filter(|&link| link >= self.start);
            assert_eq!(found, snapshot);
        }

        let wanted = |block: &Block| block.times.meets(span);
        let flat = blocks.iter().filter(|block| wanted(block)).map(|block| block.start..block.end);
        let beyond = blocks.last().map_or(self.start, |block| block.end)..Offset::MAX;
        let expected = flat.chain([beyond]).map(|range| range.start.max(self.start)..range.end);
        assert_eq!(self.ranges(wanted), expected.collect::<Vec<_>>());
    }
}

#[derive(Clone, Debug)]
enum Step {
    Append(Vec<Header>),
    Switch,
    Written(Index),
    Finish,
    Expire(Index),
    Reopen { lost: usize },
}

fn header() -> impl Strategy<Value = Header> {
    let kind = prop_oneof![10 => Just(Type(1)), 1 => Just(Type::DECLARATION), 2 => Just(Type::WHOLE_SNAPSHOT)];
    let time = prop_oneof![50 => 0..1000_i64, 1 => Just(i64::MIN), 1 => Just(i64::MAX)];
    let size = prop_oneof![0..100_usize, 0..2 * FULL_BLOCK_BYTES];
    (kind, time, size, proptest::option::of(0..9_usize))
        .prop_map(|(kind, time, size, key)| Header::new(kind, Time(time), size, key))
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => vec(header(), 1..200).prop_map(Step::Append),
        2 => Just(Step::Switch),
        5 => any::<Index>().prop_map(Step::Written),
        3 => Just(Step::Finish),
        2 => any::<Index>().prop_map(Step::Expire),
        2 => prop_oneof![Just(0), 0..100_usize].prop_map(|lost| Step::Reopen { lost }),
    ]
}

fn span() -> impl Strategy<Value = TimeSpan> {
    (0..1000_i64, 0..50_i64)
        .prop_map(|(first, more)| TimeSpan { first: Time(first), last: Time(first + more) })
}

fn play(steps: Vec<Step>, span: TimeSpan) -> Rig {
    let mut rig = Rig::new();
    for step in steps {
        match step {
            Step::Append(headers) => headers.into_iter().for_each(|header| rig.append(header)),
            Step::Switch => rig.switch(),
            Step::Written(_) if rig.entries.is_empty() => {}
            Step::Written(last) => rig.index.written(end_of(last.get(&rig.entries))),
            Step::Finish => rig.index.finish(),
            Step::Expire(count) => rig.expire(count.index(rig.entries.len() + 1)),
            Step::Reopen { lost } => rig.reopen(lost),
        }
        rig.assert_nothing_is_missed(span);
    }
    rig.index.finish();
    rig
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_tree_answers_as_a_flat_list_does(steps in vec(step(), 0..40), span in span()) {
        let rig = play(steps, span);
        rig.assert_exact(span);
        prop_assert_eq!(rig.ranges(|_| false), [rig.end()..Offset::MAX]);
    }

    #[test]
    fn damage_hides_no_entry_and_the_next_writer_repairs_it(
        steps in vec(step(), 0..20),
        span in span(),
        scribbles in vec((any::<Index>(), vec(any::<u8>(), 1..200)), 0..4),
        new_length in proptest::option::of(any::<Index>()),
    ) {
        let mut rig = play(steps, span);
        let file = rig.dir.open_to_write(INDEX_NAME).unwrap().unwrap();
        let size_bytes = file.info().unwrap().size_bytes as usize;
        for (place, bytes) in scribbles {
            file.write_at(&bytes, place.index(size_bytes) as u64).unwrap();
        }
        new_length.inspect(|length| file.resize(length.index(2 * size_bytes) as u64).unwrap());
        rig.assert_nothing_is_missed(span);

        rig.reopen(0);
        rig.index.finish();
        rig.assert_nothing_is_missed(span);
        prop_assert_eq!(rig.ranges(|_| false), [rig.end()..Offset::MAX]);
        rig.blocks();
    }
}

#[test]
fn a_seek_looks_at_few_records_whatever_one_stamp_says() {
    for wild in [0, i64::MIN, i64::MAX] {
        let mut rig = Rig::new();
        rig.append_blocks(0..100);
        rig.append(Header::new(Type(1), Time(wild), 0, None));
        rig.append_blocks(100..5000);
        rig.index.finish();
        for stamp in [200, 4095, 4999] {
            let looks = Cell::new(0);
            let ranges = rig.ranges(|block| {
                looks.set(looks.get() + 1);
                block.times.meets(TimeSpan::at(Time(stamp)))
            });
            assert_eq!(ranges.len(), 2 + usize::from(wild > stamp));
            assert!(looks.get() < 150, "{} records of 5000", looks.get());
        }
    }
}

#[test]
fn compaction_drops_the_expired_blocks_a_little_at_a_time_while_new_ones_come() {
    let span = TimeSpan { first: Time(4000), last: Time(6005) };
    let mut rig = Rig::new();
    rig.append_blocks(0..6000);
    let mut earlier_reader = rig.positioner();
    rig.expire(3500);
    rig.append_blocks(6000..6001);
    assert!(rig.blocks().len() > 5900, "one write does not copy it all");
    rig.assert_exact(span);

    rig.append_blocks(6001..6010);
    rig.index.finish();
    assert_eq!(rig.blocks().len(), 2510);
    assert_eq!(rig.dir.names().unwrap(), [INDEX_NAME]);
    rig.assert_exact(span);
    assert_eq!(earlier_reader.block_at(rig.start).unwrap().times, TimeSpan::at(Time(3500)));
}

#[test]
fn a_compaction_that_a_crash_cuts_short_leaves_nothing_behind() {
    let mut rig = Rig::new();
    rig.append_blocks(0..6000);
    rig.expire(3500);
    rig.append_blocks(6000..6001);
    assert_eq!(rig.dir.names().unwrap().len(), 2);
    rig.reopen(0);
    assert_eq!(rig.dir.names().unwrap(), [INDEX_NAME]);
    rig.assert_exact(TimeSpan::at(Time(4000)));
}

#[test]
fn damage_in_the_log_is_read_by_every_query() {
    let mut rig = Rig::new();
    rig.append_blocks(0..10);
    let damage = rig.next;
    rig.next = damage.plus(4096);
    rig.index.observe_damage(rig.next);
    rig.append_blocks(10..40);
    rig.index.finish();
    let never = TimeSpan::at(Time(-1));
    assert!(rig.ranges(|block| block.times.meets(never))[0].contains(&damage));
    assert!(rig.ranges(|block| block.keyed_times.meets(never))[0].contains(&damage));
    assert!(rig.ranges(Block::declares)[0].contains(&damage));
}
