//! A state of the index that random power cuts reach only once in thousands.

use std::fs;

use race_index::Block;
use race_logfile::INDEX_NAME;
use racelog::{Entry, Log, Result, Semantic, Type};

use crate::script::SUPPLIED;
use crate::view::files;

struct Supplied(Vec<u8>);

impl Semantic for Supplied {
    fn entry(&mut self, _: Entry<'_>) -> Result<()> {
        Ok(())
    }

    fn supplied(&mut self, _: Type, snapshot: &[u8]) -> Result<()> {
        self.0 = snapshot.into();
        Ok(())
    }
}

/// Each snapshot ends a block, and the sixteenth block brings a record that joins them all.
#[test]
fn a_record_that_reaches_into_the_lost_tail_hides_no_snapshot_in_a_torn_block() {
    let (dir, after_cut) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let logger = race_tests::options("queue-size=4K").open(&dir).unwrap();
    let supply = |number: u8| {
        logger.snapshot_with(&[SUPPLIED]).unwrap().remove(0).supply(&[number]).unwrap();
        logger.sync().unwrap();
        files(dir.path())
    };
    let mut left = (1..=15).map(supply).collect::<Vec<_>>().remove(14);
    let mut index = supply(16).remove(INDEX_NAME).unwrap();
    assert_eq!(index.len(), (1 + 16 + 1) * size_of::<Block>());
    index.chunks_mut(size_of::<Block>()).nth(15).unwrap().fill(0);
    left.insert(INDEX_NAME.into(), index);
    left.iter().for_each(|(name, bytes)| fs::write(after_cut.path().join(name), bytes).unwrap());

    let mut supplied = Supplied(Vec::new());
    Log::open(&after_cut).unwrap().recover(&mut supplied).unwrap();
    assert_eq!(supplied.0, [15]);
}
