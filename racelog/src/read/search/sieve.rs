//! What a search means in one log.

use std::sync::Arc;

use foldhash::HashMap;

use super::content::{ContentTests, Method};
use super::keys::{SoughtKeys, as_number};
use super::{Search, TypeChoice};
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
    /// The log's declarations, if the search needs them.
    pub(super) declarations: Arc<[(Type, Declaration)]>,
    types: Vec<TypeChoice>,
    keys: Option<SoughtKeys>,
    pub(super) tests: ContentTests,
    rules: HashMap<Type, TypeRule>,
}

/// What is known of a type's entries from their declaration.
#[derive(Clone)]
struct TypeRule {
    /// That of the last catalog which was seen to have this declaration.
    version: u64,
    declaration: Option<Arc<Declaration>>,
    /// `None` if none of them is wanted.
    method: Option<Method>,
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
            declarations: if needs_declarations { log.declarations()?.into() } else { [].into() },
            types: search.types.clone(),
            keys: None,
            tests,
            rules: HashMap::default(),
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
        let mut other = Self { keys: None, tests, rules: HashMap::default(), ..self.clone() };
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

    /// Begins at a cursor's place, whatever the search's `from`, `since` and `last` are.
    pub fn resume_at(&mut self, position: Offset) {
        (self.query.from, self.query.since, self.is_resumed) = (Some(position), None, true);
    }

    /// Whether entries of a declared type can be among the chosen types.
    pub fn includes(&self, kind: Type, declaration: &Declaration) -> bool {
        self.types.is_empty()
            || self.types.iter().any(|choice| match choice {
                TypeChoice::Number(number) => *number == kind,
                TypeChoice::Name(name) => name == declaration.name(),
            })
    }

    /// Whether it leaves out entries for other reasons than their time and place.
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
    #[inline]
    pub fn passes(&mut self, entry: &Entry<'_>) -> bool {
        let rule = match self.rules.get(&entry.raw.header.kind) {
            Some(rule) if rule.version == entry.catalog.version => rule,
            _ => {
                self.update_rule(entry);
                &self.rules[&entry.raw.header.kind]
            }
        };
        let (Some(method), declaration) = (&rule.method, rule.declaration.as_deref()) else {
            return false;
        };
        self.keys
            .as_ref()
            .is_none_or(|keys| keys.include(entry, declaration.and_then(Declaration::key)))
            && self.tests.pass(method, declaration, entry)
    }

    #[cold]
    fn update_rule(&mut self, entry: &Entry<'_>) {
        let (kind, version) = (entry.raw.header.kind, entry.catalog.version);
        let declaration = entry.catalog.types.get(&kind).cloned();
        if let Some(rule) = self.rules.get_mut(&kind).filter(|rule| rule.declaration == declaration)
        {
            (rule.version, rule.declaration) = (version, declaration);
            return;
        }
        // A number may have had another name in another run.
        let is_chosen = declaration.as_ref().is_none_or(|it| self.includes(entry.kind(), it));
        let method = self.tests.method_for(declaration.as_deref()).filter(|_| is_chosen);
        self.rules.insert(kind, TypeRule { version, declaration, method });
    }
}
