//! Records, reading them by name, and keys that are numbers. race-cli/tests/duckdb takes random
//! shapes through all three languages.

mod changes;
mod damage;
mod keys;
mod limits;
mod values;

use std::path::Path;

use racelog::{At, Entry, Filter, Item, Log, Type};

const ORDER: Type = Type(1);

/// Maps each entry of the state, which has no gap.
fn each_live<T>(dir: impl AsRef<Path>, mut map: impl FnMut(Entry<'_>) -> T) -> Vec<T> {
    let mut state = Log::open(dir).unwrap().state(At::End, &Filter::default()).unwrap();
    let mut all = Vec::new();
    while let Some(item) = state.next().unwrap() {
        let Item::Entry(entry) = item else { panic!("{item:?}") };
        all.push(map(entry));
    }
    all
}
