//! Reads columns, and puts their values back in place.
//!
//! A group's entries are its *rows*, and so are the elements of all its lists. Reading the columns
//! gives each row's size, from which the caller works out where the rows go. Most columns are not
//! decompressed until then, so those that nobody wants cost nothing.

use bumpalo::collections::Vec as ArenaVec;

use crate::numbers::{NumberLoader, StoredNumbers};
use crate::pieces::{PieceReader, StoredBytes};

/// The kinds of column. The low four bits of the byte are the width: of a number, or else of the
/// length or count that stands before each value.
pub const NUMBERS: u8 = 0x00;
pub const BIG_ENDIAN_NUMBERS: u8 = 0x10;
pub const MEASURED_STRINGS: u8 = 0x20;
pub const TERMINATED_STRINGS: u8 = 0x30;
pub const LISTS: u8 = 0x40;
/// It follows the last column.
pub const END: u8 = 0xFF;

pub const MAX_COLUMNS: usize = 1 << 13;
const MAX_DEPTH: usize = 32;

pub enum StoredColumn<'a> {
    Numbers { width: usize, is_big_endian: bool, numbers: StoredNumbers<'a> },
    Strings { width: usize, lengths: &'a [u32], text: StoredBytes<'a>, terminator_bytes: usize },
    Lists { width: usize, counts: &'a [u32], elements: StoredColumns<'a>, sizes: &'a mut [u32] },
}

/// The columns of some rows.
pub type StoredColumns<'a> = &'a mut [StoredColumn<'a>];

/// Reads the columns of one block, and holds them to limits that bound its memory and time.
pub struct ColumnReader<'a> {
    pub input: PieceReader<'a>,
    loader: &'a mut NumberLoader,
    numbers: &'a mut Vec<u64>,
    columns_left: usize,
    values_left: usize,
    text_bytes_left: usize,
}

impl<'a> ColumnReader<'a> {
    pub fn new(
        input: PieceReader<'a>,
        plain_bytes: usize,
        loader: &'a mut NumberLoader,
        numbers: &'a mut Vec<u64>,
    ) -> Self {
        let (values_left, text_bytes_left) = (plain_bytes, plain_bytes);
        Self { input, loader, numbers, columns_left: MAX_COLUMNS, values_left, text_bytes_left }
    }

    /// Reads a column of numbers that is not part of a payload.
    pub fn numbers(&mut self, count: usize, numbers: &mut Vec<u64>) -> Option<()> {
        self.loader.load(&StoredNumbers::read(&mut self.input, count)?, numbers)
    }

    /// Reads the columns of as many rows as there are `sizes`, and adds each row's size to those.
    pub fn columns(&mut self, sizes: &mut [u32], depth: usize) -> Option<StoredColumns<'a>> {
        let (mut columns, mut fixed_bytes) = (ArenaVec::new_in(self.input.arena), 0);
        loop {
            let kind = self.input.byte().filter(|_| depth <= MAX_DEPTH)?;
            if kind == END {
                sizes.iter_mut().for_each(|size| *size += fixed_bytes);
                return Some(columns.into_bump_slice_mut());
            }
            self.columns_left = self.columns_left.checked_sub(1)?;
            self.values_left = self.values_left.checked_sub(sizes.len())?;
            fixed_bytes += u32::from(kind & 0xF);
            columns.push(self.column(kind & 0xF0, usize::from(kind & 0xF), sizes, depth)?);
        }
    }

    fn column(
        &mut self,
        kind: u8,
        width: usize,
        sizes: &mut [u32],
        depth: usize,
    ) -> Option<StoredColumn<'a>> {
        match (kind, width) {
            (NUMBERS | BIG_ENDIAN_NUMBERS, 1..=8) => {
                let numbers = StoredNumbers::read(&mut self.input, sizes.len())?;
                Some(StoredColumn::Numbers { width, is_big_endian: kind != NUMBERS, numbers })
            }
            (MEASURED_STRINGS | TERMINATED_STRINGS, 0 | 4) => {
                let (lengths, text) = match kind {
                    MEASURED_STRINGS => self.measured_strings(sizes.len())?,
                    _ => self.terminated_strings(sizes.len())?,
                };
                sizes.iter_mut().zip(lengths).for_each(|(size, length)| *size += length);
                let terminator_bytes = usize::from(kind == TERMINATED_STRINGS);
                Some(StoredColumn::Strings { width, lengths, text, terminator_bytes })
            }
            (LISTS, 0 | 1 | 4) => {
                let (counts, total) = self.counts(sizes.len(), self.values_left)?;
                let own_sizes = self.input.arena.alloc_slice_fill_copy(total, 0);
                let elements = self.columns(own_sizes, depth + 1)?;
                if elements.is_empty() && total > 0 {
                    return None;
                }
                let mut rest = own_sizes.iter();
                for (size, &count) in sizes.iter_mut().zip(counts) {
                    *size += rest.by_ref().take(count as usize).sum::<u32>();
                }
                Some(StoredColumn::Lists { width, counts, elements, sizes: own_sizes })
            }
            _ => None,
        }
    }

    /// Reads lengths or counts, and their sum, which may be no greater than `most`.
    fn counts(&mut self, rows: usize, most: usize) -> Option<(&'a [u32], usize)> {
        self.loader.load(&StoredNumbers::read(&mut self.input, rows)?, self.numbers)?;
        let total = self.numbers.iter().fold(0, |total: u64, &count| total.saturating_add(count));
        let counts =
            self.input.arena.alloc_slice_fill_iter(self.numbers.iter().map(|&it| it as u32));
        (total <= most as u64).then_some((counts, total as usize))
    }

    fn measured_strings(&mut self, rows: usize) -> Option<(&'a [u32], StoredBytes<'a>)> {
        let (lengths, total) = self.counts(rows, self.text_bytes_left)?;
        self.text_bytes_left -= total;
        Some((lengths, self.input.piece(total)?))
    }

    /// These have to be decompressed to find their lengths.
    fn terminated_strings(&mut self, rows: usize) -> Option<(&'a [u32], StoredBytes<'a>)> {
        let (terminator, total) = (self.input.byte()?, self.input.count(self.text_bytes_left)?);
        self.text_bytes_left -= total;
        let text = self.loader.pieces.keep(self.input.piece(total)?, self.input.arena)?;
        let (mut ends, mut start) = (memchr::memchr_iter(terminator, text), 0);
        let lengths = self.input.arena.alloc_slice_fill_copy(rows, 0);
        for length in lengths.iter_mut() {
            let end = ends.next()?;
            (*length, start) = ((end - start) as u32, end + 1);
        }
        (start == total).then_some((lengths, StoredBytes::Plain(text)))
    }

    /// Writes the values of each row to `plain`, from its place in `starts` on. Those are used up.
    pub fn write(
        &mut self,
        columns: &mut [StoredColumn<'_>],
        starts: &mut [u32],
        plain: &mut [u8],
    ) -> Option<()> {
        if starts.is_empty() {
            return Some(());
        }
        // What all rows have in common is not added to each of `starts`.
        let mut common = 0;
        for column in columns {
            match *column {
                StoredColumn::Numbers { width, is_big_endian, ref numbers } => {
                    self.loader.load(numbers, self.numbers)?;
                    if is_big_endian {
                        let swap =
                            |number: &mut u64| *number = number.swap_bytes() >> (64 - 8 * width);
                        self.numbers.iter_mut().for_each(swap);
                    }
                    scatter(self.numbers, width, starts, &mut plain[common..]);
                    common += width;
                }
                StoredColumn::Strings { width, lengths, text, terminator_bytes } => {
                    scatter(lengths, width, starts, &mut plain[common..]);
                    common += width;
                    let mut rest = self.loader.pieces.lend(text)?;
                    for (start, &length) in starts.iter_mut().zip(lengths) {
                        let (at, size_bytes) = (*start as usize + common, length as usize);
                        plain[at..at + size_bytes].copy_from_slice(&rest[..size_bytes]);
                        (*start, rest) = (*start + length, &rest[size_bytes + terminator_bytes..]);
                    }
                }
                StoredColumn::Lists { width, counts, ref mut elements, ref mut sizes } => {
                    scatter(counts, width, starts, &mut plain[common..]);
                    common += width;
                    // Each element's size gives way to its start.
                    let mut rest = sizes.iter_mut();
                    for (start, &count) in starts.iter_mut().zip(counts) {
                        for size in rest.by_ref().take(count as usize) {
                            *start += std::mem::replace(size, *start + common as u32);
                        }
                    }
                    self.write(elements, sizes, plain)?;
                }
            }
        }
        Some(())
    }
}

/// Writes the low `width` bytes of each number at its start.
fn scatter<N: Copy + Into<u64>>(numbers: &[N], width: usize, starts: &[u32], plain: &mut [u8]) {
    #[inline(always)]
    fn each(numbers: &[impl Copy + Into<u64>], width: usize, starts: &[u32], plain: &mut [u8]) {
        for (&number, &start) in numbers.iter().zip(starts) {
            let start = start as usize;
            plain[start..start + width].copy_from_slice(&number.into().to_le_bytes()[..width]);
        }
    }
    // Each of the usual widths gets a loop of single stores.
    match width {
        0 => {}
        1 => each(numbers, 1, starts, plain),
        2 => each(numbers, 2, starts, plain),
        4 => each(numbers, 4, starts, plain),
        8 => each(numbers, 8, starts, plain),
        _ => each(numbers, width, starts, plain),
    }
}
