//! Turns a block back into entries.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bumpalo::{Bump, collections::Vec as ArenaVec};

use crate::MAX_BLOCK_BYTES;
use crate::columns::{ColumnReader, MAX_COLUMNS, StoredColumns};
use crate::entry::{CONTINUES, DELETED, EntryFields, HEADER_BYTES, KEYED, MAX_KEY_BYTES, MORE};
use crate::numbers::NumberLoader;
use crate::pieces::PieceReader;

/// Unpacks blocks, whatever they hold.
#[derive(Default)]
pub struct BlockUnpacker {
    loader: NumberLoader,
    /// It is never locked. The mutex only lets readers be `Sync`.
    arena: Mutex<Bump>,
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
        let Self { loader, arena, numbers, entries } = self;
        let arena = arena.get_mut().unwrap_or_else(PoisonError::into_inner);
        arena.reset();
        entries.starts.clear();
        let mut input = PieceReader::new(block, &mut loader.pieces, arena)
            .filter(|_| plain.len() <= MAX_BLOCK_BYTES)?;
        let count = input.count(plain.len() / HEADER_BYTES)?;
        if count == 0 {
            plain.copy_from_slice(loader.pieces.lend(input.piece(plain.len())?)?);
            return Some(&[]);
        }
        let mut reader = ColumnReader::new(input, plain.len(), loader, numbers);
        let groups = entries.read(&mut reader, count)?;
        entries.write_headers(groups, plain, arena)?;
        for StoredGroup { kind, slots, payloads, keys, .. } in groups {
            if wants_payload(*kind) {
                reader.write(payloads, &mut entries.payloads[slots.clone()], plain)?;
            }
            reader.write(keys, &mut entries.keys[slots.clone()], plain)?;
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
        reader: &mut ColumnReader<'a>,
        count: usize,
    ) -> Option<&'a mut [StoredGroup<'a>]> {
        let arena = reader.input.arena;
        let sizes = arena.alloc_slice_fill_copy(reader.input.count(MAX_COLUMNS)?, 0);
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
        let (mut groups, mut end) = (ArenaVec::with_capacity_in(sizes.len(), arena), 0);
        for &mut size in sizes {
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
            groups.push(StoredGroup { kind, flags, slots, payloads, keys });
        }
        Some(groups.into_bump_slice_mut())
    }

    /// Lays the entries out, which shows whether they fill `plain`.
    fn write_headers(
        &mut self,
        groups: &[StoredGroup<'_>],
        plain: &mut [u8],
        arena: &Bump,
    ) -> Option<()> {
        let next = arena
            .alloc_slice_fill_iter(groups.iter().map(|it| (it.kind, it.flags, it.slots.start)));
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
