//! Lists the live keys of a snapshot without building a table of them. Runs and tables are both in
//! the order of their hashes, so one pass over all of them side by side finds each key's top entry.

use std::collections::BTreeSet;

use race_logfile::{Offset, RawReader, Result, Survey, Type};

use crate::format::{ItemHead, follow, fragment_start, items};
use crate::{BrokenLink, Keys, Layers};

/// A run, or a table as a run of one fragment.
struct LayerReader<'a> {
    reader: RawReader,
    fragments: &'a [Offset],
    /// How many fragments have been loaded, the last of them, and how much of that has been used.
    loaded: usize,
    payload: Vec<u8>,
    used_bytes: usize,
}

impl<'a> LayerReader<'a> {
    fn of_run(log: &Survey, fragments: &'a [Offset]) -> Self {
        Self { reader: log.reader(), fragments, loaded: 0, payload: Vec::new(), used_bytes: 0 }
    }

    fn of_table(log: &Survey, keys: &Keys, kind: Type) -> Self {
        let mut this = Self::of_run(log, &[]);
        if let Some(slots) =
            keys.tables.get(&kind).map(|table| &table.slots).filter(|slots| slots.count() > 0)
        {
            slots.fragment(0, 1, |slot| slots.encode(slot, &mut this.payload));
        }
        this
    }

    /// Where the hashes end that have been loaded.
    fn end(&self) -> u64 {
        match self.fragments.len() {
            0 => fragment_start(1, 1),
            count => fragment_start(self.loaded, count),
        }
    }

    fn load_next(&mut self) -> Result<Result<(), BrokenLink>> {
        let link = self.fragments[self.loaded];
        let Some(payload) = follow(&mut self.reader, link, Type::FRAGMENT)? else {
            return Ok(Err(BrokenLink(link)));
        };
        payload.clone_into(&mut self.payload);
        (self.loaded, self.used_bytes) = (self.loaded + 1, 0);
        Ok(Ok(()))
    }

    fn take_below(&mut self, end: u64) -> impl Iterator<Item = (ItemHead, &[u8])> {
        let used_bytes = &mut self.used_bytes;
        let items = items(&self.payload[*used_bytes..]);
        let items = items.take_while(move |(head, _)| u64::from(head.hash) < end);
        items.inspect(|(_, key)| *used_bytes += size_of::<ItemHead>() + key.len())
    }
}

impl Layers {
    /// Visits the type and the latest entry's offset of each key that is live once the changes in
    /// `top` are laid over the snapshot. `top` began as [`blank_top`](Self::blank_top).
    pub fn visit_live(
        &self,
        top: &Keys,
        log: &Survey,
        mut visit: impl FnMut(Type, Offset),
    ) -> Result<Result<(), BrokenLink>> {
        let kinds = self.stacks.keys().chain(top.tables.keys());
        for &kind in BTreeSet::from_iter(kinds) {
            let runs = self.stacks.get(&kind).into_iter().flat_map(|stack| &stack.runs);
            let mut layers = vec![LayerReader::of_table(log, top, kind)];
            layers.extend(runs.map(|(_, keyed)| LayerReader::of_run(log, &keyed.fragments)));
            layers.push(LayerReader::of_table(log, &self.base, kind));
            if let Err(broken) = merge(&mut layers, |offset| visit(kind, offset))? {
                return Ok(Err(broken));
            }
        }
        Ok(Ok(()))
    }
}

/// `layers` are from the top down.
fn merge(
    layers: &mut [LayerReader<'_>],
    mut visit: impl FnMut(Offset),
) -> Result<Result<(), BrokenLink>> {
    let mut done = 0;
    while done < fragment_start(1, 1) {
        for layer in layers.iter_mut().filter(|layer| layer.end() == done) {
            if let Err(broken) = layer.load_next()? {
                return Ok(Err(broken));
            }
        }
        done = layers.iter().map(LayerReader::end).min().unwrap_or(u64::MAX);
        let mut items = Vec::with_capacity(2048);
        layers.iter_mut().for_each(|layer| items.extend(layer.take_below(done)));
        // The sort is stable, so that of each key the upper layer's item comes first.
        items.sort_by_key(|(head, _)| head.hash);
        for same_hash in items.chunk_by(|a, b| a.0.hash == b.0.hash) {
            for (index, &(ItemHead { latest, .. }, key)) in same_hash.iter().enumerate() {
                if !latest.is_delete() && same_hash[..index].iter().all(|above| above.1 != key) {
                    visit(latest.offset());
                }
            }
        }
    }
    Ok(Ok(()))
}
