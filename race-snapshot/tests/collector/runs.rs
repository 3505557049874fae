//! Runs are frozen at their cuts, merged, and written in fragments.

use std::iter::successors;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use race_logfile::{Offset, Type};
use race_snapshot::{Keyed, Selection};

use crate::rig::Rig;

#[derive(Clone, Debug)]
enum Step {
    /// Puts or deletes a stretch of keys.
    Change {
        kind: u32,
        first: u8,
        count: u8,
        is_put: bool,
    },
    /// Changes of any types and keys, observed at once.
    Mixed(Vec<(u32, u8, bool)>),
    Begin,
    Write(usize),
    Restart,
}

/// Some keys are so long that a run of a few dozen takes several fragments.
fn key(number: u8) -> Vec<u8> {
    vec![number; if number % 4 == 1 { 6000 } else { number.into() }]
}

fn step() -> impl Strategy<Value = Step> {
    let count = prop_oneof![6 => 1..3_u8, 1 => 0..60_u8];
    prop_oneof![
        12 => (1..3_u32, 0..60_u8, count, proptest::bool::weighted(0.6))
            .prop_map(|(kind, first, count, is_put)| Step::Change { kind, first, count, is_put }),
        2 => vec((1..3_u32, 0..60_u8, any::<bool>()), 0..40).prop_map(Step::Mixed),
        6 => Just(Step::Begin),
        6 => (1..12_usize).prop_map(Step::Write),
        1 => Just(Step::Restart),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_snapshot_equals_the_replay_up_to_its_cut(steps in vec(step(), 0..120), one in 0..60_u8) {
        let mut rig = Rig::new();
        for step in steps {
            match step {
                Step::Change { kind, first, count, is_put } => (first..first + count)
                    .for_each(|number| rig.change(Type(kind), &key(number % 60), is_put)),
                Step::Mixed(changes) => rig.change_all(&Vec::from_iter(
                    changes.into_iter().map(|(kind, number, is_put)| (Type(kind), key(number), is_put)),
                )),
                Step::Begin => drop(rig.begin()),
                Step::Write(most) => rig.write_some(most),
                Step::Restart => rig.restart(),
            }
        }
        let cut = rig.begin();
        rig.write_all();
        prop_assert_eq!(rig.collector.newest_cut(), Some(cut));
        rig.assert_snapshots_equal_replays(&Selection::ALL);
        rig.assert_snapshots_equal_replays(&Selection { kinds: &[Type(2)], ..Selection::ALL });
        rig.assert_snapshots_equal_replays(&Selection { key: Some(&key(one)), ..Selection::ALL });
    }
}

/// Puts the keys, takes a snapshot, and returns that snapshot's size.
fn snapshot_bytes(rig: &mut Rig, keys: impl Iterator<Item = u32>) -> u32 {
    keys.for_each(|key| rig.change(Type(1), &key.to_le_bytes(), true));
    let cut = rig.begin();
    rig.write_all();
    rig.end().byte - cut.byte
}

/// The runs of the last snapshot's first type, from the top down.
fn runs(rig: &Rig) -> Vec<Keyed> {
    let mut reader = rig.reader();
    let mut read = |link: Offset| {
        assert!(reader.follow_link(link).unwrap());
        Keyed::decode(reader.entry().payload, link).unwrap()
    };
    let top = read(rig.wholes.last().unwrap().1.members[0].link);
    successors(Some(top), |run| run.beneath.map(&mut read)).collect()
}

#[test]
fn a_snapshot_costs_what_has_changed_and_a_lookup_reads_few_runs() {
    let mut rig = Rig::new();
    let full = snapshot_bytes(&mut rig, 0..50_000);
    assert!(runs(&rig)[0].fragments.len() > 10);
    let total: u32 =
        (0..100).map(|round| snapshot_bytes(&mut rig, round * 50..round * 50 + 50)).sum();
    assert!(total / 100 < full / 50, "{total} bytes for 100 snapshots, and {full} for a full one");

    let counts: Vec<_> = runs(&rig).iter().map(|run| run.count).collect();
    assert!(
        counts.len() > 1 && counts.is_sorted_by(|top, beneath| 2 * top < *beneath),
        "{counts:?}"
    );
    assert!(
        snapshot_bytes(&mut rig, 0..0) < 100,
        "with no change there is only the whole snapshot"
    );
}

#[test]
fn keys_that_change_while_large_and_small_runs_are_written_keep_their_values_at_the_cut() {
    let mut rig = Rig::new();
    let mut change = |numbers: std::ops::Range<u32>, step: u32, begins: bool| {
        let change =
            |n: u32| (Type(1), format!("key {}", n * step % 9000).into(), !n.is_multiple_of(7));
        rig.change_all(&Vec::from_iter(numbers.map(change)));
        if begins {
            rig.begin();
        }
        rig.write_some(2);
    };
    change(0..9000, 1, true);
    for round in 0..30 {
        let (first, count) = (round * 997, if round % 10 == 0 { 4000 } else { 100 });
        change(first..first + count, [1, 4409][round as usize % 2], round % 3 == 0);
    }
    rig.write_all();
    assert_eq!(rig.wholes.len(), 11);
    rig.assert_snapshots_equal_replays(&Selection::ALL);
}

#[test]
fn a_restarted_collector_builds_on_the_runs_that_it_finds() {
    let mut rig = Rig::new();
    snapshot_bytes(&mut rig, 0..1000);
    rig.restart();
    snapshot_bytes(&mut rig, 0..3);
    assert!(runs(&rig).iter().map(|run| run.count).eq([3, 1000]));
}

#[test]
fn keys_deleted_just_before_a_restart_stay_deleted_however_many_they_are() {
    for deleted in [10, 3500, 4000_u32] {
        let mut rig = Rig::new();
        snapshot_bytes(&mut rig, 0..4000);
        (0..deleted).for_each(|key| rig.change(Type(1), &key.to_le_bytes(), false));
        rig.restart();
        snapshot_bytes(&mut rig, 0..0);
        snapshot_bytes(&mut rig, 0..3);
        rig.assert_snapshots_equal_replays(&Selection::ALL);
    }
}

#[test]
fn a_type_whose_keys_are_all_deleted_leaves_the_snapshots() {
    let mut rig = Rig::new();
    snapshot_bytes(&mut rig, 0..100);
    (0..100_u32).for_each(|key| rig.change(Type(1), &key.to_le_bytes(), false));
    snapshot_bytes(&mut rig, 0..0);
    snapshot_bytes(&mut rig, 0..0);
    assert_eq!(rig.wholes.last().unwrap().1.members, []);
    rig.assert_snapshots_equal_replays(&Selection::ALL);
}

#[test]
fn keys_that_change_while_a_small_run_is_searched_for_keep_their_values_at_the_cut() {
    let mut rig = Rig::new();
    let put = |rig: &mut Rig, keys: &mut dyn Iterator<Item = u32>| {
        rig.change_all(&Vec::from_iter(keys.map(|key| (Type(1), key.to_le_bytes().into(), true))));
    };
    put(&mut rig, &mut (0..70_000));
    rig.begin();
    rig.write_all();
    put(&mut rig, &mut (0..70_000).step_by(100));
    rig.begin();
    assert!(rig.collector.next_entry().is_none() && rig.collector.has_output());
    put(&mut rig, &mut (0..71_000).step_by(40));
    rig.write_all();
    assert_eq!(runs(&rig)[0].count, 700);
    rig.assert_snapshots_equal_replays(&Selection::ALL);
}
