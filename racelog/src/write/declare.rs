//! Declaring a type, and what its keys are.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use race_core::{Appender, MAX_NUMBER_KEYED_TYPES, threads::lock};
use race_logfile::{DeclarationMap, crc::Crc};
use race_snapshot::Collector;

use super::recorder::Notice;
use crate::schema::KeyShape;
use crate::{AppendError, Declaration, Error, ErrorKind, IntegerKey, Logger, Result, Type};

/// The numbers for new names: clear of the small ones that programs use without declaring them, and of RACE's own.
const NAMED_TYPES: Range<u32> = 1_000_000..1 << 31;

/// The numbers to try for a new name, from a hash of it on. So logs that know nothing of each other agree on a name's
/// number, and keep different names apart when they are merged or share a topic.
pub fn types_for_name(name: &str) -> impl Iterator<Item = Type> + use<> {
    let Range { start, end } = NAMED_TYPES;
    let first = start + Crc::of(name.as_bytes()).value() % (end - start);
    (first..end).chain(start..first).map(Type)
}

/// The application's declarations that are in force.
pub struct DeclaredTypes(Mutex<HashMap<Type, Declaration>>);

impl DeclaredTypes {
    /// Takes up the declarations of earlier runs, and holds this run's keys to their shapes.
    pub fn resume(stored: &DeclarationMap, core: &Appender) -> Result<Self> {
        let own = stored.iter().filter(|(kind, _)| !kind.is_reserved());
        let decoded = own.filter_map(|(&kind, it)| Some((kind, Declaration::decode(it).ok()?)));
        let types = HashMap::from_iter(decoded);
        types.iter().try_for_each(|(&kind, it)| hold_keys(core, kind, it.key()))?;
        Ok(Self(Mutex::new(types)))
    }
}

fn hold_keys(core: &Appender, kind: Type, shape: Option<KeyShape>) -> Result<()> {
    let integer = shape.map(|key| (key.is_signed(), key.size_bytes() as u8));
    if core.key_sizes().set(kind, integer) {
        return Ok(());
    }
    let message = format!("at most {MAX_NUMBER_KEYED_TYPES} types can have keys that are numbers");
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

/// Asks the logger thread, which has the live keys, whether they fit a new shape.
pub struct KeyCheck {
    kind: Type,
    old: Option<KeyShape>,
    new: KeyShape,
    misfit: Arc<OnceLock<String>>,
}

impl KeyCheck {
    /// A key fits if it has the size, and stays the number that it was.
    pub fn answer(self, collector: &Collector) {
        let misfit = collector.live_keys(self.kind).filter(|key| !key.is_empty()).find_map(|key| {
            match (self.old.and_then(|old| old.decode(key)), self.new.decode(key)) {
                (None, Some(_)) => None,
                (None, None) => Some(format!("\"{}\"", key[..key.len().min(64)].escape_ascii())),
                (Some(was), is) => (is != Some(was)).then(|| was.to_string()),
            }
        });
        misfit.map(|key| self.misfit.set(key));
    }
}

impl Logger {
    /// Gives a type a name and an encoding, for the entries that follow. The declaration holds
    /// in later runs too, until another replaces it, and each part that needs it repeats it.
    ///
    /// A type that keeps its name keeps the [shape of its keys](Self::declare_key), unless the
    /// declaration brings [another](Declaration::with_key).
    pub fn declare(&self, kind: Type, declaration: &Declaration) -> Result<()> {
        let before = self.declaration(kind)?.filter(|before| before.name() == declaration.name());
        let key = declaration.key().or(before.and_then(|before| before.key()));
        self.declare_exactly(kind, &declaration.clone().with_key(key))
    }

    /// Like [`declare`](Self::declare), but keeps nothing of the former declaration: for a copy of a log.
    pub fn declare_exactly(&self, kind: Type, declaration: &Declaration) -> Result<()> {
        if kind.is_reserved() {
            return Err(AppendError::ReservedType.into());
        }
        let before = self.declaration(kind)?;
        let old = before.as_ref().and_then(Declaration::key);
        let news = declaration.key().filter(|&new| Some(new) != old);
        let check_keys =
            || news.map_or(Ok(()), |new| self.check_live_keys(kind, declaration.name(), old, new));
        check_keys()?;
        hold_keys(&self.core, kind, declaration.key())?;
        let stored = declaration.encode();
        // Other threads could add any key until the new shape was held.
        if let Err(error) = check_keys().and_then(|()| self.append_declaration(kind, &stored)) {
            return hold_keys(&self.core, kind, old).and(Err(error));
        }
        lock(&self.types.0).insert(kind, declaration.clone());
        // If damage took the only word of a new layout, readers would go on with the old one.
        if before.is_some_and(|it| it.fields().is_some() && it != *declaration) {
            self.append_declaration(kind, &stored)?;
        }
        Ok(())
    }

    /// Adds to a type's declaration that its keys are the integer `K`. Readers then show them as
    /// numbers, [`key`](Self::key) converts other integers, and keys of another length are refused.
    ///
    /// If that is news, this waits for the logger thread, and fails unless all the type's live keys fit.
    pub fn declare_key<K: IntegerKey>(&self, kind: Type) -> Result<()> {
        self.declare_key_as(kind, Some(K::SHAPE))
    }

    /// Like [`declare_key`](Self::declare_key), for a shape that is not known at compile time.
    /// `None` makes the keys bytes again.
    pub fn declare_key_as(&self, kind: Type, shape: Option<KeyShape>) -> Result<()> {
        let declaration = self.declaration(kind)?.ok_or_else(|| {
            let message = format!("declare type {} before the shape of its keys", kind.0);
            Error::new(ErrorKind::InvalidArgument, message)
        })?;
        if declaration.key() == shape {
            return Ok(());
        }
        self.declare_exactly(kind, &declaration.with_key(shape))
    }

    /// The declaration that a type has now.
    pub fn declaration(&self, kind: Type) -> Result<Option<Declaration>> {
        Ok(self.declared_types()?.get(&kind).cloned())
    }

    /// The type that has this name now, and its declaration.
    pub fn type_named(&self, name: &str) -> Result<Option<(Type, Declaration)>> {
        let types = self.declared_types()?;
        let named = types.iter().filter(|(_, it)| it.name() == name);
        Ok(named.min_by_key(|(kind, _)| **kind).map(|(&kind, it)| (kind, it.clone())))
    }

    /// Declares the first type [for the name](types_for_name) that has no other name.
    pub fn declare_new(&self, declaration: &Declaration) -> Result<Type> {
        let (name, types) = (declaration.name(), self.declared_types()?);
        let is_free = |kind: &Type| types.get(kind).is_none_or(|it| it.name() == name);
        let kind =
            types_for_name(name).find(is_free).expect("no memory holds two billion declarations");
        drop(types);
        self.declare(kind, declaration).map(|()| kind)
    }

    fn declared_types(&self) -> Result<MutexGuard<'_, HashMap<Type, Declaration>>> {
        // Another thread may have held the lock at the fork.
        if self.core.is_forked() {
            return Err(AppendError::Forked.into());
        }
        Ok(lock(&self.types.0))
    }

    fn check_live_keys(
        &self,
        kind: Type,
        name: &str,
        old: Option<KeyShape>,
        new: KeyShape,
    ) -> Result<()> {
        self.core.check_may_wait()?;
        let misfit = Arc::new(OnceLock::new());
        self.core.send(Notice::CheckKeys(KeyCheck {
            kind,
            old,
            new,
            misfit: Arc::clone(&misfit),
        }))?;
        self.core.flush()?;
        let Some(key) = misfit.get() else { return Ok(()) };
        let shape = new.shape();
        let message =
            format!("the keys of {name:?} cannot be {shape}: the live key {key} is not stored so");
        let way_out = "delete such keys first, or use another type";
        Err(Error::new(ErrorKind::InvalidArgument, message).and(way_out))
    }
}
