//! The logger, with the type that the user chose for the input.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use racelog::schema::{Declaration, Encoding};
use racelog::{Draft, Log, Logger, Type};

use crate::select::TypeArg;

/// The numbers for new names: clear of the small ones that programs use without declaring them, and of RACE's own.
const NAMED_TYPES: Range<u32> = 1_000_000..1 << 31;

pub struct Recorder<'a> {
    pub logger: &'a Logger,
    pub kind: Type,
    pub name: Option<String>,
    /// What this run has declared.
    declared: HashMap<Type, Declaration>,
}

impl<'a> Recorder<'a> {
    /// A name that the log knows keeps its number and its declaration. A new one is declared with `encoding`, if the
    /// input does not bring its own.
    pub fn new(
        logger: &'a Logger,
        dir: &Path,
        kind: &TypeArg,
        encoding: Option<Encoding>,
    ) -> Result<Self> {
        let recorder = |kind, name| Self { logger, kind, name, declared: HashMap::new() };
        let name = match kind {
            TypeArg::Number(kind) => return Ok(recorder(*kind, None)),
            TypeArg::Name(name) => name,
        };
        let declarations = Log::open(dir)?.declarations()?;
        let known = declarations.iter().rfind(|(_, declaration)| declaration.name() == name);
        let is_free = |kind: &Type| declarations.iter().all(|(taken, _)| taken != kind);
        let kind = known.map(|(kind, _)| *kind).or_else(|| numbers_for(name).find(is_free));
        let mut recorder = recorder(kind.context("no type is free")?, Some(name.clone()));
        if let Some(encoding) = encoding {
            let encoding =
                known.map_or(encoding, |(_, declaration)| declaration.encoding().clone());
            recorder.declare(recorder.kind, Declaration::new(name, encoding)?)?;
        }
        Ok(recorder)
    }

    pub fn entry(&self) -> Draft<'a> {
        self.logger.entry(self.kind)
    }

    /// Declares the type, unless this is the declaration in force.
    pub fn declare(&mut self, kind: Type, declaration: Declaration) -> Result<()> {
        if self.declared.get(&kind) != Some(&declaration) {
            self.logger.declare(kind, &declaration)?;
            self.declared.insert(kind, declaration);
        }
        Ok(())
    }
}

/// The numbers to try, from a hash of the name on. So logs that know nothing of each other agree on a name's number,
/// and keep different names apart when they are merged or share a topic.
fn numbers_for(name: &str) -> impl Iterator<Item = Type> {
    let Range { start, end } = NAMED_TYPES;
    let first = start + crc_fast::crc32_iscsi(name.as_bytes()) % (end - start);
    (first..end).chain(start..first).map(Type)
}
