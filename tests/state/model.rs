//! Random scripts, each played on a log and on a flat list that must give the same answers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::test_runner::{Config, TestRunner};
use race_snapshot::{Keyed, Role};
use race_tests::seeded;
use racelog::{Offset, Type};

use crate::files::{logfile, scan, wholes};
use crate::questions::ask_everything;
use crate::script::{Run, YEAR_2099, script};
use crate::world::World;

/// What the scripts must reach, each in at least one case of twenty.
const LANDMARKS: [&str; 12] = [
    "packed parts",
    "a part switch",
    "a reopen",
    "expired parts",
    "a reopen after parts have expired",
    "a base with entries beyond its horizon",
    "a run on another",
    "a run on one that has expired",
    "a merge",
    "a snapshot that was overtaken",
    "a missing member",
    "entries in a dead writer's queue",
];

#[test]
fn every_answer_equals_a_full_scan_of_the_history() {
    let config = Config { max_shrink_iters: 100, ..seeded(36) };
    let least = config.cases / 20;
    let counts = RefCell::new(BTreeMap::from(LANDMARKS.map(|landmark| (landmark, 0))));
    let outcome = TestRunner::new(config).run(&script(), |runs| {
        for landmark in play(&runs) {
            *counts.borrow_mut().get_mut(landmark).unwrap() += 1;
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let counts = counts.into_inner();
    println!("{counts:#?}");
    assert!(counts.values().all(|&count| count >= least), "too few cases reach some landmark");
}

/// Returns the landmarks that the script reached.
fn play(runs: &[Run]) -> BTreeSet<&'static str> {
    let (mut world, mut reached) = (World::new(), BTreeSet::new());
    for (number, run) in runs.iter().enumerate() {
        if number > 0 {
            reached.insert("a reopen");
            reached.extend(
                world.log().has_expired_parts().then_some("a reopen after parts have expired"),
            );
        }
        world.play(run, |world| {
            // Beside retention, what has expired would change from one question to the next.
            if run.retain_bytes.is_none() {
                ask_everything(world);
            }
        });
        // The questions meet plain, packed and mixed logs, and so do later writers.
        if run.steps.len() % 3 == 1 && race_tests::pack(world.path()).parts > 0 {
            reached.insert("packed parts");
        }
        run.harm.inspect(|harm| harm.strike(world.path()));
        ask_everything(&world);
        reached.extend(landmarks(&world));
    }
    reached
}

fn landmarks(world: &World) -> impl Iterator<Item = &'static str> {
    let (log, wholes) = (logfile(world.path()), wholes(world.path()));
    let (mut tops, mut beneaths, mut has_merged) = (BTreeMap::new(), Vec::new(), false);
    scan(world.path(), |offset, entry| {
        if entry.header.kind == Type::KEYED_SNAPSHOT {
            let Keyed { kind, beneath, .. } = Keyed::decode(entry.payload, offset).unwrap();
            let top = tops.insert(kind, offset);
            has_merged |= beneath.zip(top).is_some_and(|(beneath, top)| beneath < top);
            beneaths.extend(beneath);
        }
    });
    let history = &world.history;
    [
        ("a part switch", log.parts().windows(2).any(|pair| pair[0] + 1 == pair[1])),
        ("expired parts", log.start() > Offset::ZERO),
        ("a base with entries beyond its horizon", log.base().latest_kept >= YEAR_2099),
        ("a run on another", !beneaths.is_empty()),
        ("a run on one that has expired", beneaths.iter().any(|&link| link < log.start())),
        ("a merge", has_merged),
        ("a snapshot that was overtaken", wholes.iter().any(|whole| whole.newer.is_some())),
        ("a missing member", wholes.iter().any(|whole| whole.members(Role::MISSING).count() > 0)),
        (
            "entries in a dead writer's queue",
            history.count_before(Offset::MAX) < history.entries.len(),
        ),
    ]
    .into_iter()
    .filter_map(|(landmark, is_reached)| is_reached.then_some(landmark))
}
