//! `race.types`: the declarations that are in force, for the entries that no part holds yet.
//!
//! A part declares only the types that it holds. So the part that last declared a type may have
//! expired long before a dead writer's queue, or the next writer, needs that declaration. A writer
//! therefore adds a part's new declarations to this file before it leaves the part. In force at the
//! end of a log are those of this file, and then those of its [last parts](Survey::unsaved_from).

use std::{borrow::Cow, collections::BTreeMap};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::file_header::FileHeader;
use crate::layout::TYPES_NAME;
use crate::{Directory, LogFile, LogId, Offset, PART_HEADER_BYTES, RawEntry, Result, Salt};
use crate::{Header, Survey, Time, Type};

/// The payload of each type's declaration.
pub type DeclarationMap = BTreeMap<Type, Vec<u8>>;

impl RawEntry<'_> {
    /// The type that the entry declares, if it is a declaration.
    #[inline]
    pub fn declared_type(&self) -> Option<Type> {
        let key = self.key.filter(|_| self.header.kind == Type::DECLARATION)?;
        Some(Type(u32::from_le_bytes(key.try_into().ok()?)))
    }
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct TypesHeader {
    id: LogId,
}

impl FileHeader for TypesHeader {
    const MAGIC: [u8; 8] = *b"RACEtype";
}

/// A writer's hold on the file, which comes into being with its first declaration.
pub struct TypesFile {
    dir: Directory,
    id: LogId,
    end: u64,
}

impl TypesFile {
    /// The declarations in the file of the log `id`. Those that are damaged are left out.
    pub fn read(dir: &Directory, id: LogId) -> Result<DeclarationMap> {
        let mut found = DeclarationMap::new();
        let Some(file) = dir.open(TYPES_NAME)? else { return Ok(found) };
        // This refuses a later format. Each entry vouches for itself, even after a damaged header.
        TypesHeader::read(&file)?;
        let (bytes, mut position) = (read_all(&file)?, 0);
        while let Some(rest) = bytes.get(position..).filter(|rest| !rest.is_empty()) {
            let binding = Salt::from(id).bind(position as u64);
            let entry = Header::parse(rest, binding).and_then(|_| RawEntry::parse(rest, binding));
            found.extend(entry.and_then(|it| Some((it.declared_type()?, it.payload.into()))));
            position += entry.map_or(8, |entry| entry.header.size_bytes() as usize);
        }
        Ok(found)
    }

    /// For the writer of the log `id`. No file is touched yet.
    pub fn new(dir: &Directory, id: LogId) -> Self {
        Self { dir: dir.clone(), id, end: 0 }
    }

    /// Makes the file hold just `declarations`, durably.
    pub fn replace(&mut self, declarations: &DeclarationMap) -> Result<()> {
        let old = self.dir.open(TYPES_NAME)?;
        if declarations.is_empty() && old.is_none() {
            return Ok(());
        }
        let bytes = self.encode(0, declarations);
        match old {
            // Its last writer may have died before it was synced.
            Some(old) if self.is_as_new(&old, &bytes)? => old.sync()?,
            _ => self.dir.replace(TYPES_NAME, |file| file.write_at(&bytes, 0))?,
        }
        self.end = bytes.len() as u64;
        Ok(())
    }

    fn is_as_new(&self, file: &LogFile, bytes: &[u8]) -> Result<bool> {
        Ok(Some(file.info()?.mode) == self.dir.permissions().mode && read_all(file)? == bytes)
    }

    /// Adds declarations, and returns the file for the caller to sync, with its directory.
    pub fn add(&mut self, declarations: &DeclarationMap) -> Result<LogFile> {
        let (file, bytes) =
            (self.dir.open_or_create(TYPES_NAME)?, self.encode(self.end, declarations));
        file.write_at(&bytes, self.end)?;
        self.end += bytes.len() as u64;
        Ok(file)
    }

    /// What the file is to hold from `position` on.
    fn encode(&self, position: u64, declarations: &DeclarationMap) -> Vec<u8> {
        let mut bytes = if position == 0 { TypesHeader { id: self.id }.encode() } else { vec![] };
        for (kind, payload) in declarations {
            let (key, place) = (kind.0.to_le_bytes(), position + bytes.len() as u64);
            RawEntry::keyed(Type::DECLARATION, Time(0), &key, Some(payload))
                .encode(Salt::from(self.id).bind(place), &mut bytes);
        }
        bytes
    }
}

fn read_all(file: &LogFile) -> Result<Vec<u8>> {
    let mut bytes = vec![0; file.info()?.size_bytes as usize];
    file.read_at(&mut bytes, 0).map(|_| bytes)
}

impl Survey {
    /// The declarations of `race.types`. With a dead writer's queue, they are those that it left.
    pub fn saved_declarations(&self) -> Result<Cow<'_, DeclarationMap>> {
        match &self.queue {
            Some(queue) if let Some(left) = queue.declarations() => Ok(Cow::Borrowed(left)),
            _ => TypesFile::read(self.dir(), self.id()).map(Cow::Owned),
        }
    }

    /// Where the declarations begin that `race.types` may lack: with the last durable part. A log of
    /// format 1 has no such file, but each of its parts repeats them all, unless a crash caught it
    /// first. So the part before the last counts in any case.
    pub fn unsaved_from(&self) -> Result<Offset> {
        let before_last = self.part_header(self.end().part)?.map(|last| last.previous_end);
        let part = before_last.unwrap_or(self.end()).min(self.durable()).part;
        Ok(Offset::new(part, PART_HEADER_BYTES).min(self.end()))
    }
}
