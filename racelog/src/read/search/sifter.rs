//! Reads one piece of a log after another, and keeps copies of what matches.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use race_logfile::{RawItem, Survey};

use super::Sieve;
use super::held::Held;
use crate::read::catalog::Catalog;
use crate::read::{Scan, Wanted};
use crate::{Declaration, Item, Offset, Reader, Result, Type};

/// What a piece holds, in the log's order.
#[derive(Default)]
pub struct Sifted {
    pub held: Held,
    /// What it stands for. The reading of a gap may have gone beyond the piece.
    pub range: Range<Offset>,
    /// What is left of the piece, since its matches were too many to hold. The last of these comes next.
    pub rest: Vec<Range<Offset>>,
}

pub struct Sifter {
    reader: Reader,
    sieve: Sieve,
    most_bytes: usize,
    /// What the last piece held, which is a good guess for the next.
    last_lengths: (usize, usize),
    /// For a sifter that goes backwards.
    history: Option<PartHistory>,
}

impl Sifter {
    pub fn new(sieve: &Sieve, first: Offset, most_bytes: usize, is_backwards: bool) -> Self {
        let mut reader = Reader::new(&sieve.log, &sieve.query, first, Offset::MAX);
        reader.become_selective();
        Self {
            reader,
            sieve: sieve.clone(),
            most_bytes,
            last_lengths: (0, 0),
            history: is_backwards.then(PartHistory::default),
        }
    }

    /// Pieces must come in the sifter's direction.
    pub fn sift(&mut self, piece: Range<Offset>) -> Result<Sifted> {
        self.read(piece).inspect(|sifted| self.last_lengths = sifted.held.lengths())
    }

    fn read(&mut self, piece: Range<Offset>) -> Result<Sifted> {
        let Self { reader, sieve, most_bytes, last_lengths, history } = self;
        reader.scan.seek(piece.clone());
        reader.scan.has_jumped = history.is_none();
        if let Some(history) = history {
            reader.catalog = history.catalog_at(&sieve.log.file, piece.start)?;
        }
        let held = Held::with_capacity(*last_lengths);
        let (mut sifted, mut at) =
            (Sifted { held, range: piece.clone(), rest: Vec::new() }, piece.start);
        loop {
            let step = reader.step(sieve)?;
            let item = reader.item(step);
            match item {
                Some(Item::Entry(entry)) => sifted.held.push_entry(entry),
                Some(Item::Gap(gap)) => sifted.held.push_gap(gap, at),
                None => break,
            }
            at = reader.scan.chain.position();
            let is_in_batch = matches!(item, Some(Item::Entry(entry)) if !entry.ends_batch());
            if sifted.held.size_bytes() > *most_bytes && !is_in_batch && at < piece.end {
                if history.is_none() {
                    return Ok(Sifted {
                        range: piece.start..at,
                        rest: vec![at..piece.end],
                        ..sifted
                    });
                }
                // Only the end of the piece is wanted now.
                sifted.rest.push(sifted.range.start..at);
                (sifted.held, sifted.range.start) = (Held::default(), at);
            }
        }
        sifted.range.end = reader.scan.chain.position();
        Ok(sifted)
    }
}

/// The declarations of one part, which give its catalog at any place without another search.
#[derive(Default)]
struct PartHistory {
    range: Range<Offset>,
    declarations: Vec<(Offset, Type, Option<Arc<Declaration>>)>,
}

impl PartHistory {
    fn catalog_at(&mut self, log: &Survey, offset: Offset) -> Result<Catalog> {
        let mut catalog = Catalog::default();
        // A reader looks up the declarations of a dead writer's queue by itself.
        if offset.written().is_none() {
            return Ok(catalog);
        }
        if offset < self.range.start || offset > self.range.end {
            *self = Self::read(log, Scan::start_of(offset.part).min(offset)..offset)?;
        }
        for (_, kind, declaration) in self.declarations.iter().take_while(|(at, ..)| *at < offset) {
            catalog.set(*kind, declaration.clone());
        }
        catalog.current_until = offset;
        Ok(catalog)
    }

    fn read(log: &Survey, range: Range<Offset>) -> Result<Self> {
        let (mut scan, mut declarations) = (Scan::new(log, Wanted::Declarations), Vec::new());
        scan.seek(range.clone());
        while let Some(item) = scan.next()? {
            if let RawItem::Entry(at, entry) = item
                && let Some(kind) = entry.declared_type()
            {
                declarations.push((
                    at,
                    kind,
                    Declaration::decode(entry.payload).ok().map(Arc::new),
                ));
            }
        }
        Ok(Self { range, declarations })
    }
}

/// A sifter on a thread of its own. It answers in the order in which it was asked.
pub struct SifterThread {
    pieces: Option<Sender<Range<Offset>>>,
    answers: Option<Receiver<Result<Sifted>>>,
    thread: Option<JoinHandle<()>>,
}

impl SifterThread {
    /// `None` if the process may have no more threads.
    pub fn spawn(mut sifter: Sifter) -> Option<Self> {
        let ((pieces, asked), (answer, answers)) = (channel(), channel());
        let work = move || {
            _ = asked.iter().try_for_each(|piece| answer.send(sifter.sift(piece)).map_err(drop))
        };
        let thread = thread::Builder::new().name("race-search".into()).spawn(work).ok()?;
        Some(Self { pieces: Some(pieces), answers: Some(answers), thread: Some(thread) })
    }

    pub fn ask(&self, piece: Range<Offset>) {
        // If the thread has gone, `answer` says so.
        _ = self.pieces.as_ref().map(|pieces| pieces.send(piece));
    }

    pub fn answer(&self) -> Result<Sifted> {
        self.answers
            .as_ref()
            .and_then(|it| it.recv().ok())
            .expect("a thread of the search has panicked")
    }
}

impl Drop for SifterThread {
    fn drop(&mut self) {
        (self.pieces, self.answers) = (None, None);
        _ = self.thread.take().map(JoinHandle::join);
    }
}
