//! The benchmark suite. docs/performance.md describes the method, and bench/README.md the commands.

mod chart;
mod contender;
mod figure;
mod job;
mod measures;
mod publish;
mod readback;
mod scratch;
mod suite;
mod table;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::measures::MEASURES;
use crate::suite::{Suite, SuiteSettings};

/// Measures RACE side by side with other recorders.
#[derive(Parser)]
struct Arguments {
    /// What to measure [default: everything]
    #[arg(value_parser = PossibleValuesParser::new(MEASURES.iter().map(|m| PossibleValue::new(m.name).help(m.about))))]
    measures: Vec<String>,

    #[command(flatten)]
    settings: SuiteSettings,

    /// Measure nothing, and put the saved figures into this page and a chart beside it
    #[arg(long, value_name = "PAGE", exclusive = true)]
    publish: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let program = std::env::current_exe()?;
    let release = program.parent().context("the program has no directory")?;
    let home = release.with_file_name("bench");
    let results = home.join("results");
    if let Some(page) = arguments.publish {
        return publish::publish(&results, &page);
    }

    let suite = Suite::new(arguments.settings, release, &home)?;
    let (mut figures, mut failed) = (Vec::new(), Vec::new());
    let is_chosen =
        |name| arguments.measures.is_empty() || arguments.measures.iter().any(|it| it == name);
    for measure in MEASURES.iter().filter(|measure| is_chosen(measure.name)) {
        let start = Instant::now();
        match (measure.run)(&suite) {
            Ok(found) => {
                let seconds = start.elapsed().as_secs_f64();
                println!("## {} ({seconds:.0} s)\n\n{}", measure.name, table::details(&found));
                if suite.is_standard() {
                    publish::save(&results, measure.name, &found)?;
                }
                figures.extend(found);
            }
            Err(error) => {
                eprintln!("{} failed: {error:#}\n", measure.name);
                failed.push(measure.name);
            }
        }
    }
    if arguments.measures.len() != 1 {
        println!("## Targets\n\n{}", table::targets(&figures));
    }
    ensure!(failed.is_empty(), "these measures failed: {}", failed.join(", "));
    Ok(())
}
