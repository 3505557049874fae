//! The headline figures as an SVG: a panel of bars for each, two panels abreast.

use crate::figure::{Figure, Series, rounded};

const MARGIN: usize = 16;
const PANEL_WIDTH: usize = 430;
const NAME_WIDTH: usize = 100;
const LONGEST_BAR: f64 = 260.0;
const ROW_HEIGHT: usize = 22;

pub fn svg(figures: &[Figure]) -> String {
    let charted: Vec<_> = figures.iter().filter(|figure| figure.charted).collect();
    let (mut panels, mut top) = (String::new(), MARGIN);
    for pair in charted.chunks(2) {
        for (column, figure) in pair.iter().enumerate() {
            let left = MARGIN + column * PANEL_WIDTH;
            panels += &format!("<g transform='translate({left} {top})'>\n{}</g>\n", panel(figure));
        }
        top += (pair.iter().map(|figure| figure.series.len()).max().unwrap_or(0) + 2) * ROW_HEIGHT;
    }
    let width = 2 * (MARGIN + PANEL_WIDTH);
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{top}' viewBox='0 0 {width} {top}' \
         font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <title>RACE and other recorders: medians, with the range of the runs</title>\n\
         <rect width='{width}' height='{top}' fill='white'/>\n{panels}</svg>\n"
    )
}

fn panel(figure: &Figure) -> String {
    let ranges = figure.series.iter().filter_map(Series::range);
    let most = ranges.map(|(_, most)| most).fold(f64::MIN_POSITIVE, f64::max);
    let length = |value: f64| (value / most * LONGEST_BAR).round() as usize;
    let (title, unit) = (escape(&figure.title), escape(&figure.unit));
    let mut svg = format!("<text y='13' font-weight='bold'>{title} ({unit})</text>\n");
    for (row, series) in figure.series.iter().enumerate() {
        let mut marks =
            format!("<text x='-8' y='13' text-anchor='end'>{}</text>", escape(&series.name));
        if let (Some(median), Some((least, most))) = (series.median(), series.range()) {
            let colour = if series.name == figure.subject { "#d9480f" } else { "#adb5bd" };
            marks +=
                &format!("<rect width='{}' height='16' fill='{colour}'/>", length(median).max(1));
            marks += &format!("<path d='M{} 8H{}' stroke='#1f2328'/>", length(least), length(most));
            marks += &format!("<text x='{}' y='13'>{}</text>", length(most) + 6, rounded(median));
        } else {
            marks += "<text y='13'>missing</text>";
        }
        let top = (row + 1) * ROW_HEIGHT;
        svg += &format!("<g transform='translate({NAME_WIDTH} {top})'>{marks}</g>\n");
    }
    svg
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
