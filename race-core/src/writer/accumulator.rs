//! Gathers entries that have their offsets, as I/O vectors, until they are written.

use std::{io::IoSlice, ops::Range};

use race_logfile::{Header, Offset, PartWriter, RawEntry, Result, Salt, crc::Crc};
use zerocopy::IntoBytes;

use crate::queue::parcel::{Callback, fragments};
use crate::queue::{Consumer, Dumpable, Place, Position, Queue};
use crate::sys::threads::shielded;

enum Piece {
    /// Entries that lie side by side in the queue.
    Queued(Range<Position>),
    /// Entries of RACE's own.
    Own(Vec<u8>),
    Dumpable {
        offset: Offset,
        header: [u64; 3],
        value: Box<dyn Dumpable>,
        key_and_padding: Vec<u8>,
    },
}

pub struct Accumulator {
    salt: Salt,
    pieces: Vec<Piece>,
    callbacks: Vec<(Offset, Callback)>,
    start: Place,
    last: Place,
}

impl Accumulator {
    pub fn new(salt: Salt, start: Place) -> Self {
        Self { salt, pieces: vec![], callbacks: vec![], start, last: start }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Where the pieces begin. All before it is written.
    pub fn start(&self) -> Place {
        self.start
    }

    /// Where the last entry or batch from the queue begins. It is a piece of its own.
    pub fn last(&self) -> Place {
        self.last
    }

    /// The three words of the header of an entry whose body is in `pieces`.
    pub fn seal<'a>(
        &self,
        header: &Header,
        pieces: impl Iterator<Item = &'a [u8]>,
        offset: Offset,
    ) -> [u64; 3] {
        header.seal(pieces.fold(Crc::NEW, Crc::and).and(header.padding()), self.salt.at(offset))
    }

    pub fn add_own(&mut self, offset: Offset, entry: RawEntry<'_>) {
        let mut bytes = Vec::with_capacity(entry.header.size_bytes() as usize);
        entry.encode(self.salt.at(offset), &mut bytes);
        self.pieces.push(Piece::Own(bytes));
    }

    /// Adds the entries from `start` to `end`, of which the last begins at `last`.
    pub fn add_queued(&mut self, start: Place, last: Place, end: Place) {
        let ranges = [start.position..last.position, last.position..end.position];
        self.pieces.extend(ranges.into_iter().filter(|range| !range.is_empty()).map(Piece::Queued));
        self.last = last;
    }

    /// Adds a Dumpable at `place`, whose fragments are as long as `header` says.
    pub fn add_dumpable(
        &mut self,
        place: Place,
        header: &Header,
        key: &[u8],
        value: Box<dyn Dumpable>,
    ) {
        let (offset, key_and_padding) = (place.offset, [key, header.padding()].concat());
        let header = self.seal(header, fragments(&*value).chain([key]), offset);
        self.pieces.push(Piece::Dumpable { offset, header, value, key_and_padding });
        self.last = place;
    }

    /// Has `callback` told of the entry at `offset` once that is written.
    pub fn add_callback(&mut self, offset: Offset, callback: Callback) {
        self.callbacks.push((offset, callback));
    }

    /// Writes what `part` lacks of the bytes before `until`.
    pub fn write(&self, consumer: &Consumer, part: &mut PartWriter, until: Offset) -> Result<()> {
        let mut slices: Vec<&[u8]> = Vec::with_capacity(self.pieces.len());
        let mut joined: Option<Range<Position>> = None;
        for piece in &self.pieces {
            match piece {
                Piece::Queued(range) => {
                    let before = joined.filter(|before| before.end == range.start);
                    slices.pop_if(|_| before.is_some());
                    let range = before.map_or(range.start, |before| before.start)..range.end;
                    slices.push(consumer.bytes(range.clone()));
                    joined = Some(range);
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

    /// Lets go of all before `place`, which is the end unless it `keeps_last` entry, and tells
    /// Dumpables and callbacks their offsets, in order.
    pub fn complete(&mut self, queue: &Queue, place: Place, keeps_last: bool) {
        let done = self.pieces.len() - usize::from(keeps_last);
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
                queue.release_dumpable(&Header::from_words(header), value);
            }
        }
        call_back_before(place.offset);
        self.start = place;
    }

    /// Releases what will never be written.
    pub fn abandon(&mut self, queue: &Queue) {
        self.callbacks.drain(..).for_each(|callback| shielded(|| drop(callback)));
        for piece in self.pieces.drain(..) {
            if let Piece::Dumpable { header, value, .. } = piece {
                queue.release_dumpable(&Header::from_words(header), value);
            }
        }
    }
}
