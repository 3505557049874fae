//! `race info`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use indicatif::BinaryBytes;
use racelog::text::escape::Harmless;
use racelog::{CursorSummary, Edges, Gap, GapCause, Log, PartSummary, Summary};
use serde_json::{Value, json};

use crate::chart::Chart;
use crate::print::jsonl::write_pretty;
use crate::print::{Clock, ColorArg};
use crate::report::{Outcome, count, progress};

/// Describe a log: its writer, its entries and errors over time, types, parts, snapshots, gaps and cursors
#[derive(Args)]
pub struct Info {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Draw the times in the local zone, and not in UTC
    #[arg(long)]
    local: bool,

    #[command(flatten)]
    color: ColorArg,
}

impl Info {
    pub fn run(self) -> Result<Outcome> {
        let (clock, mut chart) = (Clock::new(self.local)?, Chart::default());
        let summary =
            Log::open(&self.dir)?.summary_with(progress("reading"), |item| chart.add(item))?;
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            let mut all = to_json(&summary);
            all["activity"] = chart.into_json();
            write_pretty(&mut out, &all)?;
        } else {
            write_facts(&mut out, &summary)?;
            chart.draw(&mut out, &clock, self.color.is_on())?;
            write_tables(&mut out, &summary)?;
        }
        out.flush()?;
        Ok(Outcome::damaged_if(summary.damaged))
    }
}

fn entries(summary: &Summary) -> u64 {
    summary.types.iter().map(|each| each.entries).sum()
}

fn size_bytes(summary: &Summary) -> u64 {
    summary.parts.iter().map(|part| part.size_bytes).sum()
}

fn write_facts(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    let mut fact = |label: &str, text: String| writeln!(out, "{label:<10} {}", Harmless(text));
    fact("id", summary.id.to_string())?;
    let writer = match summary.writer {
        Some(0) => "alive, perhaps in another container".into(),
        Some(pid) if summary.is_mirror => format!("race mirror, pid {pid}"),
        None if summary.is_mirror => "none; it is a mirror, whose source may have more".into(),
        Some(pid) => format!("alive, pid {pid}"),
        None if summary.clean => "none; the last one closed the log".into(),
        None => "none; the last one died without closing the log".into(),
    };
    fact("writer", writer)?;
    fact("entries", entries(summary).to_string())?;
    if summary.queued_entries > 0 {
        fact(
            "queued",
            format!("{} of them, until the next writer opens the log", summary.queued_entries),
        )?;
    }
    if let Some((earliest, latest)) = summary.times {
        fact("times", format!("{earliest} to {latest}"))?;
    }
    let parts = count(summary.parts.len() as u64, "part", "parts");
    let packed = match summary.parts.iter().filter(|part| part.is_packed).count() {
        0 => String::new(),
        packed => format!(", {packed} packed"),
    };
    fact("size", format!("{} in {parts}{packed}", BinaryBytes(size_bytes(summary))))?;
    if summary.gaps.iter().any(|gap| gap.cause == GapCause::Expired && gap.to.is_some()) {
        fact(
            "base",
            format!("{}, for the state of what has expired", BinaryBytes(summary.base_bytes)),
        )?;
    }
    fact("end", format!("{}, durable up to {}", summary.end, summary.durable))?;
    if let Some(horizon) = summary.horizon {
        fact("horizon", format!("{horizon}; earlier states have expired"))?;
    }
    let Edges { since, ends, is_sifted, .. } = &summary.edges;
    match *since {
        _ if *is_sifted => fact("window", "holds only what a search found".into())?,
        Some(racelog::Time::MAX) => fact("window", "lacks the state at its start".into())?,
        Some(since) => fact("window", format!("has the state from {since} on"))?,
        None => {}
    }
    for end in ends {
        fact("window", format!("ends at {end}"))?;
    }
    if let Some(selection) = summary.edges.narrowed_to() {
        fact("window", format!("has only {selection}"))?;
    }
    if let Some(problem) = &summary.retention_problem {
        fact("retention", problem.clone())?;
    }
    match &summary.last_snapshot {
        None => fact("snapshots", summary.snapshots.to_string())?,
        Some(last) => {
            fact(
                "snapshots",
                format!(
                    "{}, the last with its cut at {}, {}",
                    summary.snapshots, last.cut, last.time
                ),
            )?;
            for kind in &last.missing {
                fact("", format!("it lacks the supplied snapshot of type {}", kind.0))?;
            }
        }
    }
    fact(
        "gaps",
        format!(
            "{}{}",
            summary.gap_count,
            if summary.damaged { "; the log is damaged" } else { "" }
        ),
    )?;
    for gap in &summary.gaps {
        fact("", gap.to_string())?;
    }
    match summary.gap_count - summary.gaps.len() as u64 {
        0 => Ok(()),
        more => fact("", format!("and {more} more, which `race cat` reports")),
    }
}

fn write_tables(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    let size = |bytes| BinaryBytes(bytes).to_string();
    let types = summary.types.iter().map(|each| {
        [
            each.kind.0.to_string(),
            or_dash(each.name.as_ref()),
            each.entries.to_string(),
            size(each.payload_bytes),
        ]
    });
    write_table(out, ["type", "name", "entries", "payload"], types)?;
    let parts = summary
        .parts
        .iter()
        .map(|part| [part.number.to_string(), size(part.size_bytes), or_dash(part.created)]);
    write_table(out, ["part", "size", "created"], parts)?;
    write_cursors(out, &summary.cursors)
}

pub fn write_cursors(out: &mut impl Write, cursors: &[CursorSummary]) -> io::Result<()> {
    let rows = cursors.iter().map(|each| {
        let lag = BinaryBytes(each.lag_bytes);
        let missed = each.missed.map(|gap| format!(", and it has missed the {gap}"));
        [each.name.clone(), or_dash(each.position), format!("{lag}{}", missed.unwrap_or_default())]
    });
    write_table(out, ["cursor", "position", "lag"], rows)
}

pub fn write_table<const N: usize>(
    out: &mut impl Write,
    headings: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> io::Result<()> {
    if rows.len() == 0 {
        return Ok(());
    }
    let mut table = vec![headings.map(String::from)];
    table.extend(rows.map(|row| row.map(|cell| Harmless(cell).to_string())));
    let widths: [usize; N] =
        std::array::from_fn(|n| table.iter().map(|row| row[n].chars().count()).fold(0, usize::max));
    writeln!(out)?;
    for row in table {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    text(value).unwrap_or_else(|| "-".into())
}

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn to_json(summary: &Summary) -> Value {
    let types = summary.types.iter().map(
        |each| json!({"type": each.kind.0, "name": each.name, "entries": each.entries, "payload_bytes": each.payload_bytes}),
    );
    let parts = summary
        .parts
        .iter()
        .map(|part| {
            let PartSummary { number, size_bytes, is_packed, created } = part;
            json!({"number": number, "size_bytes": size_bytes, "packed": is_packed, "created": text(*created)})
        });
    let cursors = summary.cursors.iter().map(|each| {
        json!({
            "name": each.name,
            "position": text(each.position),
            "lag_bytes": each.lag_bytes,
            "missed": each.missed.as_ref().map(gap_to_json),
        })
    });
    let last_snapshot = summary.last_snapshot.as_ref().map(|last| {
        json!({
            "offset": last.offset.to_string(),
            "cut": last.cut.to_string(),
            "time": last.time.to_string(),
            "missing_types": Value::from_iter(last.missing.iter().map(|kind| kind.0)),
        })
    });
    json!({
        "id": summary.id.to_string(),
        "writer_pid": summary.writer,
        "clean": summary.clean,
        "mirror": summary.is_mirror,
        "damaged": summary.damaged,
        "entries": entries(summary),
        "queued_entries": summary.queued_entries,
        "size_bytes": size_bytes(summary),
        "base_bytes": summary.base_bytes,
        "earliest": text(summary.times.map(|times| times.0)),
        "latest": text(summary.times.map(|times| times.1)),
        "end": summary.end.to_string(),
        "durable": summary.durable.to_string(),
        "horizon": text(summary.horizon),
        "window": (summary.edges != Edges::default()).then(|| json!({
            "since": text(summary.edges.since),
            "ends": Value::from_iter(summary.edges.ends.iter().map(ToString::to_string)),
            "only": summary.edges.narrowed_to(),
        })),
        "retention_problem": summary.retention_problem,
        "types": Value::from_iter(types),
        "parts": Value::from_iter(parts),
        "snapshots": summary.snapshots,
        "last_snapshot": last_snapshot,
        "gap_count": summary.gap_count,
        "gaps": Value::from_iter(summary.gaps.iter().map(gap_to_json)),
        "cursors": Value::from_iter(cursors),
    })
}

pub fn gap_to_json(gap: &Gap) -> Value {
    json!({
        "description": gap.to_string(),
        "damage": gap.is_damage(),
        "from": text(gap.from),
        "to": text(gap.to),
        "entries": gap.entries,
        "earliest": text(gap.times.map(|times| times.0)),
        "latest": text(gap.times.map(|times| times.1)),
    })
}
