//! A log's health in Prometheus's text format.

use std::io::{self, Write};

use racelog::{CursorHealth, Health, ProblemKind, WriterState};

/// A value, and the label that tells it from the metric's others.
type Sample<'a> = (Option<(&'static str, &'a str)>, f64);

pub fn write(out: &mut impl Write, log: &str, health: &Health) -> io::Result<()> {
    let (report, disk) = (health.report, health.disk);
    let one = |value: Option<u64>| Vec::from_iter(value.map(|value| (None, value as f64)));
    let problems = ProblemKind::ALL.iter().map(|&kind| {
        let is_there = health.problems.iter().any(|problem| problem.kind == kind);
        (Some(("kind", kind.name())), f64::from(is_there))
    });
    let cursors = |value: &dyn Fn(&CursorHealth) -> f64| -> Vec<Sample<'_>> {
        health.cursors.iter().map(|each| (Some(("cursor", &*each.name)), value(each))).collect()
    };
    let age = health.last_entry.map(|time| (None, health.age_of(time).as_secs_f64()));
    let is_alive = matches!(health.writer, WriterState::Alive(_));
    let lag_seconds = |it: &CursorHealth| {
        super::lag_in_time(health, it).map_or(f64::NAN, |lag| lag.as_secs_f64())
    };

    #[rustfmt::skip]
    let metrics = [
        ("checked_timestamp_seconds", "When the log was checked", vec![(None, health.checked.0 as f64 / 1e9)]),
        ("healthy", "Whether nothing is wrong", one(Some(health.problems.is_empty().into()))),
        ("problem", "Whether this is wrong", problems.collect()),
        ("writer_up", "Whether a writer has the log open", one(Some(is_alive.into()))),
        ("last_entry_age_seconds", "The age of the last entry", Vec::from_iter(age)),
        ("unsynced_bytes", "What is written and not yet durable", one(Some(health.unsynced.bytes))),
        ("queue_bytes", "How much of the queue is in use", one(report.map(|it| it.queue_bytes))),
        ("queue_capacity_bytes", "The queue's size", one(report.map(|it| it.queue_capacity_bytes))),
        ("discarded_entries_total", "Discardable entries that were dropped", one(report.map(|it| it.discarded))),
        ("refused_entries_total", "Entries whose append failed", one(report.map(|it| it.refused))),
        ("write_failures_total", "Attempts to write that failed", one(report.map(|it| it.write_failures))),
        ("size_bytes", "What the parts and the base take", one(Some(health.size.bytes))),
        ("disk_size_bytes", "The size of the log's file system", one(disk.map(|it| it.total_bytes))),
        ("disk_free_bytes", "The room on the log's file system", one(disk.map(|it| it.free_bytes))),
        ("cursor_lag_bytes", "How much of the log lies beyond the cursor", cursors(&|it| it.lag.bytes as f64)),
        ("cursor_lag_seconds", "The age of the first entry beyond the cursor", cursors(&lag_seconds)),
        ("cursor_lost", "Whether the cursor is overtaken or unusable", cursors(&|it| it.is_lost.into())),
    ];
    for (name, help, samples) in metrics.into_iter().filter(|metric| !metric.2.is_empty()) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        writeln!(out, "# HELP race_{name} {help}.\n# TYPE race_{name} {kind}")?;
        for (label, value) in samples {
            let label = label.map(|(name, value)| format!(",{name}={}", quoted(value)));
            writeln!(
                out,
                "race_{name}{{log={}{}}} {value}",
                quoted(log),
                label.unwrap_or_default()
            )?;
        }
    }
    Ok(())
}

/// The format has escapes for three characters. Other control characters would reach a terminal.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("\"{}\"", escaped.replace(char::is_control, "\u{FFFD}"))
}
