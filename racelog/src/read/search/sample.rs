//! Looks for a JSON field among a log's entries, up to the first that has it with a value of the right kind.

use std::collections::BTreeSet;

use super::condition::Condition;
use super::content::ContentTests;
use super::json::JsonObject;
use super::{Search, Sieve, StateMatches};
use crate::{At, Item, Query, Result};

const SAMPLE_ENTRIES: u64 = 1000;

pub struct FieldSample<'a> {
    search: &'a Search,
    tests: ContentTests,
    /// The fields of the entries that were sampled.
    pub paths: BTreeSet<String>,
}

impl<'a> FieldSample<'a> {
    pub fn new(search: &'a Search, condition: &Condition) -> Self {
        let tests = ContentTests::of_conditions(vec![condition.about_existence()]);
        Self { search, tests, paths: BTreeSet::new() }
    }

    /// Samples the first entries of the window and of the log, and the last.
    pub fn finds_near_ends(&mut self, sieve: &Sieve) -> Result<bool> {
        let mut sieve = sieve.with_tests(self.tests.clone());
        for (since, tail) in
            BTreeSet::from([(None, None), (None, Some(SAMPLE_ENTRIES)), (sieve.query.since, None)])
        {
            let mut reader = sieve.log.read(&Query { since, tail, ..Query::default() })?;
            for _ in 0..SAMPLE_ENTRIES {
                let Some(Item::Entry(entry)) = reader.next()? else { continue };
                let Some(object) = JsonObject::parse(entry.payload()) else { continue };
                if sieve.passes(&entry) {
                    return Ok(true);
                }
                object.list_paths("", 0, &mut self.paths);
            }
        }
        Ok(false)
    }

    pub fn finds_in_window(&self, sieve: &Sieve) -> Result<bool> {
        let reverse = self.search.reverse || self.search.last.is_some();
        let search = Search { reverse, last: None, ..self.search.clone() };
        let mut matches = search.run_on(vec![sieve.with_tests(self.tests.clone())])?;
        while let Some((_, item)) = matches.next()? {
            if matches!(item, Item::Entry(_)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// In the whole log, unless that is the window.
    pub fn finds_elsewhere(&self, sieve: &Sieve) -> Result<bool> {
        let mut whole = sieve.clone();
        whole.query = Query { filter: sieve.query.filter.clone(), ..Query::default() };
        Ok(whole.query != sieve.query && self.finds_in_window(&whole)?)
    }

    /// A state that the log does not know has no fields.
    pub fn finds_in_state(&self, sieve: &Sieve, at: At) -> Result<bool> {
        let sieve = sieve.with_tests(self.tests.clone());
        let Ok(state) = sieve.log.state(at, &sieve.query.filter) else { return Ok(false) };
        let mut matches = StateMatches::new(state, sieve, self.search);
        while let Some(item) = matches.next()? {
            if matches!(item, Item::Entry(_)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
