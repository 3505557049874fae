//! The cells of a column of text or bytes, in either of Arrow's two layouts.

use std::{iter, mem};

use arrow_array::builder::make_view;
use arrow_buffer::Buffer;

use crate::leaf::pad_with_zeros;

/// The longest string that lies in its view.
const INLINE_BYTES: usize = 12;
/// Both layouts count bytes in an `i32`.
const MAX_BYTES: usize = i32::MAX as usize;

pub struct Strings {
    /// If so, each cell is UTF-8.
    is_text: bool,
    places: Places,
    bytes: Vec<u8>,
}

enum Places {
    /// Where each cell begins.
    Starts(Vec<i32>),
    /// A view for each cell, and the buffers before `bytes`.
    Views(Vec<u128>, Vec<Buffer>),
}

impl Strings {
    pub fn new(is_text: bool, has_views: bool) -> Self {
        let places = match has_views {
            true => Places::Views(Vec::new(), Vec::new()),
            false => Places::Starts(Vec::new()),
        };
        Self { is_text, places, bytes: Vec::new() }
    }

    /// Adds a cell, unless it is too long. In text, what is not UTF-8 becomes U+FFFD.
    #[inline(always)]
    pub fn push(&mut self, cell: &[u8]) -> Option<()> {
        if !self.is_text || cell.is_ascii() || str::from_utf8(cell).is_ok() {
            self.push_valid(cell)
        } else {
            self.push_lossy(cell)
        }
    }

    #[cold]
    fn push_lossy(&mut self, cell: &[u8]) -> Option<()> {
        self.push_valid(String::from_utf8_lossy(cell).as_bytes())
    }

    #[inline(always)]
    fn push_valid(&mut self, cell: &[u8]) -> Option<()> {
        let fits = self.bytes.len() + cell.len() <= MAX_BYTES;
        match &mut self.places {
            Places::Views(views, _) if cell.len() <= INLINE_BYTES => {
                views.push(make_view(cell, 0, 0));
                return Some(());
            }
            Places::Views(views, full) if cell.len() <= MAX_BYTES => {
                if !fits {
                    full.push(Buffer::from_vec(mem::take(&mut self.bytes)));
                }
                views.push(make_view(cell, full.len() as u32, self.bytes.len() as u32));
            }
            Places::Starts(starts) if fits => starts.push(self.bytes.len() as i32),
            _ => return None,
        }
        self.bytes.extend_from_slice(cell);
        Some(())
    }

    /// Adds the text in `word` up to its first zero byte, with no branch on its length.
    #[inline(always)]
    pub fn push_terminated(&mut self, word: u128) -> Option<()> {
        const ONES: u128 = u128::MAX / 0xff;
        const HIGH_BITS: u128 = ONES << 7;
        let zeros = word.wrapping_sub(ONES) & !word & HIGH_BITS;
        let length = zeros.trailing_zeros() as usize / 8;
        // The bytes below the first zero; that byte needs no masking.
        let word = word & zeros.wrapping_sub(1) & !zeros;
        let is_ascii = word & HIGH_BITS == 0;
        match &mut self.places {
            Places::Views(views, _) if is_ascii && length <= INLINE_BYTES => {
                views.push(word << u32::BITS | length as u128);
            }
            Places::Starts(starts) if is_ascii && self.bytes.len() + length <= MAX_BYTES => {
                let start = self.bytes.len();
                starts.push(start as i32);
                self.bytes.extend(word.to_le_bytes());
                self.bytes.truncate(start + length);
            }
            _ => return self.push(&word.to_le_bytes()[..length]),
        }
        Some(())
    }

    /// Adds a name `count` times, at least once.
    pub fn repeat(&mut self, name: &str, count: usize) {
        self.push_valid(name.as_bytes()).expect("a piece has room for its names");
        match &mut self.places {
            Places::Views(views, _) => {
                let last = views[views.len() - 1];
                views.extend(iter::repeat_n(last, count - 1));
            }
            Places::Starts(_) => (1..count).for_each(|_| self.repeat(name, 1)),
        }
    }

    /// Adds empty cells, up to `rows` in all.
    pub fn pad(&mut self, rows: usize) {
        match &mut self.places {
            Places::Starts(starts) => starts.resize(rows, self.bytes.len() as i32),
            Places::Views(views, _) => pad_with_zeros(views, rows),
        }
    }

    /// The buffers of an array of all the cells, which are then gone.
    pub fn take(&mut self) -> Vec<Buffer> {
        let bytes = Buffer::from_vec(mem::take(&mut self.bytes));
        match &mut self.places {
            Places::Starts(starts) => {
                starts.push(bytes.len() as i32);
                vec![Buffer::from_vec(mem::take(starts)), bytes]
            }
            Places::Views(views, full) => {
                let views = Buffer::from_vec(mem::take(views));
                iter::once(views).chain(full.drain(..)).chain([bytes]).collect()
            }
        }
    }
}
