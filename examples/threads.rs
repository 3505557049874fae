//! Records from four threads, and reads back what happened and what the state is.
//!
//!     cargo run --release --example threads [DIR]

use std::error::Error;
use std::path::PathBuf;
use std::{env, thread};

use racelog::schema::Record;
use racelog::{At, Filter, Item, Log, Logger, Query, Type};

const READING: Type = Type(1);
const READINGS_EACH: u32 = 250_000;

struct Reading {
    number: u32,
    celsius: f32,
}
racelog::record!(Reading { number, celsius });

fn main() -> Result<(), Box<dyn Error>> {
    let dir =
        env::args_os().nth(1).map_or_else(|| PathBuf::from("target/threads-log"), PathBuf::from);

    let logger = Logger::open(&dir)?;
    logger.declare(READING, &Reading::declaration("reading")?)?;
    thread::scope(|scope| {
        let sensors = ["boiler", "cellar", "garden", "roof"]
            .map(|sensor| scope.spawn(|| measure(&logger, sensor)));
        sensors
            .into_iter()
            .try_for_each(|sensor| sensor.join().expect("a sensor's thread panicked"))
    })?;
    logger.close()?;

    let log = Log::open(&dir)?;
    let (mut reader, mut entries) = (log.read(&Query::default())?, 0);
    while let Some(item) = reader.next()? {
        match item {
            Item::Entry(_) => entries += 1,
            Item::Gap(gap) => eprintln!("{gap}"),
        }
    }
    println!("{} holds {entries} entries. The latest of each sensor:", dir.display());

    let mut state = log.state(At::End, &Filter::default())?;
    while let Some(item) = state.next()? {
        let Item::Entry(entry) = item else { continue };
        let fields = entry
            .declaration()
            .and_then(|declared| racelog::schema::to_json(declared, entry.payload()));
        println!(
            "{} {} {}",
            entry.time(),
            entry.key().unwrap_or_default().escape_ascii(),
            fields.unwrap_or_default()
        );
    }
    Ok(())
}

fn measure(logger: &Logger, sensor: &str) -> racelog::Result<()> {
    for number in 1..=READINGS_EACH {
        let reading = Reading { number, celsius: 15.0 + (number % 41) as f32 / 4.0 };
        reading.append(logger.entry(READING).key(sensor.as_bytes()))?;
    }
    Ok(())
}
