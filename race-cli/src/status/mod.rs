//! `race status`.

mod prometheus;

use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueHint};
use indicatif::BinaryBytes;
use racelog::{ByteCount, CursorHealth, Health, WriterState};
use serde_json::{Value, json};

use crate::info::{or_dash, write_table};
use crate::print::jsonl::write_pretty;
use crate::report::Outcome;
use racelog::text::escape::Harmless;

/// Check a log's health: its writer, queue, failures, disk and cursors
///
/// It is as quick on a large log as on a small one. The exit status is 3 if something is wrong.
#[derive(Args)]
pub struct StatusCommand {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Print metrics for the textfile collector of Prometheus's node exporter
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,
}

impl StatusCommand {
    pub fn run(self) -> Result<Outcome> {
        let (health, mut out) = (Health::check(&self.dir)?, Vec::new());
        if self.json {
            write_pretty(&mut out, &to_json(&health))?;
        } else if self.prometheus {
            let dir = PathBuf::from_iter(path::absolute(&self.dir)?.components());
            prometheus::write(&mut out, &dir.to_string_lossy(), &health)?;
        } else {
            write_text(&mut out, &health)?;
        }
        match io::stdout().write_all(&out) {
            // `race status DIR | head -1` must not pass for healthy.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Outcome::damaged_if(!health.problems.is_empty())),
        }
    }
}

fn write_text(out: &mut impl Write, health: &Health) -> io::Result<()> {
    let mut fact = |label: &str, text: &str| writeln!(out, "{label:<11} {}", Harmless(text));
    if health.problems.is_empty() {
        fact("health", "ok")?;
    }
    for problem in &health.problems {
        fact("PROBLEM", &problem.text)?;
    }
    let writer = match health.writer {
        WriterState::Alive(0) => "alive, perhaps in another container".into(),
        WriterState::Alive(pid) => format!("alive, pid {pid}"),
        WriterState::Closed => "none; the last one closed the log".into(),
        WriterState::Dead => "dead".into(),
        WriterState::StoppedMirror => "none; it is a mirror, whose source may have more".into(),
    };
    fact("writer", &writer)?;
    let last = health.last_entry.map(|time| format!("{} ago, {time}", span(health.age_of(time))));
    fact("last entry", &or_dash(last))?;
    fact("unsynced", &amount(health.unsynced))?;
    if let Some(report) = &health.report {
        let (level, capacity) = (report.queue_bytes, report.queue_capacity_bytes);
        fact("queue", &format!("{} of {}", BinaryBytes(level), BinaryBytes(capacity)))?;
        fact("entries", &format!("{} discarded, {} refused", report.discarded, report.refused))?;
        fact("writes", &format!("{} failed", report.write_failures))?;
    }
    fact("size", &amount(health.size))?;
    if let Some(disk) = &health.disk {
        let (free, total) = (BinaryBytes(disk.free_bytes), BinaryBytes(disk.total_bytes));
        fact("disk", &format!("{free} free of {total}"))?;
    }
    let rows = health.cursors.iter().map(|cursor| {
        let (name, position) = (cursor.name.clone(), or_dash(cursor.position));
        [name, position, amount(cursor.lag), or_dash(lag_in_time(health, cursor).map(span))]
    });
    write_table(out, ["cursor", "position", "lag", "behind by"], rows)
}

/// Unknown for a lost cursor whose next entry was not found.
fn lag_in_time(health: &Health, cursor: &CursorHealth) -> Option<Duration> {
    let none_left = (!cursor.is_lost).then_some(Duration::ZERO);
    cursor.next_entry.map(|time| health.age_of(time)).or(none_left)
}

fn amount(count: ByteCount) -> String {
    format!("{}{}", if count.is_estimate { "about " } else { "" }, BinaryBytes(count.bytes))
}

fn span(duration: Duration) -> String {
    match duration.as_secs() {
        ..60 => format!("{:.1}s", duration.as_secs_f64()),
        all @ ..3600 => format!("{}m {}s", all / 60, all % 60),
        all @ ..86400 => format!("{}h {}m", all / 3600, all % 3600 / 60),
        all => format!("{}d {}h", all / 86400, all % 86400 / 3600),
    }
}

fn to_json(health: &Health) -> Value {
    let problems =
        health.problems.iter().map(|each| json!({"kind": each.kind.name(), "text": each.text}));
    let cursors = health.cursors.iter().map(|each| {
        json!({
            "name": each.name,
            "position": each.position.map(|position| position.to_string()),
            "lag_bytes": each.lag.bytes,
            "lag_is_estimate": each.lag.is_estimate,
            "lag_seconds": lag_in_time(health, each).map(|lag| lag.as_secs_f64()),
            "lost": each.is_lost,
        })
    });
    let (writer, pid) = match health.writer {
        WriterState::Alive(pid) => ("alive", Some(pid).filter(|&pid| pid != 0)),
        WriterState::Closed => ("closed", None),
        WriterState::Dead => ("dead", None),
        WriterState::StoppedMirror => ("mirror", None),
    };
    json!({
        "id": health.id.to_string(),
        "healthy": health.problems.is_empty(),
        "problems": Value::from_iter(problems),
        "writer": writer,
        "writer_pid": pid,
        "last_entry": health.last_entry.map(|time| time.to_string()),
        "last_entry_age_seconds": health.last_entry.map(|time| health.age_of(time).as_secs_f64()),
        "unsynced_bytes": health.unsynced.bytes,
        "queue_bytes": health.report.map(|report| report.queue_bytes),
        "queue_capacity_bytes": health.report.map(|report| report.queue_capacity_bytes),
        "discarded": health.report.map(|report| report.discarded),
        "refused": health.report.map(|report| report.refused),
        "write_failures": health.report.map(|report| report.write_failures),
        "size_bytes": health.size.bytes,
        "size_is_estimate": health.size.is_estimate,
        "disk_bytes": health.disk.map(|disk| disk.total_bytes),
        "disk_free_bytes": health.disk.map(|disk| disk.free_bytes),
        "cursors": Value::from_iter(cursors),
    })
}
