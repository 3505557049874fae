//! The logger, with the type that the user chose for the input.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;
use std::{mem, thread};

use anyhow::{Context, Result};
use racelog::schema::{Declaration, Encoding};
use racelog::{AppendError, Draft, Edges, Error, ErrorKind, Log, Logger, Query, Type};
use serde::de::IgnoredAny;

use super::statements::InputSites;
use crate::report::warn;
use racelog::search::TypeChoice;
use racelog::text::unnamed;

/// How long to sleep before an append that timed out is tried again.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

pub struct Recorder<'a> {
    pub logger: &'a Logger,
    pub kind: Type,
    pub name: Option<String>,
    pub sites: InputSites,
    /// The declarations in force: that of `kind`, and those that this run has made.
    declared: HashMap<Type, Declaration>,
    shown_as_text: ShownAsText,
    /// What each input of a merge has declared, and whose turn it is.
    by_input: HashMap<usize, HashMap<Type, Declaration>>,
    input: usize,
    bad_lines: u64,
    /// What `kind` was declared as before this run made messages of it.
    displaced: Option<Declaration>,
    /// The log had neither entries nor edges when it was opened, and has got no edges since.
    is_new: bool,
}

/// Which payloads readers show as text, under a declaration.
#[derive(Clone, Copy, PartialEq)]
enum ShownAsText {
    All,
    ByGuess,
    Json,
    Nothing,
}

impl ShownAsText {
    fn under(declaration: Option<&Declaration>) -> Self {
        match declaration.filter(|it| !unnamed::is_undeclared(it)).map(Declaration::encoding) {
            None => Self::ByGuess,
            Some(Encoding::Text) => Self::All,
            Some(Encoding::Json) => Self::Json,
            Some(_) => Self::Nothing,
        }
    }

    fn includes(self, line: &[u8]) -> bool {
        match self {
            Self::All => true,
            Self::ByGuess => unnamed::looks_like_text(line),
            Self::Json => str::from_utf8(line)
                .is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok()),
            Self::Nothing => false,
        }
    }
}

impl<'a> Recorder<'a> {
    /// A name that the log knows keeps its number and its declaration. A new one is declared with `encoding`, if the
    /// input does not bring its own.
    pub fn new(
        logger: &'a Logger,
        dir: &Path,
        kind: &TypeChoice,
        encoding: Option<Encoding>,
    ) -> Result<Self> {
        let log = Log::open(dir)?;
        let (kind, name, known) = match kind {
            TypeChoice::Number(kind) => (*kind, None, None),
            TypeChoice::Name(name) => {
                let (kind, known) = look_up(&log, name)?;
                (kind, Some(name), known)
            }
        };
        let in_force = log.declaration(kind)?;
        let is_declared =
            in_force.as_ref().is_some_and(|it| name.is_some_and(|name| name == it.name()));
        let mut recorder = Self {
            logger,
            kind,
            name: name.cloned(),
            sites: InputSites::default(),
            shown_as_text: ShownAsText::under(in_force.as_ref()),
            declared: in_force.map(|declaration| (kind, declaration)).into_iter().collect(),
            by_input: HashMap::new(),
            input: 0,
            bad_lines: 0,
            displaced: None,
            is_new: log.edges()? == Edges::default()
                && log.read(&Query::default())?.next()?.is_none(),
        };
        // A run that was killed has not ended its own.
        recorder.end_lines()?;
        if let Some((name, encoding)) = name.zip(encoding).filter(|_| !is_declared) {
            recorder.put_in_force(kind, &Declaration::new(name, known.unwrap_or(encoding))?)?;
        }
        Ok(recorder)
    }

    pub fn entry(&self) -> Draft<'a> {
        self.logger.entry(self.kind)
    }

    /// A log that begins with the entries of a window is a copy of it. Any other has a history of its own.
    pub fn adopt_edges(&mut self, edges: &Edges) -> Result<()> {
        if self.is_new && self.logger.counters().accepted == 0 {
            self.logger.record_edges(edges)?;
        }
        self.is_new = false;
        Ok(())
    }

    /// Appends a line so that readers show it as text, whatever its bytes.
    pub fn line(&mut self, draft: Draft<'_>, line: &[u8]) -> Result<()> {
        if self.shown_as_text == ShownAsText::ByGuess {
            if !unnamed::looks_like_text(line) {
                // More of its kind will follow, so this stays until `end_lines`.
                self.put_in_force(self.kind, &unnamed::lines())?;
            }
            return append(draft, line);
        }
        self.lone_line(draft, line)
    }

    /// Like [`line`](Self::line), for one that is known to be JSON.
    pub fn json_line(&mut self, draft: Draft<'_>, line: &[u8]) -> Result<()> {
        match self.shown_as_text {
            ShownAsText::Json => append(draft, line),
            _ => self.line(draft, line),
        }
    }

    /// Keeps a line that is not what the format asks for. Only the first one is explained.
    pub fn bad_line(&mut self, draft: Draft<'_>, line: &[u8], why: &anyhow::Error) -> Result<()> {
        self.lone_line(draft, line).map(|()| self.count_bad_line(why))
    }

    /// The same for a line that has been appended.
    pub fn count_bad_line(&mut self, why: &anyhow::Error) {
        if self.bad_lines == 0 {
            warn(format_args!("{why:#}; such lines are kept as text"));
        }
        self.bad_lines += 1;
    }

    pub fn bad_lines(&self) -> u64 {
        self.bad_lines
    }

    /// Appends a line as text, and leaves the type as it was.
    fn lone_line(&mut self, draft: Draft<'_>, line: &[u8]) -> Result<()> {
        if self.shown_as_text.includes(line) {
            return append(draft, line);
        }
        let before = self.declared.get(&self.kind).cloned().unwrap_or_else(unnamed::undeclared);
        let text = match unnamed::has_name(&before) {
            true => Declaration::new(before.name(), Encoding::Text)?.with_key(before.key()),
            false => unnamed::lines(),
        };
        self.put_in_force(self.kind, &text)?;
        let appended = append(draft, line);
        self.put_in_force(self.kind, &before).and(appended)
    }

    /// Declares the type as messages, until [`end_lines`](Self::end_lines) unless its name is new.
    pub fn begin_messages(&mut self) -> Result<()> {
        self.displaced = self.declared.get(&self.kind).filter(|it| unnamed::has_name(it)).cloned();
        let name = self.name.as_deref().or(self.displaced.as_ref().map(Declaration::name));
        let messages =
            Declaration::new(name.unwrap_or(unnamed::lines().name()), Encoding::Message)?;
        let key = self.displaced.as_ref().and_then(Declaration::key);
        self.put_in_force(self.kind, &messages.with_key(key))
    }

    /// Takes back the declarations that were made only for the sake of lines.
    pub fn end_lines(&mut self) -> Result<()> {
        if let Some(before) = self.displaced.take() {
            self.put_in_force(self.kind, &before)?;
        }
        let lines = self.declared.iter().filter(|(_, declaration)| unnamed::is_lines(declaration));
        let kinds: Vec<_> = lines.map(|(kind, _)| *kind).collect();
        kinds.into_iter().try_for_each(|kind| self.put_in_force(kind, &unnamed::undeclared()))
    }

    /// Declares a type for the entries that follow from the present input.
    pub fn declare(&mut self, kind: Type, declaration: Declaration) -> Result<()> {
        self.put_in_force(kind, &declaration)?;
        self.by_input.entry(self.input).or_default().insert(kind, declaration);
        Ok(())
    }

    /// Makes another input of a merge the present one. Inputs may disagree on a type, so its declarations return.
    pub fn turn_to(&mut self, input: usize) -> Result<()> {
        if mem::replace(&mut self.input, input) != input
            && let Some(own) = self.by_input.remove(&input)
        {
            own.iter().try_for_each(|(kind, declaration)| self.put_in_force(*kind, declaration))?;
            self.by_input.insert(input, own);
        }
        Ok(())
    }

    fn put_in_force(&mut self, kind: Type, declaration: &Declaration) -> Result<()> {
        if self.declared.get(&kind) != Some(declaration) {
            outlast_stalls(|| Ok(self.logger.declare_exactly(kind, declaration)?))?;
            self.declared.insert(kind, declaration.clone());
            self.shown_as_text = ShownAsText::under(self.declared.get(&self.kind));
        }
        Ok(())
    }
}

pub fn append(draft: Draft<'_>, payload: &[u8]) -> Result<()> {
    outlast_stalls(|| Ok(draft.copy(payload).map(drop)?))
}

/// Repeats a call to the logger for as long as it times out. What was read from a pipe exists nowhere else.
pub fn outlast_stalls(mut call: impl FnMut() -> Result<()>) -> Result<()> {
    loop {
        match call() {
            Err(error) if logger_error(&error) == Some(ErrorKind::TimedOut) => {
                thread::sleep(RETRY_INTERVAL)
            }
            outcome => return outcome,
        }
    }
}

/// Whether the input is to blame, so that the log would take the next entry.
pub fn is_bad_input(error: &anyhow::Error) -> bool {
    matches!(logger_error(error), None | Some(ErrorKind::InvalidArgument))
}

fn logger_error(error: &anyhow::Error) -> Option<ErrorKind> {
    let of_append = error.downcast_ref::<AppendError>().map(|&error| Error::from(error));
    of_append.as_ref().or(error.downcast_ref()).map(Error::kind)
}

/// The name's number, and its encoding if the log knows it.
fn look_up(log: &Log, name: &str) -> Result<(Type, Option<Encoding>)> {
    let mut declarations = log.declarations()?;
    declarations.retain(|(kind, _)| *kind != Type::STATEMENT);
    if let Some((kind, known)) = declarations.iter().rfind(|(_, known)| known.name() == name) {
        return Ok((*kind, Some(known.encoding().clone())));
    }
    let is_free = |kind: &Type| declarations.iter().all(|(taken, _)| taken != kind);
    Ok((racelog::types_for_name(name).find(is_free).context("no type is free")?, None))
}
