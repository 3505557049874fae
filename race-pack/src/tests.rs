use fastrand::Rng;

use crate::entry::{DELETED, EntryFields, HEADER_BYTES, KEYED};
use crate::{BlockPacker, BlockUnpacker, PayloadPlan, Portion};

fn append(plain: &mut Vec<u8>, (kind, flags, time): (u32, u8, u64), payload: &[u8], key: &[u8]) {
    let (start, length) = (plain.len(), (HEADER_BYTES + payload.len() + key.len()) as u32);
    plain.extend([&[0; HEADER_BYTES], payload, key].concat());
    plain.resize(plain.len().next_multiple_of(8), 0);
    EntryFields { length, kind, time, key_bytes: key.len() as u16, flags }
        .write(&mut plain[start..]);
}

/// The block, which has been seen to unpack as `plain`.
fn packed(packer: &mut BlockPacker, plain: &[u8]) -> Vec<u8> {
    let (mut block, mut unpacked) = (Vec::new(), vec![0xAA; plain.len()]);
    packer.pack(plain, &mut block);
    BlockUnpacker::default().unpack(&block, &mut unpacked, |_| true).expect("it unpacks");
    assert!(unpacked == plain);
    block
}

fn any_plan(dice: &mut Rng, depth: u32) -> Vec<Portion> {
    let portion = |dice: &mut Rng| match dice.u8(..if depth < 3 { 8 } else { 5 }) {
        0 | 1 => Portion::Number(dice.u8(1..=8)),
        2 => Portion::BigEndian(dice.u8(1..=8)),
        3 => Portion::Bytes(dice.u32(1..50)),
        4 => Portion::Text,
        5 => Portion::Optional(PayloadPlan::new(any_plan(dice, depth + 1))),
        6 => Portion::List(PayloadPlan::new(any_plan(dice, depth + 1))),
        _ => Portion::Array(dice.u32(1..4), PayloadPlan::new(any_plan(dice, depth + 1))),
    };
    (0..dice.u8(1..5)).map(|_| portion(dice)).collect()
}

/// `style` is the same throughout a block, so that each codec gets columns that suit it.
fn any_number(dice: &mut Rng, style: u8, row: u64) -> u64 {
    match style % 7 {
        0 => dice.u64(..),
        1 => (u64::MAX - 100).wrapping_add(3 * row),
        2 => (dice.i32(-20_000..20_000) as f64 / 100.0).to_bits(),
        3 => [0, u64::MAX, 1 << 63, 0x1234_5678_9ABC][dice.usize(..4)],
        4 => dice.i64(-3..3).wrapping_mul(250) as u64,
        5 => [0.25, -0.0, f64::NAN, 1e14, 0.1 + 0.2][dice.usize(..5).min(row as usize / 40)]
            .to_bits(),
        _ => 7,
    }
}

fn any_text(dice: &mut Rng, style: u8, length: usize) -> Vec<u8> {
    let alphabet: &[u8] = [&b"ab"[..], b"a\0", b"a\0\n"][usize::from(style % 3)];
    (0..length).map(|_| alphabet[dice.usize(..alphabet.len())]).collect()
}

fn any_value(dice: &mut Rng, (style, row): (u8, u64), plan: &PayloadPlan, out: &mut Vec<u8>) {
    for (portion, style) in plan.portions.iter().zip(style..) {
        let (number, count) = (any_number(dice, style, row), dice.u32(..4) * u32::from(style % 4));
        let mut repeat = |dice: &mut Rng, prefix: &[u8], count, element| {
            out.extend(prefix);
            (0..count).for_each(|_| any_value(dice, (style, row), element, out));
        };
        match portion {
            Portion::Optional(value) => repeat(dice, &[count as u8 & 1], count & 1, value),
            Portion::List(element) => repeat(dice, &(count / 3).to_le_bytes(), count / 3, element),
            Portion::Array(count, element) => repeat(dice, &[], *count, element),
            Portion::Number(width) => out.extend(&number.to_le_bytes()[..usize::from(*width)]),
            Portion::BigEndian(width) => {
                out.extend(&number.to_be_bytes()[8 - usize::from(*width)..])
            }
            Portion::Bytes(length) => out.extend(any_text(dice, style, *length as usize)),
            Portion::Text => out.extend(
                [count.to_le_bytes().into(), any_text(dice, style, count as usize)].concat(),
            ),
            Portion::Rest => out.extend(any_text(dice, style, 20 * count as usize)),
        }
    }
}

/// Entries of a few types, with keys, deletes, batches and misfits.
fn any_entries(seed: u64, most: u64) -> (BlockPacker, Vec<u8>) {
    let (dice, mut packer, mut plain) = (&mut Rng::with_seed(seed), BlockPacker::default(), vec![]);
    let plans = Vec::from_iter((0..dice.u32(1..5)).map(|kind| {
        let rest = dice.bool().then_some(Portion::Rest);
        let plan = PayloadPlan::new(any_plan(dice, 0).into_iter().chain(rest).collect());
        packer.set_plan(kind, Some(plan.clone()).filter(|_| kind != 3));
        plan
    }));
    let (style, count, mut has_more) = (dice.u8(..100), dice.u64(1..most), false);
    for row in 0..count {
        let (kind, mut payload) = (dice.usize(..plans.len()), Vec::new());
        any_value(dice, (style, row), &plans[kind], &mut payload);
        let flags = [0, 0, 0, KEYED, KEYED, KEYED | DELETED][dice.usize(..6)];
        if flags & DELETED != 0 || dice.u8(..30) == 0 {
            payload.truncate(if flags & DELETED != 0 { 0 } else { dice.usize(..=payload.len()) });
        }
        let key_bytes = if style % 2 == 0 { 11 } else { dice.usize(..40) };
        let key = any_text(dice, style, if flags == 0 { 0 } else { key_bytes });
        let is_last = row + 1 == count || plain.len() > 500_000;
        let continues = std::mem::replace(&mut has_more, !is_last && dice.u8(..5) == 0);
        let flags = flags | u8::from(has_more) << 2 | u8::from(continues) << 3;
        append(&mut plain, (kind as u32, flags, any_number(dice, style / 7, row)), &payload, &key);
        if is_last {
            break;
        }
    }
    (packer, plain)
}

#[test]
fn any_entries_come_back_byte_for_byte() {
    for seed in 0..300 {
        let (mut packer, plain) = any_entries(seed, if seed % 4 == 0 { 3000 } else { 200 });
        packed(&mut packer, &plain);
    }
}

#[test]
fn bytes_that_are_no_entries_come_back() {
    for size_bytes in [1, 23, 100_000] {
        let (plain, mut block) = (any_text(&mut Rng::with_seed(1), 2, size_bytes), Vec::new());
        BlockPacker::default().pack_bytes(&plain, &mut block);
        let (mut unpacker, mut unpacked) = (BlockUnpacker::default(), vec![0; size_bytes]);
        assert_eq!(unpacker.unpack(&block, &mut unpacked, |_| true), Some(&[][..]));
        assert!(unpacked == plain);
    }
}

#[test]
fn a_changed_block_is_refused_or_gives_entries_that_fill_their_room() {
    let (dice, mut unpacker, mut accepted) = (&mut Rng::with_seed(2), BlockUnpacker::default(), 0);
    for seed in 0..100 {
        let (mut packer, mut plain) = any_entries(seed, 60);
        let block = packed(&mut packer, &plain);
        for _ in 0..200 {
            let mut block = block.clone();
            let at = dice.usize(..block.len());
            block[at] ^= 1 << dice.u8(..8);
            let Some(starts) = unpacker.unpack(&block, &mut plain, |_| true) else { continue };
            let end = starts.iter().fold(0, |at, &start| {
                assert_eq!(at, start as usize);
                at + EntryFields::read(plain[at..].first_chunk().unwrap()).size_bytes()
            });
            assert_eq!(end, plain.len());
            accepted += 1;
        }
    }
    assert!(accepted > 1000, "the changes get past zstd");
}

#[test]
fn payloads_that_are_not_wanted_are_not_written_but_keys_are() {
    let mut plain = Vec::new();
    (0..100).for_each(|row| append(&mut plain, (5, KEYED, row), &[b'p'; 40], &[b'k'; 8]));
    let (block, mut unpacked) =
        (packed(&mut BlockPacker::default(), &plain), vec![b'?'; plain.len()]);
    BlockUnpacker::default().unpack(&block, &mut unpacked, |kind| kind != 5).unwrap();
    plain.chunks_mut(72).for_each(|entry| entry[HEADER_BYTES..][..40].fill(b'?'));
    assert_eq!(unpacked, plain);
}

#[test]
fn each_regularity_of_a_number_costs_only_what_is_left() {
    type Make = fn(&mut Rng, u64) -> u64;
    let cases: [(&str, Make, f64); 5] = [
        ("a counter", |_, row| 1_000_000_000 + row, 0.01),
        ("multiples", |dice, _| 100_000 * dice.u64(..16), 0.55),
        ("a walk", |dice, row| 1_000_000 * row + dice.u64(..4), 0.4),
        ("prices", |dice, _| (dice.u32(10_000..10_256) as f64 / 100.0).to_bits(), 1.02),
        ("symbols", |dice, _| Rng::with_seed(dice.u64(..16)).u64(..), 0.56),
    ];
    for (name, make, most_bytes) in cases {
        let (dice, mut packer, mut plain) =
            (&mut Rng::with_seed(3), BlockPacker::default(), vec![]);
        packer.set_plan(1, Some(PayloadPlan::new(vec![Portion::Number(8)])));
        (0..8000)
            .for_each(|row| append(&mut plain, (1, 0, 0), &make(dice, row).to_le_bytes(), &[]));
        let bytes = packed(&mut packer, &plain).len() as f64 / 8000.0;
        assert!(bytes <= most_bytes, "{name} takes {bytes} bytes");
    }
}

#[test]
fn the_worked_example_of_the_format_page_is_right() {
    let mut plain = Vec::new();
    append(&mut plain, (7, 0, 1000), b"ab", &[]);
    append(&mut plain, (7, 0, 1003), b"c", &[]);
    let page =
        include_str!("../../docs/format.md").split_once("They take 64 plain bytes").unwrap().1;
    let rows = page.split("```").nth(1).unwrap().lines().skip(1);
    let hex = rows.flat_map(|row| row.split("  ").next().unwrap().split(' '));
    let shown = Vec::from_iter(hex.map(|byte| u8::from_str_radix(byte, 16).unwrap()));
    assert_eq!((plain.len(), packed(&mut BlockPacker::default(), &plain)), (64, shown));
}
