//! Reads a log, and checks what must hold after any crash: no damage, and nothing invented.

use std::collections::BTreeMap;
use std::path::Path;

use racelog::{At, Entry, Filter, Gap, GapCause, Item, Log, Offset, Query};

use crate::script::{Id, Script, State};

/// The promises that can be broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    /// A call failed for no good reason, or readers were told of damage.
    Unreadable,
    Lost,
    /// An entry was never accepted, is there twice, or is out of order.
    Invented,
    OffsetReused,
    WrongState,
    /// The gaps do not account for what is missing.
    WrongGaps,
}

/// A broken promise, and the particulars.
pub struct Violation(pub Broken, pub String);

impl Violation {
    /// Adds what led up to it.
    pub fn after(self, event: impl std::fmt::Display) -> Self {
        Self(self.0, format!("{}\n  after {event}", self.1))
    }
}

impl std::fmt::Debug for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}: {}", self.0, self.1)
    }
}

impl From<racelog::Error> for Violation {
    fn from(error: racelog::Error) -> Self {
        Self(Broken::Unreadable, error.to_string())
    }
}

/// Checks return their findings, so that a test can show that they do find things.
pub type Checked<T = ()> = Result<T, Violation>;

/// Like `assert!`, but returns a [`Violation`].
macro_rules! require {
    ($condition:expr, $broken:ident, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            let broken = $crate::view::Broken::$broken;
            return Err($crate::view::Violation(broken, format!($($message)*)));
        }
    };
}
pub(crate) use require;

/// An entry or a gap, without the offset that it lacks until it has been recovered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    Entry(Id),
    Gap(Gap),
}

impl Seen {
    pub fn of(item: Item<'_>, script: &Script) -> Checked<Self> {
        Ok(match item {
            Item::Entry(entry) => Self::Entry(identify(entry, script)?),
            Item::Gap(gap) => {
                require!(!gap.is_damage(), Unreadable, "{gap}");
                let cause = if gap.is_of_crash() { GapCause::Crash } else { gap.cause };
                Self::Gap(Gap { cause, from: None, to: None, ..gap })
            }
        })
    }

    pub fn id(&self) -> Option<Id> {
        if let Self::Entry(id) = self { Some(*id) } else { None }
    }

    pub fn gap(&self, cause: GapCause) -> Option<Gap> {
        if let Self::Gap(gap) = self { Some(*gap).filter(|gap| gap.cause == cause) } else { None }
    }
}

/// The entry's id, if it is just what the script has for that id.
pub fn identify(entry: Entry<'_>, script: &Script) -> Checked<Id> {
    let line = script.line(Id::of(entry.time()));
    let found = (entry.time(), entry.kind(), entry.key(), entry.is_delete(), entry.payload());
    let is_right = found == (line.id.stamp(), line.kind, line.key, line.is_delete, &line.payload());
    require!(is_right, Invented, "the entry at {:?} is not {:?}", entry.offset(), line.id);
    Ok(line.id)
}

/// All that readers are told.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct View {
    /// Whether the log has a gap for expired parts. The items are those after the last such gap.
    pub has_expired: bool,
    pub items: Vec<Seen>,
    pub offsets: BTreeMap<Id, Offset>,
    pub end: Offset,
    pub state: State,
}

impl View {
    /// The log in `dir`, unless its first writer never got as far as to create it.
    pub fn open(dir: &Path) -> Checked<Option<Log>> {
        match Log::open(dir) {
            Err(error) if error.kind() == racelog::ErrorKind::NotALog => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    pub fn read(dir: &Path, script: &Script) -> Checked<Self> {
        let Some(log) = Self::open(dir)? else { return Ok(Self::default()) };
        let mut view = Self { end: log.end(), ..Self::default() };
        let mut reader = log.read(&Query::default())?;
        while let Some(item) = reader.next()? {
            if let Item::Entry(entry) = &item {
                view.offsets.extend(entry.offset().map(|offset| (Id::of(entry.time()), offset)));
            }
            match Seen::of(item, script)? {
                // A power cut can take back the deletion of some expired parts and not of others.
                Seen::Gap(gap) if gap.cause == GapCause::Expired => {
                    view.has_expired = true;
                    view.items.clear();
                    view.offsets.clear();
                }
                Seen::Gap(gap) if !matches!(gap.cause, GapCause::Crash | GapCause::Discarded) => {
                    return Err(Violation(Broken::WrongGaps, gap.to_string()));
                }
                seen => view.items.push(seen),
            }
        }
        // No test sets a limit that is as tight as that.
        require!(!view.has_expired || view.ids().next().is_some(), Lost, "all has expired");

        let mut state = log.state(At::End, &Filter::default())?;
        while let Some(item) = state.next()? {
            let seen = Seen::of(item, script)?;
            if matches!(item, Item::Gap(gap) if gap.cause == GapCause::LostChanges) {
                require!(view.has_expired || view.items.contains(&seen), WrongGaps, "{seen:?}");
                continue;
            }
            let live = seen.id().map(|id| script.line(id)).filter(|line| !line.is_delete);
            let slot = live.and_then(|line| Some((line.slot()?, line.id)));
            let is_new = slot.is_some_and(|(slot, id)| view.state.insert(slot, id).is_none());
            require!(is_new, WrongState, "the state holds {seen:?}");
        }
        Ok(view)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> {
        self.items.iter().filter_map(Seen::id)
    }

    pub fn require_state(&self, expected: &State) -> Checked {
        let wrong = |slot: &_| self.state.get(slot) != expected.get(slot);
        if let Some(slot) = self.state.keys().chain(expected.keys()).find(|slot| wrong(slot)) {
            let (found, expected) = (self.state.get(slot), expected.get(slot));
            let message = format!("{slot:?} is {found:?}, and should be {expected:?}");
            return Err(Violation(Broken::WrongState, message));
        }
        Ok(())
    }
}

/// All that a read of the log gives, whatever its gaps.
pub fn items(dir: &Path, script: &Script) -> Checked<Vec<Seen>> {
    let Some(log) = View::open(dir)? else { return Ok(Vec::new()) };
    let (mut reader, mut items) = (log.read(&Query::default())?, Vec::new());
    while let Some(item) = reader.next()? {
        items.push(Seen::of(item, script)?);
    }
    Ok(items)
}

/// Requires `verify` to find no damage.
pub fn verify(dir: &Path) -> Checked {
    let Some(log) = View::open(dir)? else { return Ok(()) };
    let damage = log.verify(|_, _| {})?.damage;
    require!(damage.is_empty(), Unreadable, "verify finds {damage:?}");
    Ok(())
}

/// The bytes of each file in `dir`, by name.
pub fn files(dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let read = |file: std::fs::DirEntry| {
        (file.file_name().into_string().unwrap(), std::fs::read(file.path()).unwrap())
    };
    std::fs::read_dir(dir).unwrap().map(Result::unwrap).map(read).collect()
}
