//! An entry as a line for people.
//!
//! ```text
//! [SOURCE] TIME OFFSET TYPE [key=KEY] [deleted] [misfit] [hex]: PAYLOAD
//! ```
//!
//! The marks come before the colon, where no payload can imitate them.

use std::collections::HashMap;
use std::io::{self, Write};

use racelog::schema::{Decoded, KeyShape, STATEMENT_NAME};
use racelog::text::escape::write_word;
use racelog::text::{Shown, TextRenderer, unnamed};
use racelog::{Entry, Type};

use super::paint::{FAINT, Painter, paint, style_of_source};
use super::{Clock, write_integer, write_offset};

pub struct TextStyle {
    renderer: TextRenderer,
    /// What the lines of each log begin with, if there are several.
    sources: Vec<Vec<u8>>,
    painter: Option<Painter>,
    /// Shapes of keys that hold also for entries from before their declaration.
    pub key_shapes: HashMap<Type, KeyShape>,
}

impl TextStyle {
    pub fn new(names: &[String], painter: Option<Painter>) -> Self {
        let word = |name: &String| {
            let mut word = Vec::new();
            _ = write_word(&mut word, name.as_bytes());
            String::from_utf8_lossy(&word).into_owned()
        };
        let width = names.iter().map(|name| word(name).chars().count()).fold(0, usize::max);
        let source = |(number, name)| {
            let style = painter.as_ref().map(|_| style_of_source(number)).unwrap_or_default();
            format!("{style}{:width$}{style:#} ", word(name)).into_bytes()
        };
        let sources = names.iter().enumerate().map(source).collect();
        Self { renderer: TextRenderer::default(), sources, painter, key_shapes: HashMap::new() }
    }

    pub fn write_entry(
        &mut self,
        out: &mut impl Write,
        entry: Entry<'_>,
        source: usize,
        clock: &mut Clock,
    ) -> io::Result<()> {
        if let Some(source) = self.sources.get(source) {
            out.write_all(source)?;
        }
        let shown = Shown::of(entry);
        let Some(painter) = &self.painter else {
            self.write_head(out, entry, &shown, clock)?;
            return self.renderer.write(out, &shown);
        };
        let (mut head, mut payload) = (Vec::new(), Vec::new());
        self.write_head(&mut head, entry, &shown, clock)?;
        self.renderer.write(&mut payload, &shown)?;
        paint(out, FAINT, &head)?;
        painter.paint(out, &payload, entry.level())
    }

    fn write_head(
        &self,
        out: &mut impl Write,
        entry: Entry<'_>,
        shown: &Shown<'_>,
        clock: &mut Clock,
    ) -> io::Result<()> {
        clock.write(out, entry.time())?;
        out.write_all(b" ")?;
        match entry.offset() {
            Some(offset) => write_offset(out, offset)?,
            None => out.write_all(b"-")?,
        }
        out.write_all(b" ")?;
        match entry.declaration().filter(|declaration| unnamed::has_name(declaration)) {
            Some(declaration) if declaration.name() == STATEMENT_NAME => {
                out.write_all(STATEMENT_NAME.as_bytes())?
            }
            Some(declaration) => write_word(out, declaration.name().as_bytes())?,
            None => write_integer(out, entry.kind().0)?,
        }
        if let Some(key) = entry.key() {
            out.write_all(b" key=")?;
            match entry.key_number().or_else(|| self.key_shapes.get(&entry.kind())?.decode(key)) {
                Some(number) => write_integer(out, number)?,
                None => write_word(out, key)?,
            }
        }
        match shown {
            Shown::Nothing => out.write_all(b" deleted"),
            Shown::Misfit(_) => out.write_all(b" misfit hex: "),
            Shown::Payload(Decoded::Bytes(_)) => out.write_all(b" hex: "),
            _ => out.write_all(b": "),
        }
    }
}
