//! Every filter, alone and together, forwards and reversed, in one log and in several, against a plain model.

use std::fs;

use racelog::schema::Declaration;
use racelog::search::Search;
use racelog::{Gap, Item, Log, Options, Time};

use crate::harness::{Random, Scratch, eventually};
use crate::search_specimen::{ENTRIES, FIRST_ID, LEVELS, Row, Specimen, VENUES, specimen};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Found {
    Entry(usize, usize),
    Gap(usize, Gap),
}

type Test = Box<dyn Fn(&Row) -> bool>;

/// A search, and the same as tests of a row.
fn draw(random: &mut Random) -> (Search, Vec<Test>) {
    let (mut search, mut tests) = (Search::default(), Vec::<Test>::new());
    for _ in 0..random.below(4) {
        let (number, venue) = (random.below(50), VENUES[random.below(3) as usize]);
        let (sign, holds): (_, fn(i128, i128) -> bool) = match random.below(6) {
            0 => ("=", |a, b| a == b),
            1 => ("!=", |a, b| a != b),
            2 => ("<", |a, b| a < b),
            3 => ("<=", |a, b| a <= b),
            4 => (">", |a, b| a > b),
            _ => (">=", |a, b| a >= b),
        };
        // Conditions need their fields to be among the types.
        tests.push(match random.below(8) {
            0 if search.types.is_empty() => {
                let names =
                    ["order", ["quote", "statement", "message", "json", "0"][number as usize % 5]];
                search.types = names.map(|name| name.parse().unwrap()).into();
                Box::new(move |row| names.contains(&row.name))
            }
            1 if search.keys.is_empty() => {
                let keys = [number % 6, number / 9];
                search.keys = keys.map(|key| key.to_string().into()).into();
                Box::new(move |row| row.key.is_some_and(|key| keys.contains(&key)))
            }
            2 if search.level.is_none() => {
                let (level, _, rank) = LEVELS[number as usize % 5];
                search.level = Some(level);
                Box::new(move |row| row.rank >= Some(rank))
            }
            3 if search.grep.is_none() => {
                let words = [venue, "NAS\\tis", "76 is late", "ERROR [", "price=19", "nowhere"]
                    [number as usize % 6];
                search.grep = Some(regex::escape(words));
                Box::new(move |row| row.shown.contains(words))
            }
            4 if search.since.is_none() => {
                let (since, until) =
                    (number as i64 * 250, (number * 250 + random.below(ENTRIES)) as i64);
                (search.since, search.until) = (Some(Time(since)), Some(Time(until)));
                Box::new(move |row| (since..=until).contains(&row.time))
            }
            5 => {
                search.conditions.push(format!("id{sign}{}", FIRST_ID + number));
                Box::new(move |row| {
                    row.id.is_some_and(|id| holds(id.into(), (FIRST_ID + number).into()))
                })
            }
            6 => {
                search.conditions.push(format!(
                    "price {sign} {}.{}",
                    number * 4,
                    number % 10 * 125
                ));
                let limit = format!("{}{:0<4}", number * 4, number % 10 * 125).parse().unwrap();
                Box::new(move |row| {
                    row.cents.is_some_and(|cents| holds(i128::from(cents) * 100, limit))
                })
            }
            _ => {
                search.conditions.push(format!("venue{sign}{venue}"));
                Box::new(move |row| row.venue.is_some_and(|it| holds(it.cmp(venue) as i128, 0)))
            }
        });
    }
    search.last =
        [None, None, Some(random.below(20)), Some(random.below(ENTRIES))][random.below(4) as usize];
    search.threads = Some(random.below(3) as usize * 3);
    (search, tests)
}

/// Takes the earliest of the logs' next entries, again and again.
fn expected(specimens: &[&Specimen], search: &Search, tests: &[Test]) -> Vec<Found> {
    let passes = |row: &Row| tests.iter().all(|test| test(row));
    let wanted = |it: &Specimen| {
        Vec::from_iter(
            it.items
                .iter()
                .rev()
                .copied()
                .filter(|item| item.ok().is_none_or(|row| passes(&it.rows[row]))),
        )
    };
    let (mut left, mut all): (Vec<_>, _) =
        (specimens.iter().map(|it| wanted(it)).collect(), Vec::new());
    while let Some((_, log)) = (0..left.len())
        .filter_map(|log| {
            Some((left[log].last()?.ok().map(|row| specimens[log].rows[row].time), log))
        })
        .min()
    {
        all.push(
            left[log]
                .pop()
                .unwrap()
                .map_or_else(|gap| Found::Gap(log, gap), |row| Found::Entry(log, row)),
        );
    }
    let batch_of = |found: &Found| match *found {
        Found::Entry(log, row) => Some((log, specimens[log].rows[row].batch)),
        Found::Gap(..) => None,
    };
    let first = match search.last {
        Some(0) => return Vec::new(),
        last => last.and_then(|last| all.iter().rev().filter_map(batch_of).nth(last as usize - 1)),
    };
    all.split_off(
        first.and_then(|_| all.iter().position(|found| batch_of(found) == first)).unwrap_or(0),
    )
}

fn found(specimens: &[&Specimen], search: &Search) -> Vec<Found> {
    let mut matches =
        search.run(&Vec::from_iter(specimens.iter().map(|it| it.log.clone()))).unwrap();
    let (mut all, mut batch) = (Vec::new(), None);
    while let Some((log, item)) = matches.next().unwrap() {
        all.push(match item {
            Item::Entry(entry) => {
                let number = specimens[log].by_offset[&entry.offset()];
                let row = &specimens[log].rows[number];
                assert_eq!(entry.declaration().map_or("0", Declaration::name), row.name);
                assert_eq!(batch, (!entry.begins_batch()).then_some((log, row.batch)));
                batch = (!entry.ends_batch()).then_some((log, row.batch));
                Found::Entry(log, number)
            }
            Item::Gap(gap) => Found::Gap(log, gap),
        });
    }
    assert_eq!(batch, None);
    if search.reverse {
        all.reverse();
    }
    all
}

#[test]
fn searches_equal_the_model() {
    let scratch = Scratch::new();
    let specimens = [
        specimen(&scratch, "one part", "512MiB", || {}),
        specimen(&scratch, "many parts", "100KiB", || {}),
        specimen(&scratch, "no index", "512MiB", || {
            fs::remove_file(scratch.path("no index").join(race_logfile::INDEX_NAME)).unwrap()
        }),
        specimen(&scratch, "packed", "900KiB", || _ = scratch.run("pack packed").says(0, "")),
        specimen(&scratch, "expired", "300KiB", || {
            let mut options = Options::new();
            let _logger =
                options.set("retain-size", "1MiB").unwrap().open(scratch.path("expired")).unwrap();
            eventually(|| Log::open(scratch.path("expired")).unwrap().has_expired_parts());
        }),
        specimen(&scratch, "damaged", "900KiB", || {
            // Both lie across the ends of the index's blocks.
            fs::remove_file(scratch.path("damaged/race_000002.log")).unwrap();
            let mut part = fs::read(scratch.path("damaged/race_000001.log")).unwrap();
            let place = part.len() - 400_000;
            part[place..].fill(0xff);
            fs::write(scratch.path("damaged/race_000001.log"), part).unwrap();
        }),
    ];
    let cases = std::env::var("RACE_SEARCHES").map_or(100, |cases| cases.parse().unwrap());
    let mut has_entries = 0;
    for case in 0..cases {
        let mut random = Random(case);
        let chosen = Vec::from_iter(
            (0..[1, 1, 2, 3][case as usize % 4])
                .map(|_| &specimens[random.below(specimens.len() as u64) as usize]),
        );
        let (search, tests) = draw(&mut random);
        let split = |all: Vec<Found>| -> (Vec<_>, Vec<_>) {
            all.into_iter().partition(|it| matches!(it, Found::Entry(..)))
        };
        let all = expected(&chosen, &search, &tests);
        let (entries, gaps) = split(all.clone());
        has_entries += u64::from(!entries.is_empty());
        for reverse in [false, true] {
            let got = found(&chosen, &Search { reverse, ..search.clone() });
            let (got_entries, got_gaps) = split(got.clone());
            assert!(
                got_entries == entries,
                "case {case}, {reverse}: {} for {}",
                got_entries.len(),
                entries.len()
            );
            // The index may show that damage lies outside a window. A merge meets a gap as soon as its log does.
            if search.since.is_none() {
                assert!(
                    gaps.iter().all(|gap| got_gaps.contains(gap)),
                    "case {case}, {reverse}: {got_gaps:?} for {gaps:?}"
                );
                assert!(
                    chosen.len() > 1 || got == all,
                    "case {case}, {reverse}: {got_gaps:?} for {gaps:?}"
                );
            }
        }
    }
    assert!(has_entries > cases / 2);
}
