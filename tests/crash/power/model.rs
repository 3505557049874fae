//! What one thread has appended and been promised, and so what a log must hold after a crash.

use std::path::Path;

use racelog::{At, Entry, ErrorKind, Filter, GapCause, Log, Offset, Query, Semantic};
use racelog::{Time, Type};

use crate::script::{Id, Line, Script, State, Way};
use crate::view::{self, Checked, Seen, View, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    /// The process ends, and the machine goes on.
    Kill,
    PowerCut,
}

#[derive(Clone)]
pub struct Model {
    pub script: Script,
    /// The next append. Ids rise, and none is used twice.
    next: Id,
    /// The entries that were accepted and not lost since, and the one being appended.
    history: Vec<Id>,
    /// How many of them have been accepted, reported written, and reported durable.
    accepted: usize,
    written: usize,
    synced: usize,
    /// Accepted entries that crashes took, each of which a gap must stand for.
    lost: Vec<Id>,
    /// The cut of the newest snapshot that was supplied, and of the newest that was synced.
    supplied: Option<Time>,
    supplied_and_synced: Option<Time>,
    /// Somebody may know of any offset below this.
    revealed: Offset,
}

impl Model {
    pub fn new(script: Script) -> Self {
        let (next, history, lost, revealed) = Default::default();
        let (accepted, written, synced, supplied, supplied_and_synced) = Default::default();
        Self {
            script,
            next,
            history,
            accepted,
            written,
            synced,
            lost,
            supplied,
            supplied_and_synced,
            revealed,
        }
    }

    pub fn begin_append(&mut self, is_wanted: fn(&Line) -> bool) -> Line {
        loop {
            let line = self.script.line(self.next);
            self.next.serial += 1;
            if is_wanted(&line) {
                self.history.push(line.id);
                return line;
            }
        }
    }

    pub fn end_append(&mut self, is_accepted: bool) {
        self.accepted += usize::from(is_accepted);
        self.history.truncate(self.accepted);
    }

    pub fn informed(&mut self, id: Id, offset: Offset) {
        self.written = self.written.max(self.history.partition_point(|&other| other <= id));
        self.reveal(offset.plus(1));
    }

    pub fn flushed(&mut self) {
        self.written = self.accepted;
    }

    pub fn synced(&mut self) {
        (self.written, self.synced) = (self.accepted, self.accepted);
        self.supplied_and_synced = self.supplied;
    }

    /// Names a cut by the stamp of the first entry that can follow it.
    pub fn cut(&self) -> Time {
        self.next.stamp()
    }

    pub fn supplied(&mut self, cut: Time) {
        self.supplied = Some(cut);
    }

    pub fn reveal(&mut self, end: Offset) {
        self.revealed = self.revealed.max(end);
    }

    pub fn revealed(&self) -> Offset {
        self.revealed
    }

    /// Checks the log in `dir`. Returns what it holds, and a model in which just that is durable.
    pub fn check(&self, dir: &Path, crash: Crash) -> Checked<(View, Self)> {
        let view = View::read(dir, &self.script)?;
        let mut after = self.check_entries(&view, crash)?;
        if let Some(log) = View::open(dir)? {
            after.check_index(&log, &view)?;
            after.supplied = after.check_recovery(&log)?;
        }
        after.accepted = after.history.len();
        after.synced();
        Ok((view, after))
    }

    /// Returns the model without the entries that were lost.
    pub fn check_entries(&self, view: &View, crash: Crash) -> Checked<Self> {
        let after = self.survivors(view, crash)?;
        after.check_gaps(view)?;
        view.require_state(&after.state_before(Time::MAX)).map(|()| after)
    }

    /// The log must be a prefix of the history, less Dumpables that were not yet safe.
    fn survivors(&self, view: &View, crash: Crash) -> Checked<Self> {
        let found: Vec<_> = view.ids().collect();
        let stranger = found.iter().find(|id| self.history.binary_search(id).is_err());
        require!(stranger.is_none(), Invented, "{stranger:?} was not accepted, or was lost before");
        let disorder = found.windows(2).find(|pair| pair[0] >= pair[1]);
        require!(disorder.is_none(), Invented, "{disorder:?} are in that order");

        let mut after = Self { history: Vec::new(), ..self.clone() };
        for (index, &id) in self.history.iter().enumerate() {
            if found.binary_search(&id).is_ok() || view.has_expired && id < found[0] {
                after.history.push(id);
                continue;
            }
            let is_dumpable = self.script.line(id).way == Way::Dump;
            let safe = match crash {
                Crash::PowerCut => self.synced,
                Crash::Kill if is_dumpable => self.written,
                Crash::Kill => self.accepted,
            };
            require!(index >= safe, Lost, "{id:?} should have survived a {crash:?}");
            let last = found.last();
            require!(is_dumpable || last < Some(&id), Lost, "{id:?} is a hole before {last:?}");
            after.lost.extend((index < self.accepted).then_some(id));
        }
        Ok(after)
    }

    fn check_gaps(&self, view: &View) -> Checked {
        for &id in &self.lost {
            let has_expired = view.has_expired && view.ids().next() > Some(id);
            let before = view.items.iter().rposition(|seen| seen.id().is_some_and(|it| it < id));
            let after = view.items[before.map_or(0, |at| at + 1)..].iter();
            let in_its_place = after.take_while(|seen| matches!(seen, Seen::Gap(_)));
            let mut spans =
                in_its_place.filter_map(|it| it.gap(GapCause::Crash)).map(|it| it.span());
            let is_covered = spans.any(|span| (span.first..=span.last).contains(&id.stamp()));
            require!(is_covered || has_expired, WrongGaps, "{id:?} was lost silently");
        }
        Ok(())
    }

    fn state_before(&self, time: Time) -> State {
        let mut state = State::new();
        self.script.apply(&mut state, self.history.iter().copied().filter(|id| id.stamp() < time));
        state
    }

    /// The index is never synced, and must mislead no query whatever is left of it.
    fn check_index(&self, log: &Log, view: &View) -> Checked {
        let recent: Vec<_> = view.ids().rev().take(20).collect();
        let Some(since) = recent.last().map(|id| id.stamp()) else { return Ok(()) };
        let mut reader = log.read(&Query { since: Some(since), ..Query::default() })?;
        let mut found = Vec::new();
        while let Some(item) = reader.next()? {
            found.extend(Seen::of(item, &self.script)?.id());
        }
        require!(found.iter().eq(recent.iter().rev()), Lost, "since {since:?} there is {found:?}");

        let (mut state, mut found) = (log.state(At::Time(since), &Filter::default()), State::new());
        if state.as_ref().is_err_and(|error| error.kind() == ErrorKind::Expired) {
            require!(view.has_expired, WrongState, "the state at {since:?} has expired");
            return Ok(());
        }
        while let Some(item) = state.as_mut().map_err(|error| error.clone())?.next()? {
            self.script.apply(&mut found, Seen::of(item, &self.script)?.id());
        }
        let expected = self.state_before(Time(since.0 + 1));
        require!(found == expected, WrongState, "at {since:?} it is {found:?}, not {expected:?}");
        Ok(())
    }

    /// Returns the cut of the supplied snapshot that an application would start from.
    fn check_recovery(&self, log: &Log) -> Checked<Option<Time>> {
        let mut application = Application { script: self.script, cut: None, entries: Vec::new() };
        log.recover(&mut application)?;
        let (cut, synced) = (application.cut, self.supplied_and_synced);
        require!(cut >= synced, Lost, "recovery starts at {cut:?}, though {synced:?} was synced");

        let entries = application.entries.into_iter().collect::<Checked<Vec<_>>>()?;
        let is_after_cut = |id: &&Id| cut.is_some_and(|cut| id.stamp() >= cut);
        let is_whole =
            entries.iter().filter(is_after_cut).eq(self.history.iter().filter(is_after_cut));
        require!(is_whole, Lost, "recovery lacks entries after the supplied cut {cut:?}");
        let mut state = State::new();
        self.script.apply(&mut state, entries);
        require!(state == self.state_before(Time::MAX), WrongState, "recovery gives {state:?}");
        Ok(cut)
    }
}

struct Application {
    script: Script,
    cut: Option<Time>,
    entries: Vec<Checked<Id>>,
}

impl Semantic for Application {
    fn entry(&mut self, entry: Entry<'_>) -> racelog::Result<()> {
        self.entries.push(view::identify(entry, &self.script));
        Ok(())
    }

    fn needs_only_keys(&self) -> bool {
        true
    }

    /// The model has checked each gap, and knows the state without the entries that they stand for.
    fn gap(&mut self, gap: racelog::Gap) -> racelog::Result<()> {
        self.entries.extend(Seen::of(racelog::Item::Gap(gap), &self.script).err().map(Err));
        Ok(())
    }

    fn supplied(&mut self, _: Type, snapshot: &[u8]) -> racelog::Result<()> {
        self.cut = Some(Time(i64::from_le_bytes(snapshot.try_into().unwrap())));
        Ok(())
    }
}
