//! The tests that look at what an entry says. The cheap ones come first, and only `grep` formats anything.

use memchr::memmem::Finder;
use race_logfile::RawEntry;

use super::condition::Condition;
use super::grep::Grep;
use super::json::{JsonObject, level_in_json};
use super::probe::Probe;
use super::{Search, rank};
use crate::schema::{Encoding, Level};
use crate::{Declaration, Entry, Offset, Result};

#[derive(Clone, Default)]
pub struct ContentTests {
    least_rank: Option<u8>,
    pub conditions: Vec<Condition>,
    /// For each condition, a word that JSON must have for its field to be there.
    names: Vec<Finder<'static>>,
    grep: Option<Grep>,
}

/// Where [a message](crate::schema::Message::header) has its level.
const MESSAGE_LEVEL_BYTE: usize = 8;

/// How the payloads of one declaration are tested.
#[derive(Clone)]
pub struct Method {
    form: PayloadForm,
    /// One for each condition, if the fields are declared.
    probes: Vec<Probe>,
}

#[derive(Clone, Copy, PartialEq)]
enum PayloadForm {
    /// Text, which may be JSON.
    Line,
    /// JSON that is not shown as it is.
    Event,
    Message,
    /// Any other, whose level is that of its declaration.
    Declared,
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
        let form = match declaration.map(Declaration::encoding) {
            _ if declaration.is_some_and(Declaration::is_of_events) => PayloadForm::Event,
            None | Some(Encoding::Text | Encoding::Json) => PayloadForm::Line,
            Some(Encoding::Message) => PayloadForm::Message,
            Some(_) => PayloadForm::Declared,
        };
        let Some(declaration) = declaration.filter(|_| !form.may_be_json()) else {
            return Some(Method { form, probes: Vec::new() });
        };
        if form == PayloadForm::Declared
            && declaration.site().map(|site| rank(site.level)) < self.least_rank
        {
            return None;
        }
        let probe =
            |condition| Probe::new(condition, declaration).filter(|probe| !probe.is_hopeless());
        Some(Method { form, probes: self.conditions.iter().map(probe).collect::<Option<_>>()? })
    }

    /// Whether a glance at the payload shows that it lacks the level or the fields.
    #[inline(always)]
    pub fn rule_out(&self, method: &Method, payload: &[u8]) -> bool {
        match method.form {
            PayloadForm::Line | PayloadForm::Event => {
                self.needs_fields() && !JsonObject::may_be(payload)
            }
            PayloadForm::Message
                if payload.get(MESSAGE_LEVEL_BYTE).map(|&level| rank(Level(level)))
                    < self.least_rank =>
            {
                true
            }
            _ => method
                .probes
                .iter()
                .zip(&self.conditions)
                .any(|(probe, it)| probe.rules_out(it, payload)),
        }
    }

    /// Whether the entry is a line without the words that `grep` needs. `ahead` are the log's bytes from its offset on.
    #[inline(always)]
    pub fn lack_words(
        &mut self,
        method: &Method,
        raw: RawEntry<'_>,
        offset: Offset,
        ahead: &[u8],
    ) -> bool {
        let Some(grep) = &mut self.grep else { return false };
        let line = match method.form {
            PayloadForm::Line => Some(raw.payload),
            PayloadForm::Message => imported_line(raw.payload),
            _ => None,
        };
        line.is_some_and(|line| {
            grep.rules_out(line, offset..offset.plus(raw.header.size_bytes()), ahead)
        })
    }

    pub fn pass(
        &mut self,
        method: &Method,
        declaration: Option<&Declaration>,
        entry: &Entry<'_>,
    ) -> bool {
        let payload = entry.payload();
        let has_fields = match declaration.filter(|_| !method.form.may_be_json()) {
            _ if entry.is_delete() => return self.is_empty(),
            _ if !self.needs_fields() => true,
            _ if self.rule_out(method, payload) => false,
            Some(declaration) => declaration.read(payload).is_some_and(|decoded| {
                method
                    .probes
                    .iter()
                    .zip(&self.conditions)
                    .all(|(probe, it)| probe.holds(it, decoded))
            }),
            None => self.pass_as_json(declaration, payload),
        };
        let line = match (method.form, declaration.map(Declaration::encoding)) {
            (PayloadForm::Line, None | Some(Encoding::Text)) => Some(payload),
            (PayloadForm::Message, _) => imported_line(payload),
            _ => None,
        };
        has_fields && self.grep.as_mut().is_none_or(|grep| grep.finds(line, entry))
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

impl PayloadForm {
    fn may_be_json(self) -> bool {
        matches!(self, Self::Line | Self::Event)
    }
}

/// The text of a message that [is imported](crate::text::is_imported), found without decoding the rest.
#[inline(always)]
fn imported_line(payload: &[u8]) -> Option<&[u8]> {
    let (&[0, 0, 0, 0, 0, 0, 0, 0, _, _, low, high], rest) = payload.split_first_chunk()? else {
        return None;
    };
    rest.get(usize::from(u16::from_le_bytes([low, high]))..)
}
