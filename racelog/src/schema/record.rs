//! Rust structs as declared types.

use super::{Declaration, Encoding, Field, FieldKind, Layout};
use crate::{AppendError, Draft, Result, Ticket};

/// Implements [`Record`] for a struct, from the names of the fields to record.
///
/// The struct needs no `#[repr(C)]`, as the log holds the offsets that the compiler chose. The fields are copied one by
/// one, so padding and unnamed fields are never read, and are recorded as zeros.
///
/// ```
/// use racelog::schema::{Chars, Record};
/// use racelog::{Logger, Type};
///
/// struct Trade { symbol: Chars<4>, price: f64, lots: [i16; 2] }
/// racelog::record!(Trade { symbol, price, lots });
///
/// # let dir = tempfile::tempdir()?;
/// let logger = Logger::open(&dir)?;
/// logger.declare(Type(7), &Trade::declaration("trade")?)?;
/// Trade { symbol: Chars(*b"ACME"), price: 9.5, lots: [3, -1] }.append(logger.entry(Type(7)))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! record {
    ($struct:ty { $($field:ident),+ $(,)? }) => {
        impl $crate::schema::Record for $struct {
            fn layout() -> $crate::schema::Layout {
                $crate::schema::Layout {
                    size_bytes: const {
                        ::std::assert!(::std::mem::size_of::<$struct>() <= $crate::MAX_PAYLOAD_BYTES);
                        ::std::mem::size_of::<$struct>() as u32
                    },
                    byte_order: $crate::schema::ByteOrder::NATIVE,
                    fields: ::std::vec![$($crate::schema::Field::of(
                        ::std::stringify!($field).trim_start_matches("r#"),
                        ::std::mem::offset_of!(Self, $field) as u32,
                        |record: &Self| record.$field,
                    )),+],
                }
            }

            fn fill(&self, payload: &mut [u8]) {
                $($crate::schema::FieldType::store(self.$field, &mut payload[::std::mem::offset_of!(Self, $field)..]);)+
            }
        }
    };
}

/// A struct that can be recorded. [`record!`](crate::record) implements it.
pub trait Record: Sized {
    /// Where the fields lie.
    fn layout() -> Layout;

    /// Copies the fields to their places in `payload`, which is as long as the struct.
    fn fill(&self, payload: &mut [u8]);

    /// The declaration of a type whose payloads are this struct.
    fn declaration(name: &str) -> Result<Declaration> {
        Declaration::new(name, Encoding::Struct(Self::layout()))
    }

    /// Appends the struct, writing it straight into the queue.
    fn append(&self, draft: Draft<'_>) -> Result<Ticket, AppendError> {
        let mut claim = draft.claim(size_of::<Self>())?;
        self.fill(&mut claim);
        claim.commit()
    }

    /// The struct as a payload.
    fn to_payload(&self) -> Vec<u8> {
        let mut payload = vec![0; size_of::<Self>()];
        self.fill(&mut payload);
        payload
    }
}

/// What a field of a [`Record`] can be: a [`Scalar`], an array of them, or [`Chars`].
pub trait FieldType: Copy {
    /// Its kind, or that of its elements.
    const KIND: FieldKind;
    /// The number of elements, if it is an array.
    const COUNT: Option<u32>;

    /// Writes the value at the start of `bytes`, in this machine's byte order.
    fn store(self, bytes: &mut [u8]);
}

/// A number or a `bool`.
pub trait Scalar: FieldType {}

/// A string of fixed size, like C's `char[N]`. Zero bytes fill what the text leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Chars<const N: usize>(pub [u8; N]);

impl<const N: usize> Chars<N> {
    /// `None` if the text is longer than `N` bytes.
    pub fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; N];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(Self(bytes))
    }
}

impl Field {
    /// The field that `get` reads. `get` is not called: it lets a macro name the field's type.
    #[doc(hidden)]
    pub fn of<R, T: FieldType>(name: &str, offset: u32, _get: fn(&R) -> T) -> Self {
        Self { name: name.into(), kind: T::KIND, offset, count: T::COUNT }
    }
}

macro_rules! numbers {
    ($($number:ty => $kind:expr),+) => {$(
        impl Scalar for $number {}

        impl FieldType for $number {
            const KIND: FieldKind = { use FieldKind::*; $kind };
            const COUNT: Option<u32> = None;

            #[inline]
            fn store(self, bytes: &mut [u8]) {
                bytes[..size_of::<Self>()].copy_from_slice(&self.to_ne_bytes());
            }
        }
    )+};
}

numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, isize => if isize::BITS == 64 { I64 } else { I32 });
numbers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => if usize::BITS == 64 { U64 } else { U32 });
numbers!(f32 => F32, f64 => F64);

impl Scalar for bool {}

impl FieldType for bool {
    const KIND: FieldKind = FieldKind::Bool;
    const COUNT: Option<u32> = None;

    #[inline]
    fn store(self, bytes: &mut [u8]) {
        bytes[0] = self.into();
    }
}

impl<T: Scalar, const N: usize> FieldType for [T; N] {
    const KIND: FieldKind = T::KIND;
    const COUNT: Option<u32> = Some(N as u32);

    fn store(self, bytes: &mut [u8]) {
        for (element, place) in self.into_iter().zip(bytes.chunks_exact_mut(size_of::<T>())) {
            element.store(place);
        }
    }
}

impl<const N: usize> FieldType for Chars<N> {
    const KIND: FieldKind = FieldKind::Char;
    const COUNT: Option<u32> = Some(N as u32);

    fn store(self, bytes: &mut [u8]) {
        bytes[..N].copy_from_slice(&self.0);
    }
}
