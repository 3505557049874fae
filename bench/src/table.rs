//! Figures as Markdown tables, padded so that they read well in a terminal too.

use crate::figure::{Figure, Series, rounded};

/// A row for each target.
pub fn targets(figures: &[Figure]) -> String {
    let mut rows = vec![["Measure", "RACE", "Against", "Ratio", "Target", "Met"].map(String::from)];
    for figure in figures {
        for series in figure.series.iter().filter(|series| series.target.is_some()) {
            let against = format!("{}: {}", series.name, median(figure, series.median()));
            rows.push([
                figure.title.clone(),
                median(figure, figure.subject_median()),
                if series.name == figure.subject { String::new() } else { against },
                ratio(figure, series),
                target(figure, series),
                verdict(figure, series),
            ]);
        }
    }
    markdown(&rows)
}

/// A row for each contender in each figure.
pub fn details(figures: &[Figure]) -> String {
    let mut rows = vec![
        ["Measure", "Of", "Median", "Range", "Runs", "Ratio", "Target", "Met"].map(String::from),
    ];
    for figure in figures {
        for (index, series) in figure.series.iter().enumerate() {
            let range = series.range().filter(|_| series.values.len() > 1);
            rows.push([
                if index == 0 { figure.title.clone() } else { String::new() },
                series.name.clone(),
                median(figure, series.median()),
                range
                    .map(|(least, most)| format!("{}–{}", rounded(least), rounded(most)))
                    .unwrap_or_default(),
                series.values.len().to_string(),
                ratio(figure, series),
                target(figure, series),
                verdict(figure, series),
            ]);
        }
    }
    markdown(&rows)
}

fn median(figure: &Figure, value: Option<f64>) -> String {
    value
        .map_or_else(|| "missing".to_owned(), |value| format!("{} {}", rounded(value), figure.unit))
}

fn ratio(figure: &Figure, series: &Series) -> String {
    figure.ratio(series).map(|ratio| format!("{}×", rounded(ratio))).unwrap_or_default()
}

fn target(figure: &Figure, series: &Series) -> String {
    match series.target {
        Some(target) if series.name == figure.subject => format!("{target} {}", figure.unit),
        Some(target) => format!("{target}×"),
        None => String::new(),
    }
}

fn verdict(figure: &Figure, series: &Series) -> String {
    match figure.meets_target(series) {
        Some(true) => "yes",
        Some(false) => "**no**",
        None if series.target.is_some() => "unknown",
        None => "",
    }
    .to_owned()
}

/// The first row is the heading.
fn markdown<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; COLUMNS]| {
        let cells: String =
            row.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} ")).collect();
        cells + "|\n"
    };
    let rule = widths.map(|width| "-".repeat(width));
    rows[..1].iter().chain([&rule]).chain(&rows[1..]).map(line).collect()
}
