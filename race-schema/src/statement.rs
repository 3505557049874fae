//! A statement as it is read from a log.
//!
//! ```text
//! thread u32 | left out u64, if the site is limited | the arguments
//! ```

use crate::wire::Input;
use crate::{Site, Value};

/// A text is cut at this many bytes, plus [`TEXT_BYTES_A_BYTE`] for each byte of the arguments.
const LEAST_TEXT_BYTES: usize = 256 << 10;
const TEXT_BYTES_A_BYTE: usize = 16;
const CUT_MARK: &[u8] = b" [cut]";

/// A statement whose arguments fit its site.
#[derive(Clone, Copy, Debug)]
pub struct Statement<'a> {
    /// Its level, category, place and format.
    pub site: &'a Site,
    /// The thread that made it.
    pub thread: u32,
    /// How many statements a limited site left out since the one before.
    pub left_out: u64,
    arguments: &'a [u8],
}

impl<'a> Statement<'a> {
    #[inline]
    pub(crate) fn parse(site: &'a Site, payload: &'a [u8]) -> Option<Self> {
        let mut input = Input(payload);
        let (thread, left_out) = (input.u32()?, if site.is_limited { input.u64()? } else { 0 });
        let arguments = input.0;
        let fits =
            site.arguments.iter().all(|argument| argument.shape.read(&mut input, drop).is_some());
        (fits && input.0.is_empty()).then_some(Self { site, thread, left_out, arguments })
    }

    /// The arguments' values, in the order of the site's.
    #[inline]
    pub fn values(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        let mut input = Input(self.arguments);
        self.site
            .arguments
            .iter()
            .map(move |it| it.shape.read(&mut input, |value| value).unwrap_or(Value::Null))
    }

    /// Each value with its [name](Site::field_names).
    pub fn fields(self) -> impl ExactSizeIterator<Item = (&'a str, Value<'a>)> {
        self.site.field_names().iter().map(String::as_str).zip(self.values())
    }

    /// The value of the argument that has this name.
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.fields().find_map(|(each, value)| (each == name).then_some(value))
    }

    /// Appends the text to `out`. It holds whatever bytes the arguments do, line ends included.
    ///
    /// A format is input too, so the text is cut at 256 KiB plus 16 times the arguments' size.
    pub fn render(self, out: &mut Vec<u8>) {
        let limit = out.len() + LEAST_TEXT_BYTES + TEXT_BYTES_A_BYTE * self.arguments.len();
        let (mut few, many) = ([Value::Null; 8], &mut Vec::new());
        let values = few.get_mut(..self.site.arguments.len()).unwrap_or_else(|| {
            many.resize(self.site.arguments.len(), Value::Null);
            many
        });
        let mut input = Input(self.arguments);
        for (place, argument) in values.iter_mut().zip(&self.site.arguments) {
            argument.shape.read(&mut input, |value| *place = value);
        }
        self.site.template().render(values, out, limit);
        if out.len() > limit {
            out.truncate(limit);
            out.extend_from_slice(CUT_MARK);
        }
    }

    /// The text, with U+FFFD for what is not UTF-8.
    pub fn text(self) -> String {
        let mut text = Vec::new();
        self.render(&mut text);
        String::from_utf8(text)
            .unwrap_or_else(|foreign| String::from_utf8_lossy(foreign.as_bytes()).into())
    }
}
