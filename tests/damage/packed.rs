//! Damage in packed parts, and in parts that are to be packed.

use std::{fs, ops::ControlFlow, ops::Range};

use race_logfile::{Directory, PartSwap, Survey, layout::packing_name};
use race_tests::{Contents, eventually, pack};
use racelog::{Declaration, Item, Query, schema::Encoding};
use racelog::{ErrorKind, Gap, GapCause, Log, Offset, Packer};

use crate::allocations::largest_during;
use crate::specimen::*;

const HEADER_BYTES: u64 = 96;

/// Where each block of a packed part lies in its file, and which offsets it stands for.
fn blocks(specimen: &Specimen, part: u32) -> Vec<(Range<u64>, Range<Offset>)> {
    let bytes = fs::read(specimen.part(part)).unwrap();
    let word = |at: u64| u32::from_le_bytes(*bytes[at as usize..].first_chunk().unwrap());
    let mut position = HEADER_BYTES;
    let block = |_| {
        let (frame, start) = (position, Offset::new(part, word(position)));
        position += 20 + u64::from(word(frame + 8));
        (frame..position, start..start.plus(word(frame + 4)))
    };
    (0..word(84)).map(block).collect()
}

fn packed_with_blocks() -> Specimen {
    let specimen = Specimen::new(ONE_PART, |logger| {
        for first in (0..100).step_by(10) {
            record(logger, first..first + 10);
            logger.append(EVENT, &[b'x'; 150_000]).unwrap();
        }
    });
    pack(specimen.dir());
    assert!(blocks(&specimen, 1).len() > 2);
    specimen
}

#[test]
fn every_flipped_byte_costs_its_block_at_most() {
    let specimen = Specimen::closed();
    pack(specimen.dir());
    for part in [2, specimen.log().end().part] {
        let (path, blocks) = (specimen.part(part), blocks(&specimen, part));
        for position in 0..size_of(&path) {
            flip(&path, position);
            let lost = blocks.iter().find(|(stored, _)| stored.contains(&position));
            let lost = lost.map(|(_, plain)| plain.clone());
            let gaps = lost.iter().map(|it| Gap::between(GapCause::Damaged, it.start, it.end));
            let (read, verdict) = (specimen.read(), specimen.verify());
            assert_eq!(read.gaps, Vec::from_iter(gaps), "byte {position}");
            assert_eq!(
                (verdict.damage.is_empty(), verdict.notes.len()),
                (lost.is_none(), lost.is_none().into())
            );
            assert_eq!(read.entries, specimen.all_but(lost.unwrap_or_default()), "byte {position}");
            flip(&path, position);
        }
    }
}

#[test]
fn the_blocks_around_a_damaged_one_are_read_with_or_without_the_table() {
    let specimen = packed_with_blocks();
    let blocks = blocks(&specimen, 1);
    for (stored, plain) in &blocks {
        for (within, has_table) in [(0, true), (8, false), (30, false)] {
            let copy = specimen.copy();
            flip(&copy.part(1), stored.start + within);
            if !has_table {
                flip(&copy.part(1), blocks.last().unwrap().0.end);
            }
            copy.assert_loses(
                plain.clone(),
                &[Gap::between(GapCause::Damaged, plain.start, plain.end)],
            );
        }
    }
}

#[test]
fn a_damaged_block_takes_no_declaration_from_the_others() {
    let specimen = Specimen::new(ONE_PART, |logger| {
        for name in ["first", "second"] {
            logger.declare(EVENT, &Declaration::new(name, Encoding::Text).unwrap()).unwrap();
            (0..900).for_each(|_| _ = logger.append(EVENT, name.repeat(200).as_bytes()).unwrap());
        }
    });
    pack(specimen.dir());
    for (stored, plain) in blocks(&specimen, 1) {
        flip(&specimen.part(1), stored.end - 1);
        let (mut reader, mut found) =
            (specimen.log().read(&Query::default()).unwrap(), Contents::default());
        while let Some(item) = reader.next().unwrap() {
            if let Item::Entry(entry) = item {
                assert!(
                    entry.payload().starts_with(entry.declaration().unwrap().name().as_bytes())
                );
            }
            found.add(item);
        }
        assert!(found.entries == specimen.all_but(plain.clone()));
        assert_eq!(
            has_damage(&found),
            plain.start < specimen.log().end(),
            "the last block is the spares"
        );
        flip(&specimen.part(1), stored.end - 1);
    }
}

#[test]
fn a_packed_part_that_is_cut_short_keeps_its_whole_blocks() {
    let specimen = packed_with_blocks();
    let (end, (stored, plain)) = (specimen.log().end(), blocks(&specimen, 1).remove(1));
    cut(&specimen.part(1), stored.end - 1);
    specimen.assert_loses(plain.start..end, &[Gap::between(GapCause::Damaged, plain.start, end)]);
    specimen.assert_writable("a packed part is cut short");
}

#[test]
fn a_header_that_claims_much_gets_no_memory_for_it() {
    let specimen = packed_with_blocks();
    edit_header(&specimen.part(1), |header| header[80..96].fill(0xFF));
    let largest_bytes = largest_during(|| assert!(specimen.read().entries == specimen.truth));
    assert!(largest_bytes < 4 << 20, "{largest_bytes}");
}

/// A thread of low priority that held the allocator's lock could hold up all others.
#[test]
fn a_packer_soon_allocates_nothing() {
    let specimen = Specimen::new("", |logger| {
        for (number, payload) in (0..170_000).zip(noise(1, 100_000).chunks(200).cycle()) {
            racelog::info!(logger, "{} of {}", number, number % 7);
            logger.append(EVENT, &payload[..100 + number % 100]).unwrap();
        }
    });
    let log = Survey::open(Directory::on_disk(specimen.dir()).unwrap()).unwrap();
    let (mut swap, mut packer) = PartSwap::begin(&log, 1, |_| None).unwrap().unwrap();
    let mut step = || {
        swap.write(&mut packer).unwrap();
        largest_during(|| packer.step().unwrap())
    };
    let largest_bytes = [(); 10].map(|()| step());
    assert!(
        largest_bytes[0] > 0 && largest_bytes.contains(&0) && !packer.is_done(),
        "{largest_bytes:?}"
    );
}

#[test]
fn a_part_with_damage_in_it_is_left_as_it_is_and_the_others_are_packed() {
    let original = Specimen::closed();
    let end = original.end_of(2);
    let harms: [&dyn Fn(&Specimen); 4] = [
        &|it| it.flip(Offset::new(2, 20)),
        &|it| it.flip(Offset::new(2, 300)),
        &|it| it.flip(Offset::new(2, end.byte - 1)),
        &|it| {
            cut(
                &it.part(2),
                original.places().iter().rfind(|it| it.start.part == 2).unwrap().start.byte.into(),
            )
        },
    ];
    for harm in harms {
        let specimen = original.copy();
        harm(&specimen);
        let before = (fs::read(specimen.part(2)).unwrap(), specimen.read());
        let report =
            Packer::open(specimen.dir()).unwrap().pack(|_, _| ControlFlow::Continue(())).unwrap();
        let [refusal] = &report.refusals[..] else { panic!("{report:?}") };
        assert!(
            refusal.kind() == ErrorKind::Damaged && refusal.to_string().contains("race_000002.log")
        );
        assert_eq!(report.parts, u64::from(specimen.log().end().part) - 1);
        assert_eq!((fs::read(specimen.part(2)).unwrap(), specimen.read()), before);
    }
}

#[test]
fn what_lies_beyond_a_parts_end_is_kept_unless_it_is_zeros() {
    for (tail, is_kept) in [(vec![0; 5000], false), (noise(1, 5000), true)] {
        let specimen = Specimen::closed();
        let plain = fs::read(specimen.part(2)).unwrap();
        overwrite(&specimen.part(2), plain.len() as u64, &tail);
        let alone = Contents::of(specimen.part(2));
        pack(specimen.dir());
        let size_bytes = blocks(&specimen, 2).pop().unwrap().1.end.byte as usize;
        assert_eq!(size_bytes, plain.len() + if is_kept { tail.len() } else { 0 });
        assert_eq!(
            (specimen.read().entries, Contents::of(specimen.part(2))),
            (specimen.truth.clone(), alone)
        );
    }
}

/// Each file of such a copy is from another moment, so a part may be packed that its status calls unfinished.
#[test]
fn a_copy_that_is_made_during_packing_is_a_sound_prefix() {
    let live = Specimen::empty();
    let logger = live.open(&format!("{SMALL_PARTS} sync-interval=1ms pack=on"));
    let mut moments = Vec::new();
    for first in (0..120).step_by(40) {
        record(&logger, first..first + 40);
        logger.sync().unwrap();
        eventually("the finished parts are packed", || {
            let parts = live.log().summary(|_, _| ()).unwrap().parts;
            parts.iter().rev().skip(1).all(|part| part.is_packed)
        });
        moments.push(files(live.dir()));
    }
    for seed in 0..60 {
        let (mut copy, choices) = (Specimen::empty(), noise(seed, 100));
        for (name, choice) in moments[2].keys().zip(choices) {
            let bytes = moments[usize::from(choice % 3)..].iter().find_map(|files| files.get(name));
            fs::write(copy.dir().join(name), bytes.unwrap()).unwrap();
        }
        fs::write(copy.path(&packing_name(1)), "half done").unwrap();
        let read = copy.read();
        assert!(!has_damage(&read) && copy.verify().damage.is_empty(), "{seed}: {:?}", read.gaps);
        assert_eq!(without_offsets(&read.entries), steps(0..read.entries.len().max(40) as u32));
        copy.carry_on(SMALL_PARTS, 1000..1001);
        pack(copy.dir());
        let expected = [without_offsets(&read.entries), steps(1000..1001)].concat();
        assert_eq!(without_offsets(&copy.read().entries), expected, "{seed}");
        assert!(copy.verify().damage.is_empty() && !copy.path(&packing_name(1)).exists());
    }
}

#[test]
fn parts_of_the_first_format_are_packed() {
    let specimen =
        Specimen::copy_of(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("logs/v1"));
    let answers = || {
        (
            specimen.read(),
            specimen.state(),
            specimen.verify(),
            Log::declarations(&specimen.log()).unwrap(),
        )
    };
    let plain = answers();
    assert_eq!(pack(specimen.dir()).parts, 1, "a dead writer's last part waits for its recovery");
    assert_eq!(answers(), plain);

    specimen.open(ONE_PART).close().unwrap();
    let recovered = answers();
    assert_eq!(pack(specimen.dir()).parts, 2);
    assert_eq!(answers(), recovered);
}
