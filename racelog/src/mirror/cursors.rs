//! Copies the source's cursors, so that their consumers can go on from the target.
//!
//! A copy follows its original until a consumer of the target commits it. From then on it is that
//! consumer's alone.

use std::collections::BTreeMap;

use race_logfile::{Survey, layout::CURSORS_NAME};

use crate::read::CursorRecord;
use crate::read::cursor::{check_name, read_record};
use crate::{Cursor, ErrorKind, Offset, Result};

/// The position of each cursor, unless it has none that can be read.
type Positions<'a> = BTreeMap<&'a str, Option<Offset>>;

/// A cursor, as one who does not hold it sees it.
pub struct SeenCursor {
    pub record: Option<CursorRecord>,
    is_held: bool,
}

/// All cursors of `log`, by name.
pub fn look(log: &Survey) -> Result<BTreeMap<String, SeenCursor>> {
    let mut all = BTreeMap::new();
    let Some(dir) = log.dir().find_dir(CURSORS_NAME)? else { return Ok(all) };
    for name in dir.names()?.into_iter().filter(|name| check_name(name).is_ok()) {
        let file = dir.open(&name).ok().flatten();
        let record = file.as_ref().and_then(|file| read_record(file, log).ok()?);
        all.insert(
            name,
            SeenCursor { record, is_held: file.is_some_and(|it| it.lock_holder().is_some()) },
        );
    }
    Ok(all)
}

/// The cursors of `log` but those of mirrors, none of them beyond `end`.
pub fn list(log: &Survey, end: Offset) -> Result<String> {
    let line = |(name, seen): (String, SeenCursor)| match seen.record {
        Some(record) if record.is_of_mirror() => String::new(),
        Some(record) => format!("{} {name}\n", record.position.min(end)),
        None => format!("? {name}\n"),
    };
    Ok(look(log)?.into_iter().map(line).collect())
}

/// `None` unless it is such a list.
pub fn parse(list: &[u8], end: Offset) -> Option<Positions<'_>> {
    let cursors = str::from_utf8(list).ok()?.lines().map(|line| {
        let (position, name) = line.split_once(' ').filter(|(_, name)| check_name(name).is_ok())?;
        Some((name, position.parse::<Offset>().ok().map(|position| position.min(end))))
    });
    cursors.collect()
}

/// Makes the copies in `log` follow the source's cursors.
pub fn apply(log: &Survey, positions: &Positions<'_>) -> Result<()> {
    let own = look(log)?;
    for (&name, position) in positions.iter().filter_map(|(name, at)| Some((name, (*at)?))) {
        let copy = CursorRecord::copied(log.id(), position, log.ancestry().at(position));
        let stays = |seen: &SeenCursor| {
            seen.is_held || seen.record.is_some_and(|record| record == copy || !record.is_copied())
        };
        if !own.get(name).is_some_and(stays) {
            replace(log, name, Some(copy))?;
        }
    }
    let is_left_over = |(name, seen): &(&String, &SeenCursor)| {
        !positions.contains_key(name.as_str())
            && !seen.is_held
            && seen.record.is_some_and(|record| record.is_copied() && !record.is_handed_over())
    };
    own.iter().filter(is_left_over).try_for_each(|(name, _)| replace(log, name, None))
}

/// For a log that has had a writer, and is about to become a mirror. Its consumers have moved to the
/// new source, so their cursors become copies. One that the new source lacks stays, since its consumer
/// may have stayed too. Its own mirrors' cursors have no more use.
pub fn hand_over(log: &Survey) -> Result<()> {
    for (name, seen) in look(log)? {
        if let Some(record) = seen.record.filter(|record| !seen.is_held && !record.is_copied()) {
            replace(log, &name, (!record.is_of_mirror()).then(|| record.handed_over()))?;
        }
    }
    Ok(())
}

/// Writes or removes a cursor, unless a consumer has just taken it.
fn replace(log: &Survey, name: &str, record: Option<CursorRecord>) -> Result<()> {
    match (Cursor::take(log, name), record) {
        (Err(error), _) if error.kind() == ErrorKind::Locked => Ok(()),
        (cursor, Some(record)) => cursor?.store(record),
        (cursor, None) => {
            let _held = cursor?;
            log.dir().open_dir(CURSORS_NAME)?.remove(name)
        }
    }
}
