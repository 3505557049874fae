//! Matches a regular expression against payloads as they are shown, and against texts without their escapes.
//!
//! A line is shown much as it is stored. So, as ripgrep does with a file, it looks for the expression's fixed words in the
//! bytes of many entries at once, and runs the expression only on those that have one.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};
use regex_automata::MatchKind;
use regex_automata::util::prefilter::Prefilter;
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind};

use super::invalid;
use crate::text::escape::is_plain;
use crate::text::{Shown, TextRenderer, without_newline};
use crate::{Entry, Offset, Result};

/// Shorter words are met too often, and longer ones are no better.
const USEFUL_WORD_BYTES: Range<usize> = 3..12;
/// How many of an expression's parts are tried as the place where its words begin.
const MOST_STARTS: usize = 32;

#[derive(Clone)]
pub struct Grep {
    regex: Regex,
    /// It may match at the start of a text only, which in a statement comes after the labels.
    has_anchor: bool,
    words: Option<Words>,
    /// The bytes of the log in which the last look has found none of them.
    wordless: (Offset, Offset),
    renderer: TextRenderer,
    shown: Vec<u8>,
}

/// Each match has one of these.
#[derive(Clone)]
struct Words {
    finder: Prefilter,
    /// Escapes or hex could make one of a payload that lacks it.
    may_be_made: bool,
}

impl Grep {
    pub fn new(pattern: &str) -> Result<Self> {
        let regex = RegexBuilder::new(pattern).multi_line(true).build().map_err(|error| {
            // The lines before the last draw the pattern.
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            invalid(format!("'{pattern}' is not a regular expression: {why}"))
        })?;
        let tree = regex_syntax::ParserBuilder::new().utf8(false).build().parse(pattern).ok();
        Ok(Self {
            regex,
            has_anchor: tree
                .as_ref()
                .is_none_or(|tree| tree.properties().look_set().contains_anchor()),
            words: tree.as_ref().and_then(Words::of),
            wordless: Default::default(),
            renderer: TextRenderer::default(),
            shown: Vec::new(),
        })
    }

    /// Whether a line cannot match. Its entry takes `extent`, and `ahead` begins with that entry.
    #[inline(always)]
    pub fn rules_out(&mut self, line: &[u8], extent: Range<Offset>, ahead: &[u8]) -> bool {
        let Some(words) = &self.words else { return false };
        let (start, mut end) = self.wordless;
        if !(start.to_bits()..end.to_bits()).contains(&extent.start.to_bits()) {
            let found = words.finder.find(ahead, (0..ahead.len()).into());
            end = extent.start.plus(found.map_or(ahead.len(), |word| word.start) as u32);
            self.wordless = (extent.start, end);
        }
        extent.end.byte <= end.byte && (!words.may_be_made || is_plain(line, b'\\'))
    }

    /// `line` is the entry's text, if that is shown as it is but for escapes.
    pub fn finds(&mut self, line: Option<&[u8]>, entry: &Entry<'_>) -> bool {
        if let Some(line) = line.filter(|line| is_plain(line, b'\\')) {
            return self.regex.is_match(line);
        }
        let (shown, text) = (Shown::of(*entry), &mut self.shown);
        text.clear();
        // Writing to memory does not fail.
        _ = self.renderer.write_labels(text, &shown);
        let body = text.len();
        _ = self.renderer.write_body(text, &shown);
        // `\bat ` should find a line of a stack trace, though that is shown after `\n\t`.
        let unescaped = self
            .renderer
            .unescaped(&shown)
            .map(without_newline)
            .filter(|it| it.len() != text.len() - body);
        let alone = (self.has_anchor && body > 0).then(|| &text[body..]);
        [Some(&**text), alone, unescaped]
            .into_iter()
            .flatten()
            .any(|text| self.regex.is_match(text))
    }
}

impl Words {
    /// The best of those with which the expression, or a later part of it, begins.
    fn of(tree: &Hir) -> Option<Self> {
        let parts = match tree.kind() {
            HirKind::Concat(parts) => parts,
            _ => std::slice::from_ref(tree),
        };
        let from = |start: usize| {
            let mut words = Extractor::new().extract(&Hir::concat(parts[start..].into()));
            if words.len()? > 1 {
                words.optimize_for_prefix_by_preference();
            }
            let whole: Vec<_> = words.literals()?.iter().map(|word| word.as_bytes()).collect();
            let stored: Option<Vec<_>> = whole.iter().map(|word| surely_stored(word)).collect();
            let words = stored.as_ref().unwrap_or(&whole);
            let least_bytes = words.iter().map(|word| word.len()).min()?.min(USEFUL_WORD_BYTES.end);
            let finder =
                Prefilter::new(MatchKind::LeftmostFirst, words).filter(Prefilter::is_fast)?;
            let found = Self { finder, may_be_made: stored.is_none() };
            (least_bytes >= USEFUL_WORD_BYTES.start).then_some((least_bytes, found))
        };
        let all = (0..parts.len().min(MOST_STARTS)).filter_map(from);
        all.max_by_key(|(least_bytes, _)| *least_bytes).map(|(_, words)| words)
    }
}

/// An end of `word` that a line must have if it is shown with that word, and that is long enough to look for. The word's
/// start may come from an escape: `\t`, `\x1b` or `\u{202e}`.
fn surely_stored(word: &[u8]) -> Option<&[u8]> {
    let doubtful = word.iter().position(|byte| !b"0123456789abcdefux{".contains(byte))?;
    let start = match word[doubtful] {
        b'}' => doubtful + 1,
        b't' | b'n' | b'r' if doubtful == 0 => 1,
        _ => doubtful.min("x1b".len()),
    };
    Some(&word[start..])
        .filter(|end| end.len() >= USEFUL_WORD_BYTES.start && !word.contains(&b'\\'))
}
