//! Neighbouring entries of one type. They are written a column at a time, in loops that make no choices.

use std::{iter, sync::Arc};

use arrow_schema::{DataType, TimeUnit};
use racelog::schema::{Field, Shape, TickUnit, Value};
use racelog::{Entry, Offset};

use crate::column::Column;
use crate::fixed::{Common, LOG_COLUMN};
use crate::leaf::Leaf;
use crate::plan::{ColumnPlan, Mapping};

/// So much stays in the processor's cache until it is written.
const MOST_ENTRIES: usize = 512;
const MOST_BYTES: usize = 64 << 10;
/// Text of fixed size is read this many bytes at a time.
const WORD_BYTES: usize = size_of::<u128>();

/// What the entries of a streak have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Likeness {
    pub log: usize,
    pub kind: u32,
    pub declaration_id: Option<u64>,
    /// Whether they are structs that fit their layout, and whose fields the streak writes.
    pub are_structs: bool,
}

#[derive(Default)]
pub struct Streak {
    pub likeness: Likeness,
    pub mapping: Option<Arc<Mapping>>,
    /// With [`Offset::ZERO`] for an entry that has none.
    offsets: Vec<Offset>,
    times: Vec<i64>,
    structs: Vec<u8>,
}

impl Streak {
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.times.len() >= MOST_ENTRIES || self.structs.len() >= MOST_BYTES
    }

    #[inline(always)]
    pub fn push(&mut self, entry: &Entry<'_>) {
        self.offsets.push(entry.offset().unwrap_or(Offset::ZERO));
        self.times.push(entry.time().0);
        if self.likeness.are_structs {
            self.structs.extend_from_slice(entry.payload());
        }
    }

    /// Writes its entries as the rows before `end`, and is then empty. `earlier` rows have been taken.
    pub fn write(&mut self, plan: &ColumnPlan, columns: &mut [Column], end: usize, earlier: u64) {
        let (count, row) = (self.times.len(), end - self.times.len());
        if count == 0 {
            return;
        }
        let times = self.times.iter();
        let sequence = earlier + row as u64..earlier + end as u64;
        set_integers(
            &mut columns[Common::Sequence as usize],
            row,
            sequence.map(|it| it as i64),
            count,
        );
        set_integers(&mut columns[Common::TimeNs as usize], row, times.clone().copied(), count);
        set_integers(
            &mut columns[Common::Time as usize],
            row,
            times.map(|it| it.div_euclid(1000)),
            count,
        );
        let kind = iter::repeat_n(self.likeness.kind.into(), count);
        set_integers(&mut columns[Common::Type as usize], row, kind, count);
        set_offsets(&mut columns[Common::Offset as usize], row, &self.offsets);
        if let Some(name) = plan.logs.get(self.likeness.log) {
            set_names(&mut columns[LOG_COLUMN], row, name, count);
        }
        if let Some(Mapping { declaration, columns: places }) = self.mapping.as_deref() {
            set_names(&mut columns[Common::TypeName as usize], row, declaration.name(), count);
            let fields = declaration.fields().filter(|_| self.likeness.are_structs);
            for (field, &place) in fields.unwrap_or_default().iter().zip(places.iter().flatten()) {
                self.set_field(&mut columns[place], row, field);
            }
        }
        self.offsets.clear();
        self.times.clear();
        self.structs.clear();
    }

    fn set_field(&self, column: &mut Column, row: usize, field: &Field) {
        let (count, size) = (self.times.len(), field.size_bytes() as usize);
        let stride = self.structs.len() / count;
        let tails = (0..count).map(|index| &self.structs[index * stride + field.offset as usize..]);
        let is_plain = is_stored_alike(&field.shape, column.data_type());
        let is_text = matches!(&field.shape, Shape::Array(element, _) if **element == Shape::Char);
        let is_done = column.set_many(row, count, |leaf| {
            let tails = tails.clone();
            match leaf {
                Leaf::One(cells) if is_plain => cells.extend(tails.map(|it| it[0])),
                Leaf::Two(cells) if is_plain => {
                    cells.extend(tails.map(head).map(u16::from_le_bytes))
                }
                Leaf::Four(cells) if is_plain => {
                    cells.extend(tails.map(head).map(u32::from_le_bytes))
                }
                Leaf::Eight(cells) if is_plain => {
                    cells.extend(tails.map(head).map(u64::from_le_bytes))
                }
                Leaf::Strings(cells) if is_text && (1..=WORD_BYTES).contains(&size) => {
                    let mask = u128::MAX >> (8 * (WORD_BYTES - size));
                    for tail in tails {
                        cells.push_terminated(word(tail) & mask).expect("a piece has room for it");
                    }
                }
                _ => return false,
            }
            true
        });
        if !is_done {
            for (tail, row) in tails.zip(row..) {
                column.set(row, field.shape.value(&tail[..size]).unwrap_or(Value::Null));
            }
        }
    }
}

/// Whether a cell has just the bytes of the field.
fn is_stored_alike(shape: &Shape, data_type: &DataType) -> bool {
    use Shape::*;
    let is_number = match shape {
        I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | F32 | F64 | Address => true,
        Duration(unit) => *unit == TickUnit::NANOSECONDS,
        Time(TickUnit::NANOSECONDS) => {
            matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _))
        }
        _ => false,
    };
    is_number && shape.fixed_bytes() == data_type.primitive_width()
}

#[inline(always)]
fn head<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a field lies within its struct")
}

/// The first sixteen bytes, or all and then zeros.
#[inline(always)]
fn word(bytes: &[u8]) -> u128 {
    match bytes.first_chunk() {
        Some(&chunk) => u128::from_le_bytes(chunk),
        None => bytes.iter().rfold(0, |word, &byte| word << 8 | u128::from(byte)),
    }
}

fn set_integers(column: &mut Column, row: usize, values: impl Iterator<Item = i64>, count: usize) {
    column.set_many(row, count, |leaf| {
        match leaf {
            Leaf::Four(cells) => cells.extend(values.map(|it| it as u32)),
            Leaf::Eight(cells) => cells.extend(values.map(i64::cast_unsigned)),
            _ => unreachable!("the common columns of numbers have these widths"),
        }
        true
    });
}

fn set_names(column: &mut Column, row: usize, name: &str, count: usize) {
    column.set_many(row, count, |leaf| {
        let Leaf::Strings(cells) = leaf else { unreachable!("names are text") };
        cells.repeat(name, count);
        true
    });
}

fn set_offsets(column: &mut Column, mut row: usize, offsets: &[Offset]) {
    for same_part in offsets.chunk_by(|one, other| one.part == other.part) {
        let part = same_part[0].part;
        // The entries of a dead writer's queue stay null.
        if same_part[0] != Offset::ZERO {
            column.set_many(row, same_part.len(), |leaf| {
                let Leaf::Strings(cells) = leaf else { unreachable!("offsets are text") };
                let (part_word, part_length) = digits(part);
                let prefix = part_word | u128::from(b':') << (8 * part_length);
                for offset in same_part {
                    let (byte_word, byte_length) = digits(offset.byte);
                    let pushed = match part_length + 1 + byte_length {
                        ..=WORD_BYTES => {
                            cells.push_terminated(prefix | byte_word << (8 * (part_length + 1)))
                        }
                        _ => cells.push(offset.to_string().as_bytes()),
                    };
                    pushed.expect("a piece has room for its offsets");
                }
                true
            });
        }
        row += same_part.len();
    }
}

/// The decimal digits of a number as the bytes of a word, the first lowest, and how many they are.
#[inline(always)]
fn digits(number: u32) -> (u128, usize) {
    static QUADS: [u32; 10_000] = {
        let (mut quads, mut index) = ([0; 10_000], 0);
        while index < 10_000 {
            let digits = [index / 1000, index / 100 % 10, index / 10 % 10, index % 10];
            quads[index as usize] =
                0x3030_3030 | digits[0] | digits[1] << 8 | digits[2] << 16 | digits[3] << 24;
            index += 1;
        }
        quads
    };
    let quad = |number: u32| u128::from(QUADS[number as usize % 10_000]);
    let twelve = quad(number / 100_000_000) | quad(number / 10_000) << 32 | quad(number) << 64;
    let length = number.checked_ilog10().unwrap_or(0) as usize + 1;
    (twelve >> (8 * (12 - length)), length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_those_of_display() {
        let powers = (0..10).map(|power| 10_u32.pow(power));
        for number in powers.flat_map(|it| [it - 1, it, it + 7]).chain([1_234_567_890, u32::MAX]) {
            let (word, length) = digits(number);
            assert_eq!(
                word.to_le_bytes().split_at(length),
                (number.to_string().as_bytes(), &[0; 16][length..])
            );
        }
    }
}
