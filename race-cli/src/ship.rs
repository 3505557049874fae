//! `race ship`. The work is done by `race-kafka`, which only a build with the feature `kafka` carries.

#![cfg_attr(
    not(feature = "kafka"),
    allow(dead_code, reason = "the arguments still give help and completions")
)]

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum, ValueHint};
use racelog::Offset;

/// Send a log's durable entries to Apache Kafka
///
/// Each entry arrives at least once, in order for each key. A cursor remembers how far Kafka has acknowledged, so a
/// second run goes on from there. This command needs a build with the cargo feature `kafka`.
#[derive(Args)]
pub struct Ship {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// Brokers to begin with, separated by commas
    #[arg(long, value_name = "HOST:PORT", value_parser = NonEmptyStringValueParser::new())]
    brokers: String,

    /// The topic
    ///
    /// The placeholder `{type}` in it becomes the type's number, so that each type has its own topic. Without it, the
    /// type's number and a colon come before each key.
    #[arg(long)]
    topic: String,

    /// At the end, wait for more, across restarts of the writer
    #[arg(short, long)]
    follow: bool,

    /// The cursor's name [default: kafka-TOPIC]
    #[arg(long, value_name = "NAME")]
    cursor: Option<String>,

    /// What a record's value holds
    #[arg(long, value_enum, default_value_t)]
    format: ShipFormat,

    /// Give up if Kafka acknowledges nothing for this long [default: 60s, or never with --follow]
    #[arg(long, value_name = "DURATION", value_parser = racelog::parse_duration)]
    timeout: Option<Duration>,

    /// Leave out the entry at this offset, which Kafka refuses
    #[arg(long, value_name = "OFFSET")]
    skip: Vec<Offset>,

    /// A file of librdkafka settings, one name=value a line: the place for passwords
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,

    /// A librdkafka setting, which overrides the file
    #[arg(short = 'X', value_name = "NAME=VALUE")]
    settings: Vec<String>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum ShipFormat {
    /// The payload as it is, with the type's declaration in a header
    #[default]
    Raw,
    /// The payload decoded by the type's declaration
    Json,
}

#[cfg(not(feature = "kafka"))]
impl Ship {
    pub fn run(self) -> anyhow::Result<crate::report::Outcome> {
        anyhow::bail!(
            "this race was built without Kafka. In a checkout of RACE, run: \
             cargo install --locked --path race-cli --features kafka"
        )
    }
}

#[cfg(feature = "kafka")]
mod with_kafka {
    use anyhow::{Result, bail};
    use indicatif::{ProgressBar, ProgressFinish};
    use race_kafka::{Event, Shipment};
    use racelog::GapCause;

    use super::{Ship, ShipFormat};
    use crate::interrupt::Interrupt;
    use crate::report::{Outcome, Usage, count, warn};

    impl Ship {
        pub fn run(self) -> Result<Outcome> {
            let shipment = self.shipment()?;
            let interrupt = Interrupt::catch()?;
            let describe = |entries| {
                format!("shipped {} to {}", count(entries, "entry", "entries"), shipment.topic)
            };
            let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
            let mut damaged = false;

            let shipped =
                shipment.run(&self.dir, &|| interrupt.requested(), &mut |event| match event {
                    Event::Progress(entries) => spinner.set_message(describe(entries)),
                    Event::Notice(notice) => spinner.suspend(|| warn(notice)),
                    Event::Gap(gap) => {
                        // A new cursor gets no such gap: it begins with the state.
                        let is_overtaken = gap.cause == GapCause::Expired && gap.to.is_some();
                        damaged |= gap.casts_doubt() || is_overtaken;
                        spinner.suspend(|| warn(gap));
                    }
                })?;
            drop(spinner);
            if shipped.interrupted && !self.follow {
                bail!("{}, and was interrupted. Run again to go on", describe(shipped.entries));
            }
            warn(describe(shipped.entries));
            Ok(Outcome::damaged_if(damaged))
        }

        fn shipment(&self) -> Result<Shipment> {
            let topic = self
                .topic
                .parse()
                .map_err(|why| Usage(format!("--topic {}: {why}", self.topic)))?;
            let mut shipment = Shipment::new(&self.brokers, topic);
            shipment.cursor = self.cursor.clone().unwrap_or(shipment.cursor);
            shipment.follow = self.follow;
            shipment.timeout = self.timeout.or((!self.follow).then_some(Shipment::TIMEOUT));
            shipment.skip.clone_from(&self.skip);
            shipment.format = match self.format {
                ShipFormat::Raw => race_kafka::ValueFormat::Raw,
                ShipFormat::Json => race_kafka::ValueFormat::Json,
            };
            if let Some(file) = &self.config {
                shipment.settings.read_file(file)?;
            }
            for pair in &self.settings {
                shipment.settings.set_pair(pair)?;
            }
            Ok(shipment)
        }
    }
}
