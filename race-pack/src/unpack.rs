//! Turns a block back into entries.

use std::ops::Range;

use zstd::bulk::Decompressor;

use crate::MAX_BLOCK_BYTES;
use crate::columns::{ColumnReader, StoredColumns};
use crate::entry::{CONTINUES, DELETED, EntryFields, HEADER_BYTES, KEYED, MAX_KEY_BYTES, MORE};
use crate::pieces::OpenBlock;

/// Unpacks blocks, whatever they hold.
#[derive(Default)]
pub struct BlockUnpacker {
    zstd: Decompressor<'static>,
    numbers: Vec<u64>,
    entries: EntryTable,
}

/// What is known of each entry. *Slots* number the entries group by group.
#[derive(Default)]
struct EntryTable {
    /// In log order.
    members: Vec<u64>,
    times: Vec<u64>,
    batch_flags: Vec<u64>,
    starts: Vec<u32>,
    /// By slot: the size of each payload and key, until its place is known, and then that place.
    payloads: Vec<u32>,
    keys: Vec<u32>,
}

struct StoredGroup<'a> {
    kind: u32,
    flags: u8,
    slots: Range<usize>,
    payloads: StoredColumns<'a>,
    keys: StoredColumns<'a>,
}

impl BlockUnpacker {
    /// Fills all of `plain` from `block`, and returns where each entry begins. A block of bytes has
    /// no entries. `None` if the block is malformed, or stands for another number of bytes.
    ///
    /// The entries are plausible, and their batches whole. A payload whose type is not wanted keeps
    /// what `plain` had there.
    pub fn unpack(
        &mut self,
        block: &[u8],
        plain: &mut [u8],
        wants_payload: impl Fn(u32) -> bool,
    ) -> Option<&[u32]> {
        let Self { zstd, numbers, entries } = self;
        entries.starts.clear();
        let block = OpenBlock::new(block, zstd).filter(|_| plain.len() <= MAX_BLOCK_BYTES)?;
        let mut input = block.reader();
        let count = input.count(plain.len() / HEADER_BYTES)?;
        if count == 0 {
            plain.copy_from_slice(&input.piece(plain.len())?.load(zstd)?);
            return Some(&[]);
        }
        let mut reader = ColumnReader::new(input, plain.len(), zstd, numbers);
        let groups = entries.read(&mut reader, count)?;
        entries.write_headers(&groups, plain)?;
        for group in groups.iter().filter(|group| !group.slots.is_empty()) {
            if wants_payload(group.kind) {
                reader.write(&group.payloads, &mut entries.payloads[group.slots.clone()], plain)?;
            }
            reader.write(&group.keys, &mut entries.keys[group.slots.clone()], plain)?;
        }
        Some(&entries.starts)
    }

    /// What the last call of [`unpack`](Self::unpack) returned, if it succeeded.
    pub fn starts(&self) -> &[u32] {
        &self.entries.starts
    }
}

impl EntryTable {
    fn read<'a>(
        &mut self,
        reader: &mut ColumnReader<'a, '_>,
        count: usize,
    ) -> Option<Vec<StoredGroup<'a>>> {
        // All of a type's entries may be misfits, which leaves its first group empty.
        let mut sizes = vec![0; reader.input.count(2 * count)?];
        for column in [&mut self.members, &mut self.times, &mut self.batch_flags] {
            reader.numbers(count, column)?;
        }
        for run in self.members.chunk_by(u64::eq) {
            *sizes.get_mut(run[0] as usize)? += run.len();
        }
        for column in [&mut self.payloads, &mut self.keys] {
            column.clear();
            column.resize(count, 0);
        }
        let mut end = 0;
        let group = |size| {
            let (kind, flags) = (reader.input.varint()?.try_into().ok()?, reader.input.byte()?);
            let slots = end..end + size;
            end = slots.end;
            let payloads = reader.columns(&mut self.payloads[slots.clone()], 0)?;
            let is_delete = flags == KEYED | DELETED
                && self.payloads[slots.clone()].iter().all(|&size| size == 0);
            let keys = match flags {
                0 => StoredColumns::default(),
                _ if flags == KEYED || is_delete => {
                    reader.columns(&mut self.keys[slots.clone()], 0)?
                }
                _ => return None,
            };
            Some(StoredGroup { kind, flags, slots, payloads, keys })
        };
        sizes.into_iter().map(group).collect()
    }

    /// Lays the entries out, which shows whether they fill `plain`.
    fn write_headers(&mut self, groups: &[StoredGroup<'_>], plain: &mut [u8]) -> Option<()> {
        let mut next: Vec<_> =
            groups.iter().map(|it| (it.kind, it.flags, it.slots.start)).collect();
        let (mut at, mut has_more) = (0, false);
        self.starts.resize(self.members.len(), 0);
        let entries = self.members.iter().zip(&self.times).zip(&self.batch_flags);
        for (((&member, &time), &batch_flags), start) in entries.zip(&mut self.starts) {
            let (kind, flags, slot) = &mut next[member as usize];
            let (payload, key) = (&mut self.payloads[*slot], &mut self.keys[*slot]);
            *slot += 1;
            let expected_flags = if has_more { CONTINUES } else { 0 };
            if batch_flags & !MORE != expected_flags || *key as usize > MAX_KEY_BYTES {
                return None;
            }
            has_more = batch_flags & MORE != 0;
            let (length, key_bytes) = (HEADER_BYTES as u32 + *payload + *key, *key as u16);
            let flags = *flags | (batch_flags as u8) << 2;
            let entry = EntryFields { length, kind: *kind, time, key_bytes, flags };
            let bytes = plain.get_mut(at..at + entry.size_bytes())?;
            *bytes.last_chunk_mut()? = [0; 8];
            entry.write(bytes);
            let body = (at + HEADER_BYTES) as u32;
            (*start, *key, *payload) = (at as u32, body + *payload, body);
            at += entry.size_bytes();
        }
        (at == plain.len() && !has_more).then_some(())
    }
}
