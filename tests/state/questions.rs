//! Asks a log all that can be asked, and compares each answer with its history's.

use std::collections::{HashMap, HashSet};

use race_snapshot::Role;
use racelog::{
    At, ErrorKind, Filter, GapCause, Item, Log, Offset, Query, Reach, Result, State, Time,
};

use crate::files::{logfile, wholes};
use crate::history::{Answer, History, Named};
use crate::script::{KINDS, YEAR_2099};
use crate::world::{PROMISED, World, key_of};

pub fn ask_everything(world: &World) {
    let mut in_base = HashSet::new();
    if let Some(mut base) = logfile(world.path()).open_base().unwrap() {
        base.scan(|offset, _| _ = in_base.insert(offset)).unwrap();
    }
    let exam = Exam { log: world.log(), in_base, history: &world.history };
    exam.horizon();
    exam.states_at_offsets();
    exam.states_at_times();
    exam.time_ranges();
    exam.reads_from_offsets();
    exam.tails();
    exam.recovery(
        wholes(world.path()).iter().any(|whole| whole.members(Role::MISSING).count() > 0),
    );
    assert_eq!(exam.log.verify(|_, _| {}).unwrap().damage, [""; 0]);
}

/// The filters take turns, since each one with each question would take too long.
fn filter(turn: usize) -> Filter {
    let types = [&KINDS[..1], &KINDS[1..], &[]][turn % 3].to_vec();
    let key = match turn % 5 {
        0 => Some(Vec::new()),
        1 => Some(key_of((turn % 23) as u8)),
        2 => Some(key_of((turn % 2) as u8)),
        _ => None,
    };
    Filter { types, key }
}

struct Exam<'a> {
    log: Log,
    in_base: HashSet<Offset>,
    history: &'a History,
}

impl Exam<'_> {
    fn expired(&self) -> &[Named] {
        &self.history.entries[..self.history.count_before(self.log.start())]
    }

    /// The number and the offset of each entry that has one, expired or not.
    fn offsets(&self) -> impl Iterator<Item = (usize, Offset)> {
        self.history.entries.iter().map_while(|named| named.entry.offset).enumerate()
    }

    fn horizon(&self) {
        let stamps = self.expired().iter().map(|named| named.entry.time);
        assert_eq!(self.log.horizon(), stamps.filter(|&time| time < YEAR_2099).max());
    }

    /// Expects the state after `count` entries, up to `until`, or else that it has expired.
    #[track_caller]
    fn expect_state(
        &self,
        question: &dyn std::fmt::Debug,
        state: Result<State>,
        expected: Option<(usize, Time)>,
        filter: &Filter,
    ) {
        let expected = expected
            .filter(|&(_, until)| Some(until) >= self.log.horizon())
            .map(|(count, until)| self.history.state(count, until, filter))
            .map(|entries| Answer { entries, ..Answer::default() });
        assert_eq!(
            state.and_then(Answer::of_state).map_err(|error| error.kind()),
            expected.ok_or(ErrorKind::Expired),
            "the state for {question:?} with {filter:?}, in a log from {}",
            self.log.start()
        );
    }

    #[track_caller]
    fn state(&self, at: At, expected: Option<(usize, Time)>, filter: &Filter) {
        self.expect_state(&at, self.log.state(at, filter), expected, filter);
    }

    fn states_at_offsets(&self) {
        let (all, start) = (Filter::default(), self.log.start());
        self.state(At::End, Some((self.history.entries.len(), Time::MAX)), &all);
        self.state(At::Before(start), Some((self.expired().len(), Time::MAX)), &all);
        for (index, offset) in self.offsets() {
            let after = |count| (offset >= start).then_some((count, Time::MAX));
            self.state(At::Offset(offset), after(index + 1), &all);
            self.state(At::Before(offset), after(index), &filter(index));
        }
    }

    fn states_at_times(&self) {
        let around = |time: Time| [Time(time.0 - 1), time];
        let times = self.history.stamps().into_iter().flat_map(around).chain([Time::MAX]);
        for (turn, time) in times.enumerate() {
            for filter in [Filter::default(), filter(turn)] {
                self.state(At::Time(time), Some((self.history.entries.len(), time)), &filter);
            }
        }
    }

    #[track_caller]
    fn read(&self, query: &Query) {
        let answer = Answer::of_reader(&mut self.log.read(query).unwrap());
        let selected = self.history.select(self.log.start(), query);
        let expected: Vec<_> =
            selected.iter().map(|&at| self.history.entries[at].clone()).collect();
        assert_eq!(answer.entries, expected, "{query:?}");

        let causes: Vec<_> = answer.gaps.iter().map(|gap| gap.cause).collect();
        let is_short = self.history.select(Offset::ZERO, query) != selected;
        let may_be_short = query.from.unwrap_or_default() < self.log.start();
        let is_right = match causes[..] {
            [] => !is_short,
            [GapCause::Expired] => may_be_short,
            _ => false,
        };
        assert!(is_right, "{query:?} gave the gaps {:?}", answer.gaps);
    }

    #[track_caller]
    fn read_with_state(&self, query: &Query) {
        self.read(query);
        let (start, reach) = (self.log.start(), self.history.reach(query));
        let selected = self.history.select(start, query);
        let is_full_tail = query.tail == Some(selected.len() as u64);
        let expected = match query.since {
            Some(since) if query.from.is_none() && query.tail.is_none() => {
                (reach, Time(since.0 - 1))
            }
            since if since.is_some() || is_full_tail => {
                (selected.first().copied().unwrap_or(reach), Time::MAX)
            }
            _ => (self.history.count_before(start.max(query.from.unwrap_or_default())), Time::MAX),
        };
        let mut state = self.log.state_at_start(query);
        if let (Ok(state), Some(since)) = (&mut state, query.since)
            && self.leaves_out_a_change(query, since, expected)
        {
            let first = state.next().unwrap();
            let is_doubt = matches!(first, Some(Item::Gap(gap)) if gap.cause == GapCause::Absent);
            assert!(is_doubt, "{query:?} leaves out a change without a word");
        }
        self.expect_state(query, state, Some(expected), &query.filter);
    }

    /// Whether the window lacks a change that it needs, after the state of `count` entries at `time`.
    fn leaves_out_a_change(
        &self,
        query: &Query,
        since: Time,
        (count, time): (usize, Time),
    ) -> bool {
        let changes = Vec::from_iter(self.history.changes(&query.filter));
        let early = || changes.iter().filter(|(_, change)| change.time < since);
        if time == Time::MAX {
            return early().any(|&(at, _)| at >= count);
        }
        let last_early =
            HashMap::<_, _>::from_iter(early().map(|(at, it)| ((it.kind, &it.key), at)));
        changes.iter().filter(|(_, change)| change.time >= since).any(|(at, change)| {
            match change.offset.filter(|&offset| offset < self.log.start()) {
                Some(expired) => self.in_base.contains(&expired),
                None => last_early.get(&(change.kind, &change.key)) > Some(&at),
            }
        })
    }

    fn time_ranges(&self) {
        self.read_with_state(&Query::default());
        self.read_with_state(&Query { reach: Reach::Written, ..Query::default() });
        let stamps: Vec<_> = self.history.stamps().into_iter().map(Some).collect();
        for (turn, &since) in stamps.iter().enumerate() {
            for &until in &stamps[turn.saturating_sub(1)..] {
                self.read(&Query { since, until, ..Query::default() });
            }
            self.read(&Query { until: since, ..Query::default() });
            self.read(&Query { since, until: since, filter: filter(turn), ..Query::default() });
            self.read_with_state(&Query { since, ..Query::default() });
            self.read_with_state(&Query { since, filter: filter(turn + 1), ..Query::default() });
        }
    }

    fn reads_from_offsets(&self) {
        for (index, offset) in self.offsets() {
            let from = match index % 4 {
                0 => offset,
                1 => offset.plus(1),
                2 => offset.plus(16),
                _ => Offset::new(offset.part, 0),
            };
            let since = (index % 7 == 0).then_some(self.history.entries[index / 2].entry.time);
            self.read_with_state(&Query {
                from: Some(from),
                since,
                filter: filter(index),
                ..Query::default()
            });
        }
    }

    fn tails(&self) {
        let middle = self.history.entries.get(self.history.entries.len() / 2);
        for (turn, count) in [0, 1, 2, 3, 5, 8, 13, 34, 89, 1000].into_iter().enumerate() {
            let tail = Query { tail: Some(count), ..Query::default() };
            let time = middle.map(|named| named.entry.time);
            self.read_with_state(&Query { filter: filter(turn), ..tail.clone() });
            self.read_with_state(&Query { since: time, ..tail.clone() });
            self.read_with_state(&Query { until: time, reach: Reach::Written, ..tail.clone() });
            self.read_with_state(&Query {
                from: middle.and_then(|named| named.entry.offset),
                ..tail.clone()
            });
            self.read_with_state(&tail);
        }
    }

    fn recovery(&self, lacks_a_member: bool) {
        let mut answer = Answer::of_recovery(&self.log);
        answer.supplied.sort();
        // While a promise is open, it depends on whether a snapshot has been written since.
        let is_replay = !answer.gaps.is_empty()
            || answer.entries == self.history.recovery(self.expired().len());
        if let Some(cut) = self.history.supplied_cut {
            let supplied = PROMISED.map(|kind| (kind, cut.to_le_bytes().to_vec())).to_vec();
            assert_eq!(
                answer,
                Answer { supplied, entries: self.history.recovery(cut), gaps: vec![] }
            );
        } else if lacks_a_member || self.history.has_promised && is_replay {
            // No snapshot stands for the entries without keys, so all that are left are replayed.
            let causes: Vec<_> = answer.gaps.iter().map(|gap| gap.cause).collect();
            assert_eq!(answer.entries, self.history.recovery(self.expired().len()));
            assert_eq!(
                causes,
                self.log.has_expired_parts().then_some(GapCause::Expired).as_slice()
            );
            assert_eq!(answer.supplied, []);
        } else {
            // The logger takes snapshots of its own accord too.
            let mut cuts = self.history.newest_cut..=self.history.entries.len();
            assert!(cuts.any(|cut| answer.entries == self.history.recovery(cut)), "{answer:?}");
            assert_eq!((answer.supplied, answer.gaps), (vec![], vec![]));
        }
    }
}
