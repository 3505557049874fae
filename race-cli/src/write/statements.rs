//! The statements among JSON lines.

use std::collections::HashMap;

use anyhow::{Context, Result};
use racelog::schema::{CallSite, Declaration, Level, Site};
use racelog::statement::{RegisteredSite, register};
use racelog::{Draft, Logger};
use serde::Deserialize;
use serde_json::value::RawValue;

/// The call sites that the input has declared, by the ids that its lines give them.
#[derive(Default)]
pub struct InputSites(HashMap<String, &'static RegisteredSite>);

/// What a line shows of a statement.
#[derive(Deserialize)]
struct StatementFields {
    thread: u32,
    level: String,
    category: String,
    text: String,
    file: String,
    line: u32,
    function: String,
    left_out: Option<u64>,
}

impl InputSites {
    /// Begins the statement of a line. Only a site's first line declares it, and `grep` or `tail` may have dropped
    /// that one. The statement is then recorded as its text, which replaces `payload`.
    pub fn begin<'a>(
        &mut self,
        logger: &'a Logger,
        id: Option<&str>,
        declaration: Option<&Declaration>,
        fields: Option<&RawValue>,
        payload: &mut Vec<u8>,
    ) -> Result<Draft<'a>> {
        if let (Some(id), Some(site)) = (id, declaration.and_then(Declaration::site)) {
            self.0.insert(id.into(), register(site)?);
        }
        let site = match (id.and_then(|id| self.0.get(id)), fields) {
            (Some(site), _) => site,
            (None, Some(fields)) => as_text(serde_json::from_str(fields.get())?, payload)?,
            (None, None) => return Ok(logger.statement_without_site()),
        };
        Ok(logger.statement(site)?)
    }
}

fn as_text(shown: StatementFields, payload: &mut Vec<u8>) -> Result<&'static RegisteredSite> {
    let StatementFields { thread, level, category, text, file, line, function, left_out } = shown;
    let level = Level::from_name(&level).with_context(|| format!("{level:?} is not a level"))?;
    *payload = thread.to_le_bytes().into();
    payload.extend(left_out.into_iter().flat_map(u64::to_le_bytes));
    payload.extend(u32::try_from(text.len())?.to_le_bytes());
    payload.extend(text.as_bytes());
    let site = CallSite {
        function: function.into(),
        is_limited: left_out.is_some(),
        ..CallSite::of_text(level, category.as_bytes(), file.as_bytes(), line)
    };
    Ok(register(&Site::new(site)?)?)
}
