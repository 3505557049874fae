//! What `#[derive(Record)]` and `record!` expand to. None of it is for programs to use.
#![allow(missing_docs)]

use std::marker::PhantomData;

use super::{
    Enumeration, Field, MAX_DEPTH, Mismatch, Readable, RecordShape, Shape, Shaped, Variant,
};

/// The size of a record whose fields have these.
pub const fn total_bytes(mut fields: &[Option<usize>]) -> Option<usize> {
    let mut total = 0;
    while let [Some(first), rest @ ..] = fields {
        (total, fields) = (total + *first, rest);
    }
    if fields.is_empty() { Some(total) } else { None }
}

/// The depth of a record whose fields have these. The compiler refuses to work it out for a type
/// that holds itself.
pub const fn depth_around(mut fields: &[usize]) -> usize {
    let mut deepest = 0;
    while let [first, rest @ ..] = fields {
        (deepest, fields) = (if *first > deepest { *first } else { deepest }, rest);
    }
    assert!(deepest < MAX_DEPTH, "records, lists and options nest at most 16 deep");
    deepest + 1
}

pub fn field(name: &str, shape: Shape, former_names: &[&str]) -> Field {
    former_names.iter().copied().fold(Field::new(name.trim_start_matches("r#"), shape), Field::was)
}

pub fn record<T: Shaped>(name: &str, fields: Vec<Field>) -> RecordShape {
    // Naming the depth has the compiler check it.
    _ = const { T::DEPTH };
    RecordShape { name: name.into(), fields }
}

pub fn enumeration<Number: Shaped>(variants: &[(&str, i64)]) -> Shape {
    let variants = variants.iter().map(|&(name, number)| Variant { name: name.into(), number });
    Shape::Enum(Enumeration::new(Number::shape(), variants.collect()).into())
}

/// `None` if the entry lacks the field.
#[inline]
pub fn take_field<T: Readable>(converted: &mut &[u8], name: &str) -> Result<Option<T>, Mismatch> {
    <Option<T> as Readable>::take(converted)
        .map_err(|mismatch| mismatch.within(name.trim_start_matches("r#")))
}

/// A field that an entry lacks. `(&MissingField(PhantomData)).stand_in(…)` finds the method of
/// [`Defaulted`] if the type allows, and otherwise that of [`Required`], which takes one more reference.
pub struct MissingField<T>(pub PhantomData<T>);

pub trait Defaulted<T> {
    fn stand_in(&self, name: &str) -> Result<T, Mismatch>;
}

pub trait Required<T> {
    fn stand_in(&self, name: &str) -> Result<T, Mismatch> {
        Err(Mismatch::new("the entry lacks it, and it has no default").within(name))
    }
}

impl<T> Required<T> for &MissingField<T> {}

impl<T: Default> Defaulted<T> for MissingField<T> {
    fn stand_in(&self, _: &str) -> Result<T, Mismatch> {
        Ok(T::default())
    }
}

// `record!` has only the names of fields. These get at their types through a getter, which is not called.

pub fn shape_of<R, T: Shaped>(_get: fn(&R) -> T) -> Shape {
    T::shape()
}

pub const fn depth_of<R, T: Shaped>(_get: fn(&R) -> T) -> usize {
    T::DEPTH
}

pub const fn bytes_of<R, T: Shaped>(_get: fn(&R) -> T) -> Option<usize> {
    let fits = matches!(T::FIXED_BYTES, Some(bytes) if bytes <= size_of::<T>());
    assert!(fits, "record! takes fields of a fixed size: use #[derive(Record)]");
    T::FIXED_BYTES
}
