//! The types that are whole payloads.

use race_logfile::crc::SHORT_BYTES;

use super::{Declaration, Encoding};
use crate::{AppendError, Draft, Result, Ticket};

/// A struct that can be recorded. `#[derive(Record)]` implements it, and so does [`record!`](crate::record).
pub trait Record {
    /// What its payloads hold.
    fn encoding() -> Encoding;

    /// The size of its payload.
    fn size_bytes(&self) -> usize;

    /// Writes its payload over [so many](Self::size_bytes) zeros.
    fn fill(&self, payload: &mut [u8]);

    /// The declaration of a type whose payloads are this struct.
    fn declaration(name: &str) -> Result<Declaration> {
        Declaration::new(name, Self::encoding())
    }

    /// Appends the struct. That allocates nothing, unless it takes over half the queue.
    #[inline(always)]
    fn append(&self, draft: Draft<'_>) -> Result<Ticket, AppendError> {
        // The copy of a short payload makes no call, which beats writing it in place.
        match [0; SHORT_BYTES].get_mut(..self.size_bytes()) {
            Some(payload) => {
                self.fill(payload);
                draft.copy(payload)
            }
            None => append_in_place(self, draft),
        }
    }

    /// The struct as a payload.
    fn to_payload(&self) -> Vec<u8> {
        let mut payload = vec![0; self.size_bytes()];
        self.fill(&mut payload);
        payload
    }
}

#[inline(never)]
fn append_in_place(
    record: &(impl Record + ?Sized),
    draft: Draft<'_>,
) -> Result<Ticket, AppendError> {
    match draft.will_copy().claim(record.size_bytes()) {
        Ok(mut claim) => {
            record.fill(&mut claim);
            claim.commit()
        }
        Err(AppendError::TooLargeForQueue) => draft.copy(&record.to_payload()),
        Err(error) => Err(error),
    }
}

/// Implements [`Record`] for a struct of fixed size, so that its payloads have the layout that it has
/// in memory, as those of a C struct do. It takes the names of the fields to record, each of which
/// may be followed by `was "former_name"`.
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
    ($struct:ty { $($field:ident $(was $former:literal)*),+ $(,)? }) => {
        const _: () = {
            use $crate::schema::expansion as __race;

            fn __race_fields() -> ::std::vec::Vec<$crate::schema::Field> {
                ::std::vec![$(__race::field(
                    ::std::stringify!($field),
                    __race::shape_of(|it: &$struct| it.$field),
                    &[$($former),*],
                )),+]
            }

            impl $crate::schema::Record for $struct {
                fn encoding() -> $crate::schema::Encoding {
                    let offsets = [$(::std::mem::offset_of!(Self, $field) as u32),+];
                    let fields = ::std::iter::zip(__race_fields(), offsets);
                    $crate::schema::Encoding::Struct($crate::schema::Layout {
                        size_bytes: const {
                            ::std::assert!(<Self as $crate::schema::Shaped>::FIXED_BYTES.is_some());
                            ::std::assert!(::std::mem::size_of::<Self>() <= $crate::MAX_PAYLOAD_BYTES);
                            ::std::mem::size_of::<Self>() as u32
                        },
                        byte_order: $crate::schema::ByteOrder::Little,
                        fields: fields.map(|(field, offset)| field.at(offset)).collect(),
                    })
                }

                #[inline]
                fn size_bytes(&self) -> usize {
                    ::std::mem::size_of::<Self>()
                }

                #[inline]
                fn fill(&self, payload: &mut [u8]) {
                    // The fields are copied, since those of a packed struct cannot be borrowed.
                    $($crate::schema::Shaped::store(
                        &{ self.$field },
                        &mut &mut payload[::std::mem::offset_of!(Self, $field)..],
                    );)+
                }
            }

            impl $crate::schema::Shaped for $struct {
                const FIXED_BYTES: ::std::option::Option<usize> =
                    __race::total_bytes(&[$(__race::bytes_of(|it: &Self| it.$field)),+]);
                const DEPTH: usize = __race::depth_around(&[$(__race::depth_of(|it: &Self| it.$field)),+]);
                const HAS_OWN_FORMATS: bool = true;

                fn shape() -> $crate::schema::Shape {
                    let record = __race::record::<Self>(::std::stringify!($struct), __race_fields());
                    $crate::schema::Shape::Record(record.into())
                }

                #[inline]
                fn store(&self, out: &mut impl $crate::schema::ValueOutput) {
                    $($crate::schema::Shaped::store(&{ self.$field }, out);)+
                }
            }

            // With `for`, a bound that does not hold is no error.
            impl $crate::schema::Readable for $struct where for<'any> $struct: ::std::default::Default {
                fn take(converted: &mut &[u8]) -> ::std::result::Result<Self, $crate::schema::Mismatch> {
                    let mut it: Self = ::std::default::Default::default();
                    $(it.$field = __race::take_field(converted, ::std::stringify!($field))?.unwrap_or(it.$field);)+
                    ::std::result::Result::Ok(it)
                }
            }
        };
    };
}

#[cfg(test)]
mod tests {
    use crate::schema::{Chars, Decoded, Record, Value};

    struct Sample {
        on: bool,
        small: i8,
        price: f64,
        symbol: Chars<4>,
        lots: [i16; 2],
        r#type: u64,
    }
    crate::record!(Sample { on, small, price, symbol, lots, r#type });

    #[test]
    fn a_record_reads_back_field_by_field() {
        let sample = Sample {
            on: true,
            small: -3,
            price: 0.5,
            symbol: Chars(*b"FULL"),
            lots: [-2, 9],
            r#type: u64::MAX,
        };
        let (declaration, payload) = (Sample::declaration("sample").unwrap(), sample.to_payload());
        let Some(Decoded::Struct(fields)) = declaration.read(&payload) else { panic!("it fits") };
        assert_eq!(fields.get("on"), Some(Value::Bool(true)));
        assert_eq!(fields.get("small"), Some(Value::Signed(-3)));
        assert_eq!(fields.get("price"), Some(Value::F64(0.5)));
        assert_eq!(fields.get("symbol"), Some(Value::Text(b"FULL")));
        assert_eq!(fields.get("type"), Some(Value::Unsigned(u64::MAX)));
        let Some(Value::Array(lots)) = fields.get("lots") else { panic!("lots is an array") };
        assert_eq!(lots.iter().collect::<Vec<_>>(), [Value::Signed(-2), Value::Signed(9)]);
        assert!(declaration.read(&payload[1..]).is_none());
    }

    #[test]
    fn padding_is_recorded_as_zeros_and_packed_structs_have_none() {
        #[repr(C)]
        struct Padded {
            a: u8,
            b: u32,
        }
        #[repr(C, packed)]
        struct Packed {
            a: u8,
            b: u32,
        }
        crate::record!(Padded { a, b });
        crate::record!(Packed { a, b });
        assert_eq!(Padded { a: 1, b: u32::MAX }.to_payload(), [1, 0, 0, 0, 255, 255, 255, 255]);
        assert_eq!(Packed { a: 1, b: u32::MAX }.to_payload(), [1, 255, 255, 255, 255]);
    }
}
