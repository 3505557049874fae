//! Integers that have names.

use crate::Shape;

/// The shape of an enum: an integer, and names for some of its values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(from = "crate::json_shapes::JsonEnum")
)]
pub struct Enumeration {
    number: Shape,
    variants: Vec<Variant>,
}

/// A name for one value of an enum.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct Variant {
    /// The name, which no other variant has.
    pub name: String,
    /// The value. A `u64` is cast to this.
    pub number: i64,
}

impl Enumeration {
    /// `number` is an integer of up to 64 bits. Several variants may have one number: readers show
    /// the first, and reading by name accepts each. That is how a variant is renamed.
    pub fn new(number: Shape, mut variants: Vec<Variant>) -> Self {
        variants.sort_by_key(|variant| variant.number);
        Self { number, variants }
    }

    /// How its values are stored.
    pub fn number(&self) -> &Shape {
        &self.number
    }

    /// The variants, in the order of their numbers.
    pub fn variants(&self) -> &[Variant] {
        &self.variants
    }

    /// The variants that have this number.
    pub(crate) fn variants_of(&self, number: i64) -> &[Variant] {
        let from = &self.variants[self.variants.partition_point(|it| it.number < number)..];
        &from[..from.partition_point(|it| it.number == number)]
    }
}

/// A value of an enum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnumValue<'a> {
    /// Its number.
    pub number: i128,
    /// Its name, if the number has one.
    pub name: Option<&'a str>,
}
