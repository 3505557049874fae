//! Declared types, which let any reader decode a payload. A struct is declared with [`record!`](crate::record).

pub use race_schema::*;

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

#[cfg(test)]
mod tests {
    use super::*;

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
