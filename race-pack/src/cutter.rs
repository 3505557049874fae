//! Cuts rows into columns, and writes those.

use std::ops::Range;

use bumpalo::Bump;

use crate::columns::{
    BIG_ENDIAN_NUMBERS, END, LISTS, MEASURED_STRINGS, NUMBERS, TERMINATED_STRINGS,
};
use crate::numbers::NumberWriter;
use crate::pieces::PieceWriter;
use crate::{PayloadPlan, Portion};

/// Strings that are all of one length up to this are taken for numbers: keys, symbols, small structs.
const MOST_WORD_BYTES: usize = 32;
/// Fewer rows do not repay a column for each field.
pub const LEAST_ROWS: usize = 6;

/// What is left of a payload, a key or an element.
pub type Row = Range<u32>;

/// What a [`Cutter`] works with, and keeps for the next.
#[derive(Default)]
pub struct ColumnWriter {
    pub out: PieceWriter,
    codec: NumberWriter,
    /// The column that is being written: its numbers, lengths or counts, and its strings.
    numbers: Vec<u64>,
    text: Vec<u8>,
}

impl ColumnWriter {
    /// Writes a column of numbers that is not part of a payload.
    pub fn write(&mut self, numbers: &[u64]) {
        self.codec.write(&mut self.out, numbers);
    }

    fn write_own(&mut self, kind: u8) {
        self.out.byte(kind);
        self.codec.write(&mut self.out, &self.numbers);
    }

    fn set(&mut self, numbers: impl Iterator<Item = u64>) {
        self.numbers.clear();
        self.numbers.extend(numbers);
    }
}

pub struct Cutter<'a> {
    pub plain: &'a [u8],
    pub writer: &'a mut ColumnWriter,
    pub arena: &'a Bump,
    /// The lengths of strings are to be known without decompressing them.
    pub keeps_lengths: bool,
}

impl Cutter<'_> {
    /// Writes the columns of `rows`, all of which fit `plan`. Without a plan they are bytes.
    pub fn cut(&mut self, plan: Option<&PayloadPlan>, rows: &mut [Row]) {
        let portions = plan.map_or(&[Portion::Rest][..], |plan| &plan.portions);
        if !rows.is_empty() {
            portions.iter().for_each(|portion| self.portion(portion, rows));
        }
        self.writer.out.byte(END);
    }

    fn portion(&mut self, portion: &Portion, rows: &mut [Row]) {
        // First the length or the count of each row, and the width with which the row has it.
        let width = match *portion {
            Portion::Number(width) => return self.numbers(NUMBERS, width, rows),
            Portion::BigEndian(width) => return self.numbers(BIG_ENDIAN_NUMBERS, width, rows),
            Portion::Optional(_) => 1,
            Portion::Text | Portion::List(_) => 4,
            Portion::Bytes(_) | Portion::Array(..) | Portion::Rest => 0,
        };
        match *portion {
            Portion::Bytes(count) | Portion::Array(count, _) => {
                self.writer.set(rows.iter().map(|_| count.into()))
            }
            Portion::Rest => self.writer.set(rows.iter().map(|row| row.len() as u64)),
            _ => self.take(width, rows, |word| word & u64::MAX >> (64 - 8 * width)),
        }
        match portion {
            Portion::Optional(element) | Portion::List(element) | Portion::Array(_, element) => {
                self.lists(width, element, rows);
            }
            _ => self.strings(width, rows),
        }
    }

    /// Takes `width` bytes off the front of each row. `number` gets them as the low ones of a word.
    fn take(&mut self, width: u8, rows: &mut [Row], number: impl Fn(u64) -> u64) {
        let plain = self.plain;
        self.writer.set(rows.iter_mut().map(|row| {
            let rest = &plain[row.start as usize..];
            row.start += u32::from(width);
            number(match rest.first_chunk() {
                Some(word) => u64::from_le_bytes(*word),
                None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
            })
        }));
    }

    fn numbers(&mut self, kind: u8, width: u8, rows: &mut [Row]) {
        let unused_bits = 64 - 8 * width;
        self.take(width, rows, |word| {
            let high = if kind == NUMBERS { word << unused_bits } else { word.swap_bytes() };
            // With its sign, a number just below zero stays near those just above.
            (high as i64 >> unused_bits) as u64
        });
        self.writer.write_own(kind | width);
    }

    fn strings(&mut self, width: u8, rows: &mut [Row]) {
        let ColumnWriter { out, numbers: lengths, text, codec } = self.writer;
        let (first, are_alike) = (lengths[0], lengths.iter().all(|&it| it == lengths[0]));
        if are_alike && first <= MOST_WORD_BYTES as u64 && rows.len() >= LEAST_ROWS {
            if width > 0 {
                self.writer.write_own(NUMBERS | width);
            }
            for done in (0..first).step_by(8) {
                self.numbers(NUMBERS, (first - done).min(8) as u8, rows);
            }
            return;
        }
        let strings = rows.iter().zip(lengths.iter());
        let strings =
            strings.map(|(row, &length)| &self.plain[row.start as usize..][..length as usize]);
        // A terminator is part of the matches that zstd finds, and so is nearly free.
        let may_terminate = !are_alike && !self.keeps_lengths;
        let terminator = [0, b'\n'].into_iter().filter(|_| may_terminate).find(|&terminator| {
            strings.clone().all(|string| memchr::memchr(terminator, string).is_none())
        });
        text.clear();
        for string in strings {
            text.extend_from_slice(string);
            text.extend(terminator);
        }
        if let Some(terminator) = terminator {
            out.byte(TERMINATED_STRINGS | width);
            out.byte(terminator);
            out.varint(text.len() as u64);
        } else {
            out.byte(MEASURED_STRINGS | width);
            codec.write(out, lengths);
        }
        out.text(text);
        rows.iter_mut().zip(lengths).for_each(|(row, length)| row.start += *length as u32);
    }

    fn lists(&mut self, width: u8, element: &PayloadPlan, rows: &mut [Row]) {
        self.writer.write_own(LISTS | width);
        let mut elements = bumpalo::vec![in self.arena];
        for (row, &count) in rows.iter_mut().zip(&self.writer.numbers) {
            for _ in 0..count {
                let rest = element.skip(&self.plain[row.start as usize..row.end as usize]);
                let end = row.end - rest.expect("the row fits its plan").len() as u32;
                elements.push(std::mem::replace(&mut row.start, end)..end);
            }
        }
        self.cut(Some(element), &mut elements);
    }
}
