//! All that a later release may do to a kept log, and what must stay the same through it.

use std::path::Path;

use race_tests::pack;
use racelog::mirror::{MirrorSource, MirrorTarget};
use racelog::{At, GapCause, Log, Query, Type};

use super::rows::*;
use super::stages::{append, run_mirror};
use crate::specimen::{ONE_PART, Specimen, state_after};

/// No kept log has this type.
const LATER: Type = Type(1000);

fn later(numbers: std::ops::Range<i64>) -> Vec<Row> {
    numbers
        .map(|n| Row::new(LATER, 10_000 + n, format!("later {n}")).keyed([n as u8 % 5]))
        .collect()
}

pub fn assert_carries_on(dir: &Path) {
    let kept = Log::open(dir).unwrap();
    let (mut rows, (mut live, doubts)) =
        (read(&kept, &Query::default()), state(&kept, At::End, None));
    let cursors = |log: &Log| {
        Vec::from_iter(log.cursors().unwrap().into_iter().map(|it| (it.name, it.position)))
    };
    let assert_keeps = |log: &Log, live: &[_]| {
        let (entries, gaps) = state(log, At::End, None);
        assert_eq!((entries, gaps.is_empty()), (state_after(live), doubts.is_empty()));
        assert_eq!(log.edges().unwrap(), kept.edges().unwrap());
    };

    let copy = Specimen::copy_of(dir);
    let logger = copy.open(ONE_PART);
    assert_eq!(logger.opening().recovered_entries, kept.queued_entries());
    append(&logger, &later(0..10));
    logger.close().unwrap();
    rows.extend(survey(dir).is_mirror().then(Row::lost_tail));
    rows.extend(later(0..10));
    live.extend(entries(&later(0..10)));
    assert_keeps(&assert_rows(copy.dir(), &rows), &live);

    assert!(pack(copy.dir()).parts > 0);
    assert_keeps(&assert_rows(copy.dir(), &rows), &live);

    let mirror = Specimen::empty();
    run_mirror(&MirrorSource::new(copy.dir()), &MirrorTarget::new(mirror.dir())).unwrap();
    let retained = Query { from: Some(kept.start()), ..Query::default() };
    assert_same(&read(&mirror.log(), &retained), &read(&copy.log(), &retained));
    assert_keeps(&mirror.log(), &live);

    // By size, since this machine's clock may be behind the kept parts' dates. The large entry
    // makes it worth folding packed parts.
    let logger = copy.open(&format!("{ONE_PART} retain-size=4KiB"));
    logger.release_supplied().unwrap();
    append(&logger, &[Row::new(LATER, 10_000, vec![1; 128 << 10])]);
    append(&logger, &later(10..150));
    logger.close().unwrap();
    live.extend(entries(&later(10..150)));
    let log = copy.log();
    assert!(log.start() > mirror.log().end(), "all that was kept has expired");
    assert_keeps(&log, &live);
    let left = read(&log, &Query::default());
    assert!(matches!(left[0], Row::Gap(gap) if gap.cause == GapCause::Expired));
    assert!(left.len() > 1 && later(10..150).ends_with(&left[1..]));
    assert_eq!(cursors(&log), cursors(&kept));
}
