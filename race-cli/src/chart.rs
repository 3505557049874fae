//! The drawing in `race info`: entries over time, with errors and gaps.
//!
//! The span is not known until all is read, and one stamp may lie decades from the rest. So only the periods that have
//! entries are counted, and they are joined whenever they grow too many.

use std::collections::BTreeMap;
use std::io::{self, Write};

use racelog::schema::Level;
use racelog::search::rank;
use racelog::{GapCause, Item, Time};
use serde_json::{Value, json};

use crate::print::{Clock, style_of};
use crate::report::count;

const MS: i64 = 1_000_000;
const SECOND: i64 = 1000 * MS;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// What entries are counted in. Each is a multiple of the one before.
const STEPS: &[i64] = &[MS, 10 * MS, 100 * MS, SECOND, 5 * SECOND, MINUTE, 5 * MINUTE, HOUR, DAY];
/// What a row may stand for.
const ROW_SPANS: &[(i64, &str, &[i64])] = &[
    (MS, "ms", &[1, 2, 5, 10, 20, 50, 100, 200, 500]),
    (SECOND, "s", &[1, 2, 5, 10, 15, 30]),
    (MINUTE, "min", &[1, 2, 5, 10, 15, 30]),
    (HOUR, "h", &[1, 2, 3, 6, 12]),
    (DAY, "d", &[1, 2, 5, 10, 30, 90, 365, 3650, 36500]),
];
const MOST_PERIODS: usize = 4096;
const MOST_ROWS: usize = 24;
/// More empty rows than this in a row are drawn as one line.
const MOST_EMPTY_ROWS: i64 = 3;
const BAR_COLUMNS: u64 = 30;

#[derive(Clone, Copy, Default)]
struct Activity {
    entries: u64,
    errors: u64,
    gaps: u64,
}

impl Activity {
    fn add(&mut self, other: Self) {
        self.entries += other.entries;
        self.errors += other.errors;
        self.gaps += other.gaps;
    }
}

#[derive(Default)]
pub struct Chart {
    /// By their numbers, counted from 1970 in `STEPS[step]`.
    periods: BTreeMap<i64, Activity>,
    step: usize,
    /// The period of the last entry, which is not among those yet. Gaps without times count there.
    current: Activity,
    times: std::ops::Range<i64>,
}

impl Chart {
    #[inline]
    pub fn add(&mut self, item: Item<'_>) {
        match item {
            Item::Entry(entry) => {
                self.move_to(entry.time());
                self.current.entries += 1;
                self.current.errors += u64::from(entry.level().map(rank) >= Some(Level::ERROR.0));
            }
            Item::Gap(gap) => {
                // What has expired may span far more than what is left.
                if let Some((first, _)) = gap.times.filter(|_| gap.cause != GapCause::Expired) {
                    self.move_to(first);
                }
                self.current.gaps += 1;
            }
        }
    }

    #[inline]
    fn move_to(&mut self, time: Time) {
        if self.times.contains(&time.0) {
            return;
        }
        if !self.times.is_empty() {
            let number = self.times.start.div_euclid(STEPS[self.step]);
            self.periods.entry(number).or_default().add(std::mem::take(&mut self.current));
        }
        while self.periods.len() > MOST_PERIODS && self.step + 1 < STEPS.len() {
            self.periods = self.joined(STEPS[self.step + 1]);
            self.step += 1;
        }
        let step = STEPS[self.step];
        let start = time.0.div_euclid(step).saturating_mul(step).min(i64::MAX - 1);
        self.times = start..start.saturating_add(step);
    }

    fn joined(&self, span: i64) -> BTreeMap<i64, Activity> {
        let mut joined = BTreeMap::<_, Activity>::new();
        for (number, activity) in &self.periods {
            joined.entry(number.div_euclid(span / STEPS[self.step])).or_default().add(*activity);
        }
        joined
    }

    /// The shortest span of a row with which all fit, its name, and the rows that are not empty.
    fn rows(mut self) -> (i64, String, BTreeMap<i64, Activity>) {
        if !self.times.is_empty() {
            self.periods
                .entry(self.times.start.div_euclid(STEPS[self.step]))
                .or_default()
                .add(self.current);
        }
        let spans = ROW_SPANS.iter().flat_map(|&(unit, name, counts)| {
            counts.iter().map(move |count| (count * unit, format!("{count} {name}")))
        });
        let lines = |rows: &BTreeMap<i64, Activity>| {
            let empty = rows.keys().zip(rows.keys().skip(1)).map(|(row, next)| next - row - 1);
            rows.len()
                + empty
                    .map(|rows| if rows > MOST_EMPTY_ROWS { 1 } else { rows as usize })
                    .sum::<usize>()
        };
        let spans = spans.filter(|(span, _)| span % STEPS[self.step] == 0);
        let mut choices = spans.map(|(span, name)| (span, name, self.joined(span)));
        choices
            .find(|(_, _, rows)| lines(rows) <= MOST_ROWS)
            .expect("all times lie within seven centuries")
    }

    pub fn draw(self, out: &mut impl Write, clock: &Clock, has_color: bool) -> io::Result<()> {
        let (span, name, rows) = self.rows();
        let Some(most) = rows.values().map(|row| row.entries.max(1)).max() else { return Ok(()) };
        let style = |level| if has_color { style_of(level) } else { anstyle::Style::new() };
        let (red, yellow) = (style(Level::ERROR), style(Level::WARNING));
        let label = |row: i64| clock.briefly(Time(row.saturating_mul(span)), span < SECOND);
        let (label_width, width) = (label(0).len(), most.to_string().len().max("entries".len()));
        writeln!(out, "\n{:label_width$}  {:>width$}", format!("each {name} from"), "entries")?;

        let mut next = None;
        for (&row, &Activity { entries, errors, gaps }) in &rows {
            match next.replace(row + 1).unwrap_or(row)..row {
                empty if empty.end - empty.start > MOST_EMPTY_ROWS => {
                    writeln!(out, "{:label_width$}  {:width$}", "...", 0)?
                }
                empty => empty
                    .into_iter()
                    .try_for_each(|row| writeln!(out, "{}  {:width$}", label(row), 0))?,
            }
            let columns = |number: u64| (number * BAR_COLUMNS).div_ceil(most) as usize;
            let (bad, good) =
                ("!".repeat(columns(errors)), "#".repeat(columns(entries) - columns(errors)));
            let mut notes = String::new();
            for (style, number, one, many) in
                [(red, errors, "error", "errors"), (yellow, gaps, "gap", "gaps")]
            {
                notes.extend(
                    (number > 0).then(|| format!("  {style}{}{style:#}", count(number, one, many))),
                );
            }
            let pad = BAR_COLUMNS as usize - bad.len();
            let bad = if errors > 0 { format!("{red}{bad}{red:#}") } else { bad };
            let line = format!("{}  {entries:width$}  {bad}{good:pad$}{notes}", label(row));
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    pub fn into_json(self) -> Value {
        let (span, _, rows) = self.rows();
        let time = |row: i64| Time(row.saturating_mul(span)).to_string();
        let object = |(row, Activity { entries, errors, gaps })| json!({"from": time(row), "before": time(row + 1), "entries": entries, "errors": errors, "gaps": gaps});
        rows.into_iter().map(object).collect()
    }
}
