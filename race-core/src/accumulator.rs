//! Gathers entries that have their offsets, as I/O vectors, until they are written.

use std::io::IoSlice;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Release;

use race_logfile::{HEADER_BYTES, Header, Offset, PartWriter, RawEntry, Result, Salt, crc::Crc};
use zerocopy::IntoBytes;

use crate::parcel::{Callback, fragments};
use crate::{Dumpable, shared::Shared};

enum Piece {
    /// Entries that lie side by side in the queue.
    Queued { position: u64, size: u32 },
    /// Entries of RACE's own.
    Own(Vec<u8>),
    Dumpable {
        offset: Offset,
        header: [u64; 3],
        value: Box<dyn Dumpable>,
        key_and_padding: Vec<u8>,
    },
}

/// A place between two records, in all three measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub position: u64,
    pub offset: Offset,
    /// The application's entries before it.
    pub entries: u64,
}

impl Place {
    /// The place after copied entries of `size` bytes.
    #[inline(always)]
    pub fn after(self, size: u64, entries: u64) -> Self {
        let offset = Offset::new(self.offset.part, self.offset.byte + size as u32);
        Self { position: self.position + size, offset, entries: self.entries + entries }
    }
}

pub struct Accumulator {
    salt: Salt,
    pieces: Vec<Piece>,
    callbacks: Vec<(Offset, Callback)>,
    /// Where the pieces begin. All before it is written.
    pub start: Place,
    /// Where they end.
    pub end: Place,
    /// Where the last entry from the queue begins.
    pub last: Place,
}

/// Runs a callback or a release, whose panic must not end the logging.
pub fn shielded(call: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(call));
}

/// The three words of the header of an entry whose body is in `pieces`.
pub fn seal<'a>(
    header: &Header,
    pieces: impl Iterator<Item = &'a [u8]>,
    salt: Salt,
    offset: Offset,
) -> [u64; 3] {
    header.seal(pieces.fold(Crc::NEW, Crc::and).and(header.padding()), salt.at(offset))
}

impl Accumulator {
    pub fn new(salt: Salt, offset: Offset) -> Self {
        let place = Place { offset, ..Place::default() };
        Self { salt, pieces: vec![], callbacks: vec![], start: place, end: place, last: place }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Moves an empty accumulator to a new part.
    pub fn restart(&mut self, offset: Offset) {
        debug_assert!(self.is_empty());
        self.end.offset = offset;
        self.start = self.end;
    }

    pub fn add_own(&mut self, entry: RawEntry<'_>) {
        let mut bytes = Vec::with_capacity(entry.header.size_bytes() as usize);
        entry.encode(self.salt.at(self.end.offset), &mut bytes);
        self.pieces.push(Piece::Own(bytes));
        self.end.offset = self.end.offset.plus(entry.header.size_bytes());
    }

    /// Adds the entries from the end up to `to`, which are bound to their offsets. The last of them
    /// begins at `last`.
    pub fn add_queued(&mut self, last: Place, to: Place) {
        for (from, to) in [(self.end, last), (last, to)] {
            let size = (to.position - from.position) as u32;
            self.pieces
                .extend((size > 0).then_some(Piece::Queued { position: from.position, size }));
        }
        (self.last, self.end) = (last, to);
    }

    /// Adds a Dumpable whose fragments are as long as `header` says.
    pub fn add_dumpable(&mut self, header: &Header, key: &[u8], value: Box<dyn Dumpable>) {
        let offset = self.end.offset;
        let sealed = seal(header, fragments(&*value).chain([key]), self.salt, offset);
        let key_and_padding = [key, header.padding()].concat();
        self.pieces.push(Piece::Dumpable { offset, header: sealed, value, key_and_padding });
        self.last = self.end;
        self.end.offset = offset.plus(header.size_bytes());
        self.end.entries += u64::from(!header.kind.is_own());
    }

    /// Has `callback` told of the entry at `offset` once that is written.
    pub fn add_callback(&mut self, offset: Offset, callback: Callback) {
        self.callbacks.push((offset, callback));
    }

    /// Writes what `part` lacks of the bytes before `until`.
    pub fn write(&self, shared: &Shared, part: &mut PartWriter, until: Offset) -> Result<()> {
        let mut slices: Vec<&[u8]> = Vec::with_capacity(self.pieces.len());
        let mut queued_until = None;
        for piece in &self.pieces {
            match piece {
                &Piece::Queued { position, size } => {
                    let joined =
                        slices.pop_if(|_| queued_until == Some(position)).map_or(0, <[u8]>::len);
                    slices.push(queued(shared, position - joined as u64, joined + size as usize));
                    queued_until = Some(position + u64::from(size));
                }
                Piece::Own(bytes) => slices.push(bytes),
                Piece::Dumpable { header, value, key_and_padding, .. } => {
                    slices.push(header.as_bytes());
                    slices.extend(fragments(&**value).chain([&key_and_padding[..]]));
                }
            }
        }
        let (from, until) = (part.end().byte as usize, until.byte as usize);
        let mut at = self.start.offset.byte as usize;
        let wanted = slices.into_iter().filter_map(|bytes| {
            let begin = at;
            at += bytes.len();
            let range = from.max(begin) - begin..until.min(at).saturating_sub(begin);
            (!range.is_empty()).then(|| IoSlice::new(&bytes[range]))
        });
        part.write(&mut wanted.collect::<Vec<_>>())
    }

    /// Lets go of all before `place`, which is the end or the beginning of the last entry, and
    /// tells Dumpables and callbacks their offsets, in order.
    pub fn complete(&mut self, shared: &Shared, place: Place) {
        let done = self.pieces.len() - usize::from(place.offset != self.end.offset);
        let informed = self.callbacks.partition_point(|(offset, _)| *offset < place.offset);
        let mut callbacks = self.callbacks.drain(..informed).peekable();
        let mut call_back_before = |limit: Offset| {
            while let Some((offset, callback)) = callbacks.next_if(|(offset, _)| *offset < limit) {
                shielded(|| callback(offset));
            }
        };
        for piece in self.pieces.drain(..done) {
            if let Piece::Dumpable { offset, header, mut value, .. } = piece {
                call_back_before(offset);
                shielded(|| value.inform_offset(offset));
                release(shared, &Header::from_words(header), value);
            }
        }
        call_back_before(place.offset);
        self.start = place;
    }

    /// Releases what will never be written.
    pub fn abandon(&mut self, shared: &Shared) {
        self.callbacks.drain(..).for_each(|callback| shielded(|| drop(callback)));
        for piece in self.pieces.drain(..) {
            if let Piece::Dumpable { header, value, .. } = piece {
                release(shared, &Header::from_words(header), value);
            }
        }
    }
}

/// Drops a Dumpable, and gives its bytes back to the budget.
pub fn release(shared: &Shared, header: &Header, value: Box<dyn Dumpable>) {
    shielded(|| drop(value));
    shared.busy.referenced_bytes.fetch_sub(header.payload_bytes() as u64, Release);
}

#[allow(unsafe_code)]
fn queued(shared: &Shared, position: u64, size: usize) -> &[u8] {
    debug_assert!(size >= HEADER_BYTES);
    // SAFETY: the logger thread adds committed entries only, after rebinding them, and zeroes them
    // only once `complete` has removed their pieces.
    unsafe { shared.queue.bytes(position, size) }
}
