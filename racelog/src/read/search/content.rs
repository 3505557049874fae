//! The tests that look at what an entry says. The cheap ones come first, and only `grep` formats anything.

use memchr::memmem::Finder;
use regex::bytes::Regex;

use super::condition::Condition;
use super::json::{JsonObject, level_in_json};
use super::levels::level_of;
use super::probe::Probe;
use super::{Search, invalid, rank};
use crate::schema::{Decoded, Encoding};
use crate::text::escape::is_plain;
use crate::text::{Shown, TextRenderer, is_imported};
use crate::{Declaration, Entry, Result};

#[derive(Clone, Default)]
pub struct ContentTests {
    least_rank: Option<u8>,
    pub conditions: Vec<Condition>,
    /// For each condition, a word that JSON must have for its field to be there.
    names: Vec<Finder<'static>>,
    grep: Option<Grep>,
}

/// How the payloads of one declaration are tested.
#[derive(Clone)]
pub enum Method {
    /// They have no declared fields, but may be JSON.
    Loose,
    /// With a probe for each condition.
    Declared { probes: Vec<Probe>, checks_level: bool },
}

impl ContentTests {
    pub fn new(search: &Search) -> Result<Self> {
        let conditions = search.conditions.iter().map(|text| Condition::parse(text));
        Ok(Self {
            least_rank: search.level.map(rank),
            grep: search.grep.as_deref().map(Grep::new).transpose()?,
            ..Self::of_conditions(conditions.collect::<Result<_>>()?)
        })
    }

    pub fn of_conditions(conditions: Vec<Condition>) -> Self {
        let name = |it: &Condition| {
            Finder::new(it.path.split(['.', '[']).next().unwrap_or_default()).into_owned()
        };
        Self { names: conditions.iter().map(name).collect(), conditions, ..Self::default() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.needs_fields() && self.grep.is_none()
    }

    #[inline]
    fn needs_fields(&self) -> bool {
        self.least_rank.is_some() || !self.conditions.is_empty()
    }

    /// `None` if the declaration alone rules its entries out.
    pub fn method_for(&self, declaration: Option<&Declaration>) -> Option<Method> {
        let is_loose = |it: &&Declaration| matches!(it.encoding(), Encoding::Text | Encoding::Json);
        let Some(declaration) = declaration.filter(|it| !is_loose(it)) else {
            return Some(Method::Loose);
        };
        let checks_level = match (self.least_rank, declaration.encoding()) {
            (None, _) => false,
            (Some(least), Encoding::Statement(site)) if rank(site.level) >= least => false,
            (Some(_), Encoding::Message) => true,
            (Some(_), _) => return None,
        };
        let probe =
            |condition| Probe::new(condition, declaration).filter(|probe| !probe.is_hopeless());
        Some(Method::Declared {
            probes: self.conditions.iter().map(probe).collect::<Option<_>>()?,
            checks_level,
        })
    }

    #[inline]
    pub fn pass(
        &mut self,
        method: &Method,
        declaration: Option<&Declaration>,
        entry: &Entry<'_>,
    ) -> bool {
        let payload = entry.payload();
        let has_fields = match (method, declaration) {
            _ if entry.is_delete() => return self.is_empty(),
            _ if !self.needs_fields() => true,
            (Method::Declared { probes, checks_level }, Some(declaration)) => {
                (!checks_level || level_of(Some(declaration), payload).map(rank) >= self.least_rank)
                    && probes
                        .iter()
                        .zip(&self.conditions)
                        .all(|(probe, it)| probe.holds(it, declaration, payload))
                    && declaration.read(payload).is_some()
            }
            _ => JsonObject::may_be(payload) && self.pass_as_json(declaration, payload),
        };
        has_fields && self.grep.as_mut().is_none_or(|grep| grep.finds(declaration, entry))
    }

    fn pass_as_json(&self, declaration: Option<&Declaration>, payload: &[u8]) -> bool {
        if self.least_rank.is_some() && level_in_json(payload).map(rank) < self.least_rank {
            return false;
        }
        let has_names = self.names.iter().all(|name| name.find(payload).is_some());
        let may_pass = has_names || memchr::memchr(b'\\', payload).is_some();
        let Some(object) = may_pass.then(|| JsonObject::parse(payload)).flatten() else {
            return false;
        };
        let fields = declaration.filter(|it| it.is_of_events()).and_then(|_| object.event_fields());
        self.conditions.iter().all(|condition| {
            fields
                .as_ref()
                .filter(|it| it.leads_to(&condition.path))
                .unwrap_or(&object)
                .meets(condition)
        })
    }
}

#[derive(Clone)]
struct Grep {
    regex: Regex,
    /// It may match at the start of a text only, which in a statement comes after the labels.
    has_anchor: bool,
    renderer: TextRenderer,
    shown: Vec<u8>,
}

impl Grep {
    fn new(pattern: &str) -> Result<Self> {
        let regex = Regex::new(pattern).map_err(|error| {
            // The lines before the last draw the pattern.
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            invalid(format!("'{pattern}' is not a regular expression: {why}"))
        })?;
        let has_anchor = pattern.contains('^') || pattern.contains("\\A");
        Ok(Self { regex, has_anchor, renderer: TextRenderer::default(), shown: Vec::new() })
    }

    /// Most lines are shown as they are stored, and are searched in place.
    #[inline]
    fn finds(&mut self, declaration: Option<&Declaration>, entry: &Entry<'_>) -> bool {
        let payload = entry.payload();
        let (line, may_be_misfit) = match declaration.map(|it| (it, it.encoding())) {
            None | Some((_, Encoding::Text)) => (payload, false),
            Some((declaration, Encoding::Json)) if !declaration.is_of_events() => (payload, true),
            Some((declaration, Encoding::Message))
                if let Some(Decoded::Message(message)) = declaration.read(payload)
                    && is_imported(&message) =>
            {
                (message.text, false)
            }
            _ => return self.finds_in_shown(entry),
        };
        match is_plain(line, b'\\') {
            true => self.regex.is_match(line) && (!may_be_misfit || self.finds_in_shown(entry)),
            false => self.finds_in_shown(entry),
        }
    }

    #[inline(never)]
    fn finds_in_shown(&mut self, entry: &Entry<'_>) -> bool {
        let (shown, text) = (Shown::of(*entry), &mut self.shown);
        text.clear();
        // Writing to memory does not fail.
        _ = self.renderer.write_labels(text, &shown);
        let body = text.len();
        _ = self.renderer.write_body(text, &shown);
        self.regex.is_match(text)
            || self.has_anchor && body > 0 && self.regex.is_match(&text[body..])
    }
}
