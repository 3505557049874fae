//! What must be said with a state, beyond its gaps.

use super::StateMatches;
use crate::{Edges, Offset, Result, Time};

impl StateMatches {
    /// In words, what the state lacks because of crashes, or because its log is only some of another.
    /// Ask once [`next`](Self::next) has ended.
    pub fn notices(&self) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        // A gap that is still in the queue has no offset, and is the latest.
        if let Some(latest) = self.losses().iter().max_by_key(|gap| gap.from.unwrap_or(Offset::MAX))
        {
            let earlier = match self.losses().len() - 1 {
                0 => String::new(),
                1 => ", after 1 such gap".into(),
                gaps => format!(", after {gaps} such gaps"),
            };
            notices.push(format!(
                "{latest}{earlier}; the state lacks any puts and deletes among them"
            ));
        }
        let (edges, asked) = (self.sieve().log().edges()?, &self.sieve().query().filter);
        if edges.is_sifted {
            notices.push(
                "this log holds only what a search found, so keys may be missing or out of date"
                    .into(),
            );
        } else if edges.since == Some(Time::MAX) {
            notices.push(
                "this log was copied without the state at its start, and lacks the earlier keys"
                    .into(),
            );
        }
        let has_some_keys = edges.filter.key.is_some() || !edges.keys.is_empty();
        let is_wider = asked.types.is_empty() && !edges.filter.types.is_empty()
            || asked.key.is_none() && has_some_keys;
        if let Some(selection) = edges.narrowed_to().filter(|_| is_wider) {
            notices.push(format!("this log was exported with only {selection}"));
        }
        Ok(notices)
    }
}

impl Edges {
    /// In words, the types and keys that the log was narrowed to, if it was.
    pub fn narrowed_to(&self) -> Option<String> {
        let types = self.filter.types.iter().map(|kind| format!("type {kind}"));
        let keys = self.filter.key.iter().chain(&self.keys);
        let keys = keys.map(|key| format!("key {:?}", String::from_utf8_lossy(key)));
        Some(Vec::from_iter(types.chain(keys)).join(", ")).filter(|text| !text.is_empty())
    }
}
