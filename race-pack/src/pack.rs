//! Sorts a block's entries into groups, and writes what their headers hold.

use bumpalo::{Bump, collections::Vec as ArenaVec};
use foldhash::HashMap;

use crate::PayloadPlan;
use crate::cutter::{ColumnWriter, Cutter, LEAST_ROWS, Row};
use crate::entry::{DELETED, EntryFields, HEADER_BYTES, KEYED};

/// Packs blocks. No block depends on another.
#[derive(Default)]
pub struct BlockPacker {
    plans: HashMap<u32, PayloadPlan>,
    writer: ColumnWriter,
    arena: Bump,
    /// The first group of each type and flags.
    known: HashMap<(u32, u8), usize>,
    /// Each entry's group, time and batch flags.
    headers: [Vec<u64>; 3],
}

/// Entries of one type and kind, which all fit `plan`.
struct EntryGroup<'a> {
    kind: u32,
    flags: u8,
    plan: Option<&'a PayloadPlan>,
    /// The index of the group for those that do not.
    misfits: Option<usize>,
    payloads: ArenaVec<'a, Row>,
    keys: ArenaVec<'a, Row>,
}

impl<'a> EntryGroup<'a> {
    /// Begins a group, and returns its index.
    fn add(
        groups: &mut ArenaVec<'a, Self>,
        (kind, flags): (u32, u8),
        plan: Option<&'a PayloadPlan>,
    ) -> usize {
        let (payloads, keys) = (ArenaVec::new_in(groups.bump()), ArenaVec::new_in(groups.bump()));
        groups.push(Self { kind, flags, plan, misfits: None, payloads, keys });
        groups.len() - 1
    }
}

impl BlockPacker {
    /// Sets how the payloads of a type are cut from now on. Without a plan they are bytes.
    pub fn set_plan(&mut self, kind: u32, plan: Option<PayloadPlan>) {
        match plan {
            Some(plan) => self.plans.insert(kind, plan),
            None => self.plans.remove(&kind),
        };
    }

    /// Appends to `out` a block of the entries in `plain`. One whose plans are extreme may be
    /// beyond the limits of unpacking, so try that before you rely on it.
    ///
    /// # Panics
    /// If `plain` is not a sequence of entries.
    pub fn pack(&mut self, plain: &[u8], out: &mut Vec<u8>) {
        let Self { plans, writer, arena, known, headers } = self;
        arena.reset();
        known.clear();
        headers.iter_mut().for_each(Vec::clear);
        let (mut groups, [members, times, batch_flags]) = (ArenaVec::new_in(arena), headers);
        let (mut at, mut last) = (0, None);
        while let Some(header) = plain[at..].first_chunk() {
            let entry = EntryFields::read(header);
            let (start, end) = ((at + HEADER_BYTES) as u32, at as u32 + entry.length);
            let key_start = end - u32::from(entry.key_bytes);
            let sort = (entry.kind, entry.flags & (KEYED | DELETED));
            let mut index = match last {
                Some((last_sort, index)) if last_sort == sort => index,
                _ => *known.entry(sort).or_insert_with(|| {
                    let plan = plans.get(&entry.kind).filter(|_| sort.1 & DELETED == 0);
                    EntryGroup::add(&mut groups, sort, plan)
                }),
            };
            last = Some((sort, index));
            let (payload, group) = (&plain[start as usize..key_start as usize], &groups[index]);
            if group.plan.is_some_and(|plan| !plan.fits(payload)) {
                let misfits =
                    group.misfits.unwrap_or_else(|| EntryGroup::add(&mut groups, sort, None));
                (groups[index].misfits, index) = (Some(misfits), misfits);
            }
            groups[index].payloads.push(start..key_start);
            if entry.flags & KEYED != 0 {
                groups[index].keys.push(key_start..end);
            }
            members.push(index as u64);
            times.push(entry.time);
            batch_flags.push(u64::from(entry.flags >> 2));
            at += entry.size_bytes();
        }

        writer.out.varint(members.len() as u64);
        writer.out.varint(groups.len() as u64);
        for column in [members, times, batch_flags] {
            writer.write(column);
        }
        for group in &mut groups {
            writer.out.varint(group.kind.into());
            writer.out.byte(group.flags);
            // A state needs the keys and offsets of all entries, and the payloads of few.
            let is_keyed = group.flags & KEYED != 0;
            let mut cutter = Cutter { plain, writer, arena, keeps_lengths: is_keyed };
            cutter.cut(
                group.plan.filter(|_| group.payloads.len() >= LEAST_ROWS),
                &mut group.payloads,
            );
            if is_keyed {
                cutter.cut(None, &mut group.keys);
            }
        }
        writer.out.finish(out);
    }

    /// Appends to `out` a block of any bytes.
    pub fn pack_bytes(&mut self, plain: &[u8], out: &mut Vec<u8>) {
        self.writer.out.varint(0);
        self.writer.out.text(plain);
        self.writer.out.finish(out);
    }
}
