//! Sets the cells that an entry's key and payload give.

use std::io::Write;

use racelog::Entry;
use racelog::schema::{Decoded, Encoding, Level, Statement, TracingEvent, Value};
use racelog::search::json_members;
use serde::de::IgnoredAny;

use crate::column::Column;
use crate::fixed::Common;
use crate::json;
use crate::plan::{ColumnPlan, Mapping};

pub struct Row<'a> {
    pub plan: &'a ColumnPlan,
    pub columns: &'a mut [Column],
    pub scratch: &'a mut Vec<u8>,
    pub number: usize,
    /// About how much its cells have taken.
    pub memory_bytes: usize,
}

impl Row<'_> {
    pub fn set_key(&mut self, entry: Entry<'_>) {
        if let Some(number) = entry.key_number() {
            self.set_text(Common::Key as usize, |out| write!(out, "{number}").is_ok());
        } else if let Some(key) = entry.key() {
            self.set_text_or_bytes(Common::Key, Common::KeyBytes, key);
        }
    }

    /// The values of a packet, a message, an event and a statement are in the order of their columns in the plan.
    pub fn set_content(&mut self, entry: Entry<'_>, mapping: Option<&Mapping>) {
        let payload = entry.payload();
        if entry.is_delete() {
            return self.set(Common::Deleted as usize, Value::Bool(true));
        }
        let Some(Mapping { declaration, columns: places }) = mapping else {
            return self.set_data(payload);
        };
        match declaration.read(payload) {
            Some(Decoded::Bytes(bytes)) => {
                self.set(Common::DataBytes as usize, Value::Bytes(bytes))
            }
            Some(Decoded::Text(text)) => self.set_data(text),
            Some(Decoded::Json(text)) if serde_json::from_str::<IgnoredAny>(text).is_ok() => {
                if let Some(event) = declaration.read_event(payload) {
                    self.set_event(&event, places);
                }
                self.set_data(payload);
            }
            Some(Decoded::Statement(statement)) => self.set_statement(statement, places),
            Some(whole @ Decoded::Struct(fields)) => match self.plan.overflow {
                Some(column) if places.is_empty() => {
                    self.set_text(column, |out| serde_json::to_writer(out, &whole).is_ok());
                }
                _ => self.set_all(places, fields.iter().map(|(_, value)| value)),
            },
            Some(Decoded::Packet(packet)) => {
                self.set(Common::DataBytes as usize, Value::Bytes(packet.data));
                if let &Encoding::Packet { link_type, .. } = declaration.encoding() {
                    self.set_all(places, [link_type, packet.original_bytes].map(unsigned));
                }
            }
            Some(Decoded::Message(it)) => {
                let (category, text) = (Value::Text(it.category), Value::Text(it.text));
                let values =
                    [unsigned(it.pid), unsigned(it.thread), level(it.level), category, text];
                self.set_all(places, values);
            }
            Some(Decoded::Json(_)) | None => {
                self.set(Common::Misfit as usize, Value::Bool(true));
                self.set(Common::DataBytes as usize, Value::Bytes(payload));
            }
        }
    }

    fn set_data(&mut self, payload: &[u8]) {
        self.set_text_or_bytes(Common::Data, Common::DataBytes, payload);
        if !self.plan.members.is_empty() {
            // Of two members with one name the last counts, and a cell is set only once.
            for (name, value) in json_members(payload).unwrap_or_default().iter().rev() {
                if let Some(&column) = self.plan.members.get(&*name.0) {
                    self.memory_bytes += json::set(&mut self.columns[column], self.number, value);
                }
            }
        }
    }

    fn set_event(&mut self, event: &TracingEvent<'_>, places: &[Option<usize>]) {
        let [category, text, file] =
            [&event.category, &event.text, &event.file].map(|it| Value::Text(it.as_bytes()));
        let (thread, line) = (unsigned(event.thread), unsigned(event.line));
        self.set_all(places, [thread, level(event.level), category, text, file, line]);
    }

    fn set_statement(&mut self, statement: Statement<'_>, places: &[Option<usize>]) {
        let Statement { site, thread, left_out, .. } = statement;
        let mut written = std::mem::take(self.scratch);
        written.clear();
        statement.render(&mut written);
        let text_bytes = written.len();
        serde_json::to_writer(&mut written, &statement.named_values())
            .expect("JSON can hold any value");
        let (text, arguments) = written.split_at(text_bytes);
        let own = [
            unsigned(thread),
            level(site.level),
            Value::Text(&site.category),
            Value::Text(text),
            Value::Text(&site.file),
            unsigned(site.line),
            Value::Text(&site.function),
            Value::Unsigned(left_out),
            Value::Text(arguments),
        ];
        self.set_all(places, own.into_iter().chain(statement.values()));
        *self.scratch = written;
    }

    fn set(&mut self, column: usize, value: Value<'_>) {
        self.memory_bytes += self.columns[column].set(self.number, value);
    }

    fn set_all<'v>(
        &mut self,
        places: &[Option<usize>],
        values: impl IntoIterator<Item = Value<'v>>,
    ) {
        for (&place, value) in places.iter().zip(values) {
            if let Some(column) = place {
                self.set(column, value);
            }
        }
    }

    /// Sets a cell to what `write` writes, if that succeeds.
    fn set_text(&mut self, column: usize, write: impl FnOnce(&mut Vec<u8>) -> bool) {
        self.scratch.clear();
        if write(self.scratch) {
            self.memory_bytes += self.columns[column].set(self.number, Value::Text(self.scratch));
        }
    }

    fn set_text_or_bytes(&mut self, as_text: Common, as_bytes: Common, bytes: &[u8]) {
        let column = if str::from_utf8(bytes).is_ok() { as_text } else { as_bytes };
        self.set(column as usize, Value::Text(bytes));
    }
}

fn unsigned(number: u32) -> Value<'static> {
    Value::Unsigned(number.into())
}

/// Its name, or the number of one that has none.
fn level(level: Level) -> Value<'static> {
    level.name().map_or(unsigned(level.0.into()), |name| Value::Text(name.as_bytes()))
}
