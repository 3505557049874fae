//! Keeps each measure's latest figures, and writes them into the docs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::figure::Figure;
use crate::measures::MEASURES;
use crate::{chart, table};

pub fn save(results: &Path, measure: &str, figures: &[Figure]) -> Result<()> {
    fs::create_dir_all(results)?;
    Ok(fs::write(results.join(measure).with_extension("json"), serde_json::to_vec(figures)?)?)
}

/// Outside contenders are left out, since a reader could not repeat their figures with the page's command.
pub fn publish(results: &Path, page: &Path) -> Result<()> {
    let mut figures: Vec<Figure> = Vec::new();
    for measure in MEASURES {
        let saved =
            fs::read(results.join(measure.name).with_extension("json")).with_context(|| {
                format!("{0} has no saved figures; run `make bench BENCH={0}`", measure.name)
            })?;
        figures.append(&mut serde_json::from_slice(&saved)?);
    }
    figures.iter_mut().for_each(|figure| figure.series.retain(|series| !series.outside));

    let chart = page.with_extension("svg");
    let chart_name = chart.file_name().context("the page has no name")?.display();
    let headline =
        format!("![Bars of the main figures]({chart_name})\n\n{}", table::targets(&figures));
    let text =
        fs::read_to_string(page).with_context(|| format!("cannot read {}", page.display()))?;
    let text = fill(&fill(&text, "targets", &headline)?, "figures", &table::details(&figures))?;
    fs::write(&chart, chart::svg(&figures))?;
    Ok(fs::write(page, text)?)
}

/// Replaces what stands between the two comments that mark a section.
fn fill(page: &str, section: &str, content: &str) -> Result<String> {
    let (begin, end) = (format!("<!-- begin {section} -->"), format!("<!-- end {section} -->"));
    let (before, rest) =
        page.split_once(&begin).with_context(|| format!("the page lacks {begin}"))?;
    let (_, after) = rest.split_once(&end).with_context(|| format!("the page lacks {end}"))?;
    Ok(format!("{before}{begin}\n\n{content}\n{end}{after}"))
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
                && text.contains("absentee: missing")
                && text.contains("## Method")
        );
        assert!(!text.contains("77.7") && !text.contains("stranger"));
    }
}
