//! Keeps each measure's latest figures, and writes them into the docs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::figure::Figure;
use crate::measures::MEASURES;
use crate::{chart, table};

/// A table of the page stands between these two comments. The first goes on with its measures' names.
const BEGIN: &str = "<!-- figures of ";
const END: &str = "<!-- end of figures -->";
const CHARTED: [&str; 5] = ["rate-32", "rate-32x4", "rate-128", "commit-x8", "burst-32"];

pub fn save(results: &Path, measure: &str, figures: &[Figure]) -> Result<()> {
    fs::create_dir_all(results)?;
    Ok(fs::write(results.join(measure).with_extension("json"), serde_json::to_vec(figures)?)?)
}

/// Rewrites each of the page's tables whose measures all have saved figures, and the chart likewise.
pub fn publish(results: &Path, page: &Path) -> Result<()> {
    let text =
        fs::read_to_string(page).with_context(|| format!("cannot read {}", page.display()))?;
    let (mut filled, mut rest) = (String::new(), &text[..]);
    while let Some((before, from_names)) = rest.split_once(BEGIN) {
        let (names, body) = from_names.split_once(" -->").context("a comment has no end")?;
        let (old, after) = body.split_once(END).with_context(|| format!("{names} lacks {END}"))?;
        let table = load(results, names.split_whitespace())?
            .map_or(old.to_owned(), |figures| format!("\n\n{}\n", table::details(&figures)));
        filled += &format!("{before}{BEGIN}{names} -->{table}{END}");
        rest = after;
    }
    if let Some(figures) = load(results, CHARTED)? {
        fs::write(page.with_extension("svg"), chart::svg(&figures))?;
    }
    Ok(fs::write(page, filled + rest)?)
}

/// Outside contenders are left out, since a reader could not repeat their figures with the page's command.
fn load<'a>(
    results: &Path,
    measures: impl IntoIterator<Item = &'a str>,
) -> Result<Option<Vec<Figure>>> {
    let mut figures: Vec<Figure> = Vec::new();
    for name in measures {
        ensure!(MEASURES.iter().any(|measure| measure.name == name), "no measure is called {name}");
        let path = results.join(name).with_extension("json");
        if !path.exists() {
            eprintln!("{name} has no saved figures, so its table stays as it is");
            return Ok(None);
        }
        figures.append(&mut serde_json::from_slice(&fs::read(path)?)?);
    }
    figures.iter_mut().for_each(|figure| figure.series.retain(|series| !series.outside));
    Ok(Some(figures))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figure::{Goal, Series};

    #[test]
    fn the_page_gets_the_new_figures_names_missing_peers_and_omits_outsiders() {
        let dir = tempfile::tempdir().unwrap();
        let page = dir.path().join("performance.md");
        fs::write(&page, include_str!("../../docs/performance.md")).unwrap();
        for race in [77.7, 66.6] {
            let series = [
                ("race", vec![race], false),
                ("absentee", vec![], false),
                ("stranger", vec![1.0], true),
            ];
            let series =
                series.map(|(name, values, outside)| Series::new(name, values, outside)).into();
            let figures = [Figure::new("Rate", "u", "race", series)
                .target("absentee", Goal::AtLeast(2.0))
                .charted(true)];
            MEASURES.iter().for_each(|measure| save(dir.path(), measure.name, &figures).unwrap());
            publish(dir.path(), &page).unwrap();
        }
        let text = fs::read_to_string(&page).unwrap()
            + &fs::read_to_string(page.with_extension("svg")).unwrap();
        assert!(
            text.contains("66.6 u")
                && text.lines().any(|line| line.contains("absentee") && line.contains("missing"))
                && text.contains("## Method")
        );
        assert!(!text.contains("77.7") && !text.contains("stranger"));
    }
}
