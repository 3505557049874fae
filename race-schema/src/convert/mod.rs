//! Reads a payload by name, into the shape that a program has now. docs/types.md has the rules.
//!
//! All languages share this one implementation. It gives a *converted value*, which each of them
//! takes into its own objects without a check: the wanted shape as a record stores it, except that
//! structs are packed too, and that each field has a byte before it, as an optional has. That byte
//! is 0 if the entry lacks the field.

mod plan;
mod step;

use std::any::TypeId;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, hash};

use race_logfile::{Error, ErrorKind, Result};
use smallvec::SmallVec;

use crate::{Declaration, Decoded, Encoding, Value};
use crate::{Field, Shape};
use step::Converter;

/// A declaration keeps its conversions to this many shapes.
const KEPT_CONVERTERS: usize = 8;

/// A converted value.
pub type Converted = SmallVec<[u8; 512]>;

/// Stands for a wanted shape, so that the conversion to it is worked out once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapeId {
    /// The shape of a Rust type.
    Type(TypeId),
    /// A number that the process gives to no other shape.
    Number(u64),
}

/// Why a value cannot be read into a program's type, and in which field.
#[derive(Clone, Debug)]
pub struct Mismatch(Box<(String, String)>);

impl Mismatch {
    /// A mismatch of the value at hand.
    #[cold]
    pub fn new(why: impl fmt::Display) -> Self {
        Self(Box::new((String::new(), why.to_string())))
    }

    /// The same, seen from the record that has the value as this field.
    #[cold]
    pub fn within(mut self, field: &str) -> Self {
        let path = &mut self.0.0;
        *path = if path.is_empty() { field.into() } else { format!("{field}.{path}") };
        self
    }

    /// The error for an entry of this type.
    pub fn into_error(self, declaration: &Declaration) -> Error {
        let ((path, why), name) = (*self.0, declaration.name());
        let place = if path.is_empty() { path } else { format!("field {path:?}: ") };
        let message = format!("cannot read an entry of {name:?} into this type: {place}{why}");
        Error::new(ErrorKind::InvalidArgument, message)
    }
}

/// Those that a declaration has been asked for. They are no part of what it says.
#[derive(Clone, Default)]
pub(crate) struct ConverterCache(Arc<Mutex<Vec<KeptConverter>>>);

type KeptConverter = (ShapeId, Arc<Converter>);

impl ConverterCache {
    fn get_or_plan(
        &self,
        id: ShapeId,
        plan: impl FnOnce() -> Result<Converter, Mismatch>,
    ) -> Result<Arc<Converter>, Mismatch> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = kept.iter().find(|(each, _)| *each == id) {
            return Ok(Arc::clone(known));
        }
        let conversion = Arc::new(plan()?);
        kept.truncate(KEPT_CONVERTERS - 1);
        kept.insert(0, (id, Arc::clone(&conversion)));
        Ok(conversion)
    }
}

impl PartialEq for ConverterCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for ConverterCache {}

impl hash::Hash for ConverterCache {
    fn hash<H: hash::Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for ConverterCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Declaration {
    /// The fields of its struct or record.
    pub fn fields(&self) -> Option<&[Field]> {
        match &self.encoding {
            Encoding::Struct(layout) => Some(&layout.fields),
            Encoding::Record(record) => Some(&record.fields),
            _ => None,
        }
    }

    /// Appends to `out` a payload of this type, converted to the record or struct `wanted`, which is
    /// called only the first time for each `id`. Programs use `Entry::read`.
    pub fn convert(
        &self,
        payload: &[u8],
        id: ShapeId,
        wanted: impl FnOnce() -> Shape,
        out: &mut Converted,
    ) -> Result<(), Mismatch> {
        let stored = self.fields().ok_or_else(|| {
            Mismatch::new(format_args!("it is declared as {}", self.encoding.as_str()))
        })?;
        let conversion = self.conversions.get_or_plan(id, || {
            plan::fields(stored, wanted().fields().ok_or(Mismatch::new("that has no fields"))?)
        })?;
        match self.read(payload) {
            Some(Decoded::Struct(fields)) => conversion.apply(Value::Record(fields), out),
            _ => Err(Mismatch::new("its payload does not fit its declaration")),
        }
    }
}
