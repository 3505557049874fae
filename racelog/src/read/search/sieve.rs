//! What a search means in one log.

use std::sync::Arc;

use race_logfile::{HEADER_BYTES, Header, RawEntry, RawReader};

use super::content::ContentTests;
use super::keys::{SoughtKeys, as_number};
use super::rules::{TypeRule, TypeRules};
use super::{Search, TypeChoice};
use crate::read::{catalog::Catalog, reader::Chooser};
use crate::schema::STATEMENT_NAME;
use crate::{Declaration, Edges, Entry, Filter, Log, Offset, Query, Result, Type};

/// A [`Search`] in one log: a [`Query`] for what that can say, and tests for the rest.
#[derive(Clone)]
pub struct Sieve {
    pub(super) log: Log,
    pub(super) query: Query,
    /// No entry before this offset is wanted, though the query may allow some.
    pub(super) skips_to: Offset,
    pub(super) is_resumed: bool,
    pub(super) notices: Vec<String>,
    /// The log's declarations, if the search needs them.
    pub(super) declarations: Arc<[(Type, Declaration)]>,
    types: Vec<TypeChoice>,
    keys: Option<SoughtKeys>,
    pub(super) tests: ContentTests,
    rules: TypeRules,
    /// The entry at which skimming has stopped, which need not be tested again.
    last_match: Offset,
}

impl Sieve {
    pub(super) fn new(search: &Search, log: &Log, tests: ContentTests) -> Result<Self> {
        let Search { since, until, from, reach, .. } = *search;
        let needs_declarations = !search.conditions.is_empty()
            || search.types.iter().any(|choice| matches!(choice, TypeChoice::Name(_)))
            || search.keys.iter().any(|key| as_number(key).is_some());
        let mut this = Self {
            log: log.clone(),
            query: Query { since, until, from, reach, ..Query::default() },
            skips_to: Offset::ZERO,
            is_resumed: false,
            notices: Vec::new(),
            declarations: if needs_declarations { log.declarations()?.into() } else { [].into() },
            types: search.types.clone(),
            keys: None,
            tests,
            rules: TypeRules::default(),
            last_match: Offset::ZERO,
        };
        let types = this.type_numbers();
        if !search.keys.is_empty() {
            let shapes = this.chosen().filter_map(|(kind, it)| Some((*kind, it.key()?)));
            this.keys = Some(SoughtKeys::new(&search.keys, &types, shapes.collect()));
        }
        let only = this.keys.as_ref().filter(|keys| keys.spellings.len() == 1);
        this.query.filter =
            Filter { types, key: only.and_then(|keys| keys.spellings.first().cloned()) };
        Ok(this)
    }

    fn type_numbers(&self) -> Vec<Type> {
        let given = self.types.iter().filter_map(|choice| match choice {
            TypeChoice::Number(kind) => Some(*kind),
            // A program that is followed may not have made one yet.
            TypeChoice::Name(name) => (name == STATEMENT_NAME).then_some(Type::STATEMENT),
        });
        let mut numbers: Vec<_> = given.chain(self.chosen().map(|(kind, _)| *kind)).collect();
        numbers.sort_unstable();
        numbers.dedup();
        match (self.types.is_empty(), numbers.is_empty()) {
            (true, _) => Vec::new(),
            // Only other logs have the names. No entry has this type, and an empty list would mean all.
            (false, true) => vec![Type::EDGES],
            (false, false) => numbers,
        }
    }

    /// The declarations of the types that are searched.
    pub(super) fn chosen(&self) -> impl Iterator<Item = &(Type, Declaration)> {
        self.declarations.iter().filter(|(kind, declaration)| self.includes(*kind, declaration))
    }

    /// The same types and window with any key, and other tests of what entries say.
    pub(super) fn with_tests(&self, tests: ContentTests) -> Self {
        let mut other = Self { keys: None, tests, rules: TypeRules::default(), ..self.clone() };
        other.query.filter.key = None;
        other
    }

    /// The log.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// A query that all matches meet. In a search that has begun, it also says where the last ones start.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// What the user should know of the search, such as a field that no entry has had yet. All its sieves say the same.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Begins at a cursor's place, whatever the search's `from`, `since` and `last` are.
    pub fn resume_at(&mut self, position: Offset) {
        (self.query.from, self.query.since, self.is_resumed) = (Some(position), None, true);
    }

    /// Whether entries of a declared type can be among the chosen types.
    pub fn includes(&self, kind: Type, declaration: &Declaration) -> bool {
        includes(&self.types, kind, declaration)
    }

    /// Whether it leaves out entries for other reasons than their time and place.
    #[inline]
    pub fn is_selective(&self) -> bool {
        !(self.types.is_empty() && self.keys.is_none() && self.tests.is_empty())
    }

    /// Makes the edges of a copy of the [query](Self::query)'s entries those of a copy of the matches.
    pub fn narrow(&self, mut edges: Edges) -> Result<Edges> {
        if let (Some(keys), None) = (&self.keys, &self.query.filter.key) {
            (edges.keys, edges.lacks_history) = (keys.spellings.iter().cloned().collect(), true);
        }
        edges.needs_supplied |= self.is_selective() && self.log.has_promised()?;
        Ok(if self.tests.is_empty() { edges } else { edges.sifted() })
    }

    /// Whether an entry that meets the [query](Self::query) is a match.
    pub fn passes(&mut self, entry: &Entry<'_>) -> bool {
        let RawEntry { header, key, .. } = entry.raw;
        let is_chosen = |it: &Declaration| includes(&self.types, header.kind.shown(), it);
        let TypeRule { declaration, method: Some(method), .. } =
            self.rules.find(header.kind, entry.catalog, |declaration| {
                // A number may have had another name in another run.
                self.tests.method_for(declaration).filter(|_| declaration.is_none_or(is_chosen))
            })
        else {
            return false;
        };
        let declaration = declaration.as_deref();
        let shape = declaration.and_then(Declaration::key);
        self.keys
            .as_ref()
            .is_none_or(|keys| key.is_some_and(|key| keys.include(key, header.kind, shape)))
            && self.tests.pass(method, declaration, entry)
    }
}

impl Chooser for Sieve {
    #[inline(always)]
    fn wants(&mut self, entry: &Entry<'_>) -> bool {
        !self.is_selective() || self.last_match == entry.offset || self.passes(entry)
    }

    #[inline(always)]
    fn skim(&mut self, parts: &mut RawReader, catalog: &Catalog) {
        if self.is_selective() {
            self.skim_unwanted(parts, catalog);
        }
    }
}

impl Sieve {
    /// Most entries fail a test that needs no more than a few of their bytes.
    #[inline(never)]
    fn skim_unwanted(&mut self, parts: &mut RawReader, catalog: &Catalog) {
        let has_query = self.query.is_selective();
        parts.skim(
            #[inline(always)]
            |raw, offset, ahead| {
                let is_hopeless = match self.rules.recent(raw.header.kind, catalog) {
                    None if raw.header.kind.is_own() => return false,
                    _ if has_query && !self.query.matches(raw) => true,
                    Some(TypeRule { method: Some(method), .. }) => {
                        self.tests.rule_out(method, raw.payload)
                            || self.tests.lack_words(method, raw, offset, ahead)
                    }
                    Some(_) => true,
                    None => false,
                };
                is_hopeless || !self.passes_at(offset, ahead, catalog)
            },
        );
    }

    /// For the entry that `bytes` begin with.
    #[inline(never)]
    fn passes_at(&mut self, offset: Offset, bytes: &[u8], catalog: &Catalog) -> bool {
        let header = Header::from_words(Header::words(bytes).expect("an entry begins here"));
        let passes = self.passes(&Entry::alone(
            offset,
            RawEntry::split(header, &bytes[HEADER_BYTES..]),
            catalog,
        ));
        self.last_match = if passes { offset } else { Offset::ZERO };
        passes
    }
}

fn includes(types: &[TypeChoice], kind: Type, declaration: &Declaration) -> bool {
    types.is_empty()
        || types.iter().any(|choice| match choice {
            TypeChoice::Number(number) => *number == kind,
            TypeChoice::Name(name) => name == declaration.name(),
        })
}
