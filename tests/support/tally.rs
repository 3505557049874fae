//! A log of numbered steps, which shows by itself whether any is missing and whether its state is right.

use std::{collections::BTreeMap, ops::Range, path::Path};

use racelog::schema::{Declaration, Encoding};
use racelog::{At, Batch, ErrorKind, Filter, GapCause, Item, Log, Logger, Query, Ticket, Type};

use crate::{Contents, Owned};

/// Each step is a batch that begins with one of these.
pub const STEP: Type = Type(1);
/// It then puts or deletes one of a few keys.
pub const SLOT: Type = Type(2);
/// It ends by putting how many steps there have been.
pub const COUNT: Type = Type(3);
const SLOTS: u64 = 23;

/// The first entry of each step, by its number.
pub type Steps = BTreeMap<u64, Owned>;

fn is_delete(step: u64) -> bool {
    step % 7 == 3
}

/// The number of the step that an entry belongs to.
pub fn number(entry: &Owned) -> u64 {
    str::from_utf8(&entry.payload).unwrap().trim().parse().unwrap()
}

/// Records one step.
pub fn record_one(logger: &Logger, step: u64) -> Ticket {
    let (mut batch, slot, text) = (Batch::new(), [(step % SLOTS) as u8], step.to_string());
    batch.append(STEP, format!("{step:0$}", step as usize % 90).as_bytes()).unwrap();
    match is_delete(step) {
        true => batch.delete(SLOT, &slot).unwrap(),
        false => batch.put(SLOT, &slot, text.as_bytes()).unwrap(),
    }
    batch.put(COUNT, b"", (step + 1).to_string().as_bytes()).unwrap();
    logger.commit(&mut batch).unwrap()
}

/// Records steps. The first of all declares a type, which no later one does again.
pub fn record(logger: &Logger, steps: Range<u64>) {
    if steps.start == 0 {
        logger.declare(STEP, &Declaration::new("step", Encoding::Text).unwrap()).unwrap();
    }
    steps.for_each(|step| _ = record_one(logger, step));
}

/// Checks that the log in `dir` is sound, lacks no step without a gap, and has the state of its
/// steps. Returns those that it holds, and how many there have been.
#[track_caller]
pub fn audit(dir: &Path) -> (Steps, u64) {
    loop {
        match try_audit(&Log::open(dir).unwrap()) {
            // Retention has overtaken this look.
            Err(error) if error.kind() == ErrorKind::Expired => {}
            audited => return audited.unwrap(),
        }
    }
}

#[track_caller]
fn try_audit(log: &Log) -> racelog::Result<(Steps, u64)> {
    assert_eq!(log.verify(|_, _| {})?.damage, [""; 0]);
    let (mut reader, mut steps, mut next) = (log.read(&Query::default())?, Steps::new(), Some(0));
    while let Some(item) = reader.next()? {
        match item {
            Item::Entry(entry) if entry.kind() == STEP => {
                let entry = Owned::from(entry);
                let step = number(&entry);
                assert_eq!(next.unwrap_or(step), step, "steps are missing without a gap");
                assert!(steps.last_key_value().is_none_or(|(&last, _)| last < step));
                steps.insert(step, entry);
                next = Some(step + 1);
            }
            Item::Entry(_) => {}
            Item::Gap(gap) if gap.cause == GapCause::Expired => next = None,
            Item::Gap(gap) => assert_eq!(gap.cause, GapCause::Crash, "{gap}"),
        }
    }
    let state = Contents::state(log, At::End, &Filter::default())?;
    assert!(state.gaps.iter().all(|gap| !gap.casts_doubt()), "{:?}", state.gaps);
    let count = state.entries.iter().find(|entry| entry.kind == COUNT).map_or(0, number);
    assert_eq!(next.unwrap_or(count), count);
    let slots = state.entries.iter().filter(|entry| entry.kind == SLOT).map(number);
    let expected = (count.saturating_sub(SLOTS)..count).filter(|&step| !is_delete(step));
    assert_eq!(Vec::from_iter(slots), Vec::from_iter(expected), "the state after {count} steps");
    Ok((steps, count))
}

/// Checks that two logs have the same entry wherever both have a step. Returns how often they do.
#[track_caller]
pub fn assert_agree(one: &Steps, other: &Steps) -> usize {
    let both = one.iter().filter_map(|(step, entry)| Some((entry, other.get(step)?)));
    both.inspect(|(one, other)| assert_eq!(one, other)).count()
}
