//! Statements as a reader sees them.

use std::ffi::c_char;

use crate::args::required;
use crate::growable::{Growable, OutStruct};
use crate::guard::{Failure, guard};
use crate::message::race_level;
use crate::reader::race_reader;
use crate::status::race_status;
use crate::value::race_value;

/// The type that readers give every statement.
pub const RACE_TYPE_STATEMENT: u32 = 0xC000_0000;

const _: () = assert!(RACE_TYPE_STATEMENT == racelog::Type::STATEMENT.0);

/// A statement. Each of its texts ends in a NUL, and is valid until its reader moves on, or is asked
/// for the statement again.
#[repr(C)]
pub struct race_statement {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// What it says. It has whatever bytes the arguments had, line ends and NULs included.
    pub text: *const c_char,
    /// The length of `text`.
    pub text_len: usize,
    /// How grave it is.
    pub level: race_level,
    /// The thread that made it.
    pub thread: u32,
    /// The part of the program that it comes from. It may be empty.
    pub category: *const c_char,
    /// The source file.
    pub file: *const c_char,
    /// The line in that file.
    pub line: u32,
    /// The function.
    pub function: *const c_char,
    /// The format.
    pub format: *const c_char,
    /// How many statements a limited site left out before it.
    pub left_out: u64,
    /// How many arguments `race_reader_argument` has for it.
    pub argument_count: usize,
}

// SAFETY: integers and pointers that start with the size.
unsafe impl Growable for race_statement {}

/// Renders the entry that `race_reader_next` has just given, whose type is `RACE_TYPE_STATEMENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_reader_statement(
    reader: Option<&mut race_reader>,
    out: *mut race_statement,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for RACE_INIT.
        let (reader, out) = (required("reader", reader)?, unsafe { OutStruct::new(out) }?);
        let (statement, texts) = reader.statement()?;
        let site = statement.site;
        texts.clear();
        statement.render(texts);
        let text_len = texts.len();
        let starts = [&site.category, &site.file, &site.function, &site.format].map(|text| {
            texts.push(0);
            texts.extend_from_slice(text);
            texts.len() - text.len()
        });
        texts.push(0);
        let [category, file, function, format] = starts.map(|start| texts[start..].as_ptr().cast());
        out.fill(race_statement {
            size: size_of::<race_statement>(),
            text: texts.as_ptr().cast(),
            text_len,
            level: site.level.0.into(),
            thread: statement.thread,
            category,
            file,
            line: site.line,
            function,
            format,
            left_out: statement.left_out,
            argument_count: site.arguments.len(),
        });
        Ok(())
    })
}

/// Gives an argument of the statement that `race_reader_next` has just given. `index` counts from 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_reader_argument(
    reader: Option<&mut race_reader>,
    index: usize,
    out: *mut race_value,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for RACE_INIT.
        let (reader, out) = (required("reader", reader)?, unsafe { OutStruct::new(out) }?);
        let (statement, _) = reader.statement()?;
        let field = statement.fields().nth(index);
        let (name, value) = field.ok_or(Failure::Invalid("index", "is past the last argument"))?;
        out.fill(race_value::new(name, &statement.site.arguments[index].shape, value));
        Ok(())
    })
}
