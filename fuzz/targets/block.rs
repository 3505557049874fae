//! A block of a packed part. The input has the outline and the shared bytes as they are before zstd,
//! so that a change of one byte is one change: `plain size u16 | two lengths u16 | both | chunks`.
#![no_main]

use std::{cell::RefCell, fs, path::Path};

use race_logfile::{Header, RawEntry, Salt, Time, Type};
use race_pack::{BlockPacker, BlockUnpacker, MAX_BLOCK_BYTES, PayloadPlan, Portion};

fn packer() -> BlockPacker {
    use Portion::*;
    let plan = PayloadPlan::new;
    let nested = List(plan(vec![Number(2), Optional(plan(vec![Text]))]));
    let mut packer = BlockPacker::default();
    packer.set_plan(1, Some(plan(vec![Number(8), BigEndian(4), Number(8), Rest])));
    packer.set_plan(2, Some(plan(vec![nested, Array(2, plan(vec![Number(3)])), Bytes(5)])));
    packer
}

fn entries(count: u32) -> Vec<u8> {
    let (mut dice, mut plain) = (fastrand::Rng::with_seed(count.into()), Vec::new());
    for number in 0..count {
        let price = (f64::from(dice.u8(..4)) * 12.25).to_le_bytes();
        let fixed = [
            &dice.u64(..4).to_be_bytes()[..],
            &number.to_be_bytes(),
            &price,
            &b"text"[..dice.usize(..4)],
        ];
        let (fixed, nested) = (fixed.concat(), b"\x02\0\0\0ab\0cd\x01\x01\0\0\0xabcdef12345");
        let (time, key) = (Time((100 * number + dice.u32(..50)).into()), [dice.u8(..3)]);
        let mut entry = match dice.u8(..4) {
            0 => RawEntry::new(Type(2), time, nested),
            1 => RawEntry::keyed(
                Type(3),
                time,
                &key,
                dice.bool().then_some(&fixed[dice.usize(..9)..]),
            ),
            _ => RawEntry::new(Type(1), time, &fixed),
        };
        entry.header = entry.header.batched(number == 1, number == 0);
        entry.encode(Salt(0).bind(0), &mut plain);
    }
    plain
}

fn take_varint(bytes: &mut &[u8]) -> usize {
    let length = 1 + bytes.iter().take_while(|&&byte| byte >= 0x80).count();
    bytes
        .split_off(..length)
        .unwrap()
        .iter()
        .rfold(0, |value, byte| value << 7 | usize::from(byte & 0x7F))
}

fn seed() {
    for count in [2, 30, 120, 600] {
        let (plain, mut block) = (entries(count), Vec::new());
        packer().pack(&plain, &mut block);
        let mut rest = &block[..];
        let [outline, shared] = [(); 2].map(|()| {
            let (size, stored) = (take_varint(&mut rest), take_varint(&mut rest));
            let chunk = rest.split_off(..stored).unwrap();
            if size == stored { chunk.into() } else { zstd::bulk::decompress(chunk, size).unwrap() }
        });
        let sizes = [plain.len(), outline.len(), shared.len()].map(|it| (it as u16).to_le_bytes());
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("corpus/block/entries-{count}"));
        fs::write(path, [sizes.as_flattened(), &outline, &shared, rest].concat()).unwrap();
    }
}

fn unpack(input: &[u8], packer: &mut BlockPacker, unpacker: &mut BlockUnpacker) -> Option<()> {
    let (sizes, mut rest) = input.split_first_chunk::<6>()?;
    let size = |index: usize| u16::from_le_bytes(sizes.as_chunks().0[index]);
    let mut block = Vec::new();
    for length in [size(1), size(2)] {
        let varint = [length as u8 | 0x80, (length >> 7) as u8 | 0x80, (length >> 14) as u8];
        block.extend([&varint, &varint, rest.split_off(..usize::from(length))?].concat());
    }
    block.extend(rest);
    // The greatest size has the widest limits.
    let mut plain = vec![0; if size(0) == 1 { MAX_BLOCK_BYTES } else { size(0).into() }];
    let starts =
        unpacker.unpack(&block, &mut plain, |_| true).filter(|starts| !starts.is_empty())?;
    let end = starts.iter().fold(0, |at, &start| {
        let header = Header::from_words(Header::words(&plain[at as usize..]).unwrap());
        assert!(at == start && header.is_plausible());
        at + header.size_bytes()
    });
    assert_eq!(end as usize, plain.len());

    // Whatever those entries are, they can be packed again.
    let mut again = vec![0xAA; plain.len()];
    block.clear();
    packer.pack(&plain, &mut block);
    unpacker.unpack(&block, &mut again, |_| true).expect("a packed block unpacks");
    assert!(again == plain);
    Some(())
}

thread_local!(static CODEC: RefCell<(BlockPacker, BlockUnpacker)> = RefCell::new((packer(), Default::default())));

libfuzzer_sys::fuzz_target!(init: seed(), |input: &[u8]| {
    CODEC.with_borrow_mut(|(packer, unpacker)| unpack(input, packer, unpacker));
});
