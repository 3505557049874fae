//! Statements, messages and events, as the lines of a program's log.
//!
//! ```text
//! INFO [4711] main.cpp:42 (3 left out) net: text
//! ```

use std::io::{self, Write};

use foldhash::HashMap;

use super::escape::write_word;
use super::write_integer;
use crate::schema::{Level, Message, Statement, TracingEvent};

/// What the lines of each call site have in common, so that it is escaped only once.
#[derive(Clone, Default)]
pub struct SiteLabels(HashMap<u64, Labels>);

/// What comes before a line's thread, after it, and before its text.
#[derive(Clone)]
struct Labels([Vec<u8>; 3]);

impl Labels {
    fn new(level: Level, file: &[u8], line: u32, category: &[u8]) -> Self {
        let (mut place, mut label) = (b"] ".to_vec(), Vec::new());
        // The file's directories are left to jsonl.
        if let Some(name) = file.rsplit(|&byte| byte == b'/').next().filter(|it| !it.is_empty()) {
            _ = write_word(&mut place, name).and_then(|()| write!(place, ":{line} "));
        }
        _ = write_category(&mut label, category);
        Self([format!("{level} [").into(), place, label])
    }

    #[inline]
    fn write(&self, out: &mut impl Write, thread: u32, left_out: u64) -> io::Result<()> {
        let [level, place, category] = &self.0;
        out.write_all(level)?;
        write_integer(out, thread)?;
        out.write_all(place)?;
        if left_out > 0 {
            write!(out, "({left_out} left out) ")?;
        }
        out.write_all(category)
    }
}

impl SiteLabels {
    pub fn write(&mut self, out: &mut impl Write, statement: &Statement<'_>) -> io::Result<()> {
        let Statement { site, thread, left_out, .. } = *statement;
        let new = || Labels::new(site.level, &site.file, site.line, &site.category);
        self.0.entry(site.id()).or_insert_with(new).write(out, thread, left_out)
    }
}

pub fn write_event_labels(out: &mut impl Write, event: &TracingEvent<'_>) -> io::Result<()> {
    let TracingEvent { thread, level, category, file, line, .. } = event;
    Labels::new(*level, file.as_bytes(), *line, category.as_bytes()).write(out, *thread, 0)
}

pub fn write_message_labels(out: &mut impl Write, message: &Message<'_>) -> io::Result<()> {
    if is_imported(message) {
        return Ok(());
    }
    write!(out, "{} [{}/{}] ", message.level, message.pid, message.thread)?;
    write_category(out, message.category)
}

/// Whether a message is a line of a text log. That has no process, and says its own level and category.
#[inline]
pub fn is_imported(message: &Message<'_>) -> bool {
    (message.pid, message.thread) == (0, 0)
}

fn write_category(out: &mut impl Write, category: &[u8]) -> io::Result<()> {
    if category.is_empty() { Ok(()) } else { write_word(out, category).and(out.write_all(b": ")) }
}

/// Programs end their messages with a newline, which here would only be noise.
pub fn without_newline(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\n").unwrap_or(text)
}
