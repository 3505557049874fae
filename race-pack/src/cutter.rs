//! Cuts rows into columns, and writes those.

use std::ops::Range;

use crate::columns::{
    BIG_ENDIAN_NUMBERS, END, LISTS, MEASURED_STRINGS, NUMBERS, TERMINATED_STRINGS,
};
use crate::numbers::write_numbers;
use crate::pieces::PieceWriter;
use crate::{PayloadPlan, Portion};

/// Strings that are all of one length up to this are taken for numbers: keys, symbols, small structs.
const MOST_WORD_BYTES: usize = 32;
/// Fewer rows do not repay a column for each field.
pub const LEAST_ROWS: usize = 6;

/// What is left of a payload, a key or an element.
pub type Row = Range<u32>;

pub struct Cutter<'a> {
    pub plain: &'a [u8],
    pub out: &'a mut PieceWriter,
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
        self.out.byte(END);
    }

    fn portion(&mut self, portion: &Portion, rows: &mut [Row]) {
        match portion {
            Portion::Number(width) => self.numbers(usize::from(*width), false, rows),
            Portion::BigEndian(width) => self.numbers(usize::from(*width), true, rows),
            Portion::Bytes(length) => self.strings(0, &vec![(*length).into(); rows.len()], rows),
            Portion::Text => self.strings(4, &self.take(4, rows), rows),
            Portion::Rest => {
                self.strings(0, &Vec::from_iter(rows.iter().map(|row| row.len() as u64)), rows);
            }
            Portion::Optional(value) => self.lists(1, &self.take(1, rows), value, rows),
            Portion::List(element) => self.lists(4, &self.take(4, rows), element, rows),
            Portion::Array(count, element) => {
                self.lists(0, &vec![(*count).into(); rows.len()], element, rows);
            }
        }
    }

    /// Takes a little-endian number off the front of each row.
    fn take(&self, width: usize, rows: &mut [Row]) -> Vec<u64> {
        let mask = u64::MAX >> (64 - 8 * width);
        let take = |row: &mut Row| {
            let rest = &self.plain[row.start as usize..];
            row.start += width as u32;
            match rest.first_chunk() {
                Some(word) => u64::from_le_bytes(*word) & mask,
                None => {
                    rest[..width].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
                }
            }
        };
        rows.iter_mut().map(take).collect()
    }

    fn numbers(&mut self, width: usize, is_big_endian: bool, rows: &mut [Row]) {
        let (mut numbers, unused_bits) = (self.take(width, rows), 64 - 8 * width);
        // With its sign, a number just below zero stays near those just above.
        for number in &mut numbers {
            let high = if is_big_endian { number.swap_bytes() } else { *number << unused_bits };
            *number = (high as i64 >> unused_bits) as u64;
        }
        self.out.byte(if is_big_endian { BIG_ENDIAN_NUMBERS } else { NUMBERS } | width as u8);
        write_numbers(self.out, &numbers);
    }

    /// `width` bytes of each row's length have been taken already.
    fn strings(&mut self, width: u8, lengths: &[u64], rows: &mut [Row]) {
        let are_alike = lengths.iter().all(|&length| length == lengths[0]);
        if are_alike && lengths[0] <= MOST_WORD_BYTES as u64 && rows.len() >= LEAST_ROWS {
            if width > 0 {
                self.out.byte(NUMBERS | width);
                write_numbers(self.out, lengths);
            }
            let length = lengths[0] as usize;
            for done in (0..length).step_by(8) {
                self.numbers((length - done).min(8), false, rows);
            }
            return;
        }
        let strings = rows.iter().zip(lengths);
        let strings =
            strings.map(|(row, &length)| &self.plain[row.start as usize..][..length as usize]);
        let mut text = Vec::with_capacity(lengths.iter().sum::<u64>() as usize + rows.len());
        // A terminator is part of the matches that zstd finds, and so is nearly free.
        let may_terminate = !are_alike && !self.keeps_lengths;
        let terminator = [0, b'\n'].into_iter().filter(|_| may_terminate).find(|&terminator| {
            strings.clone().all(|string| memchr::memchr(terminator, string).is_none())
        });
        for string in strings {
            text.extend_from_slice(string);
            text.extend(terminator);
        }
        if let Some(terminator) = terminator {
            self.out.byte(TERMINATED_STRINGS | width);
            self.out.byte(terminator);
            self.out.varint(text.len() as u64);
        } else {
            self.out.byte(MEASURED_STRINGS | width);
            write_numbers(self.out, lengths);
        }
        self.out.text(&text);
        rows.iter_mut().zip(lengths).for_each(|(row, &length)| row.start += length as u32);
    }

    /// `width` bytes of each row's count have been taken already.
    fn lists(&mut self, width: u8, counts: &[u64], element: &PayloadPlan, rows: &mut [Row]) {
        self.out.byte(LISTS | width);
        write_numbers(self.out, counts);
        let mut elements = Vec::new();
        for (row, &count) in rows.iter_mut().zip(counts) {
            for _ in 0..count {
                let rest = element.skip(&self.plain[row.start as usize..row.end as usize]);
                let end = row.end - rest.expect("the row fits its plan").len() as u32;
                elements.push(std::mem::replace(&mut row.start, end)..end);
            }
        }
        self.cut(Some(element), &mut elements);
    }
}
