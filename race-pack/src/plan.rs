//! How to cut a type's payloads into columns.

/// One stretch of a payload, and so one column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Portion {
    /// A little-endian number of 1 to 8 bytes. It may be signed, or a float.
    Number(u8),
    /// The same, with its most significant byte first.
    BigEndian(u8),
    /// So many bytes.
    Bytes(u32),
    /// A length u32, and so many bytes.
    Text,
    /// The byte 0; or the byte 1, and a value.
    Optional(PayloadPlan),
    /// A count u32, and so many values.
    List(PayloadPlan),
    /// So many values.
    Array(u32, PayloadPlan),
    /// All the bytes that are left. It can only end the outermost plan.
    Rest,
}

/// The portions that follow one another in a payload, or in a value within it. A payload that does
/// not fit its type's plan is packed all the same, as bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PayloadPlan {
    pub(crate) portions: Vec<Portion>,
    /// The size of all that fit, if they are alike.
    pub(crate) fixed_bytes: Option<usize>,
}

impl PayloadPlan {
    /// The plan that has these portions.
    pub fn new(portions: Vec<Portion>) -> Self {
        let add = |total: usize, portion: &Portion| total.checked_add(portion.fixed_bytes()?);
        Self { fixed_bytes: portions.iter().try_fold(0, add), portions }
    }

    #[inline]
    pub(crate) fn fits(&self, payload: &[u8]) -> bool {
        self.skip(payload).is_some_and(<[u8]>::is_empty)
    }

    /// What follows the value at the start of `bytes`. `None` if they hold none.
    #[inline]
    pub(crate) fn skip<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        match self.fixed_bytes {
            Some(size_bytes) => bytes.get(size_bytes..),
            None => self.portions.iter().try_fold(bytes, |rest, portion| portion.skip(rest)),
        }
    }

    fn skip_many<'a>(&self, count: u32, bytes: &'a [u8]) -> Option<&'a [u8]> {
        if count as usize > bytes.len() {
            return None;
        }
        match self.fixed_bytes {
            Some(size_bytes) => bytes.get(size_bytes.checked_mul(count as usize)?..),
            None => (0..count).try_fold(bytes, |rest, _| self.skip(rest)),
        }
    }
}

impl Portion {
    fn fixed_bytes(&self) -> Option<usize> {
        match self {
            Self::Number(width) | Self::BigEndian(width) => Some((*width).into()),
            Self::Bytes(count) => Some(*count as usize),
            Self::Array(count, element) => element.fixed_bytes?.checked_mul(*count as usize),
            Self::Text | Self::Optional(_) | Self::List(_) | Self::Rest => None,
        }
    }

    #[inline]
    fn skip<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let counted =
            || bytes.split_first_chunk().map(|(it, rest)| (u32::from_le_bytes(*it), rest));
        match self {
            Self::Number(width) | Self::BigEndian(width) => bytes.get((*width).into()..),
            Self::Bytes(count) => bytes.get(*count as usize..),
            Self::Text => counted().and_then(|(length, rest)| rest.get(length as usize..)),
            Self::Optional(value) => match bytes.split_first()? {
                (&count @ (0 | 1), rest) => value.skip_many(count.into(), rest),
                _ => None,
            },
            Self::List(element) => {
                counted().and_then(|(count, rest)| element.skip_many(count, rest))
            }
            Self::Array(count, element) => element.skip_many(*count, bytes),
            Self::Rest => Some(&[]),
        }
    }
}
