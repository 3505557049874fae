//! Keeps each part readable alone: a type is declared in it before its first entry there.

use std::mem;

use foldhash::HashSet;
use race_logfile::{DeclarationMap, Directory, Header, LogFile, LogId, Result, Type, TypesFile};

use crate::OwnEntry;

/// The declarations in force, and which of them the current part has.
pub struct Declarations {
    in_force: DeclarationMap,
    /// The types that the part has declared, and all the others.
    present: Vec<Type>,
    owed: HashSet<Type>,
    /// Those that have changed since the file was last added to.
    unsaved: DeclarationMap,
    file: TypesFile,
}

impl Declarations {
    pub fn new(dir: &Directory, id: LogId, in_force: DeclarationMap) -> Self {
        let (owed, file) = (in_force.keys().copied().collect(), TypesFile::new(dir, id));
        Self { in_force, present: Vec::new(), owed, unsaved: DeclarationMap::new(), file }
    }

    pub fn in_force(&self) -> &DeclarationMap {
        &self.in_force
    }

    /// Forgets the call sites of the last run, which a program declares anew, and saves the rest.
    pub fn begin_run(&mut self) -> Result<()> {
        self.in_force.retain(|kind, _| !kind.is_statement());
        self.present.retain(|kind| !kind.is_statement());
        self.owed.retain(|kind| !kind.is_statement());
        self.unsaved.clear();
        self.file.replace(&self.in_force)
    }

    /// Saves what the part has declared anew, before it is left. Returns the file if it needs a sync.
    pub fn save(&mut self) -> Result<Option<LogFile>> {
        let file = (!self.unsaved.is_empty()).then(|| self.file.add(&self.unsaved)).transpose()?;
        self.unsaved.clear();
        Ok(file)
    }

    /// Returns what a new part begins with: the declarations that speak of the whole log.
    pub fn begin_part(&mut self) -> Vec<OwnEntry> {
        self.owed.extend(mem::take(&mut self.present));
        let reserved = self.in_force.range(Type::GAP..Type::STATEMENT).map(|(&kind, _)| kind);
        Vec::from_iter(reserved).into_iter().filter_map(|kind| self.pay(kind)).collect()
    }

    /// Takes in a declaration of the application's, which goes into the part as it is.
    pub fn note(&mut self, kind: Type, payload: Vec<u8>) {
        let before = self.in_force.insert(kind, payload.clone());
        if self.owed.remove(&kind) || before.is_none() {
            self.present.push(kind);
        }
        if before.as_ref() != Some(&payload) {
            self.unsaved.insert(kind, payload);
        }
    }

    /// Whether an entry of this type must wait for its declaration.
    #[inline(always)]
    pub fn owes(&self, kind: Type) -> bool {
        self.owed.contains(&kind)
    }

    /// The room that these entries take, with the declarations that they must wait for.
    pub fn bytes_for(&self, entries: impl IntoIterator<Item = Header>) -> u32 {
        let mut counted = HashSet::default();
        entries.into_iter().fold(0, |total: u32, header| {
            let is_first = self.owes(header.kind) && counted.insert(header.kind);
            let owed_bytes = if is_first { self.entry(header.kind).size_bytes() } else { 0 };
            total.saturating_add(header.size_bytes() + owed_bytes)
        })
    }

    /// The declaration that a type must wait for, which the caller adds to the part.
    pub fn pay(&mut self, kind: Type) -> Option<OwnEntry> {
        self.owed.remove(&kind).then(|| {
            self.present.push(kind);
            self.entry(kind)
        })
    }

    fn entry(&self, kind: Type) -> OwnEntry {
        let entry = OwnEntry::new(Type::DECLARATION, self.in_force[&kind].clone());
        OwnEntry { key: Some(kind.0.to_le_bytes().into()), ..entry }
    }
}
