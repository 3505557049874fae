//! Whole snapshots wait for their own members, and for nothing else.

use std::time::{Duration, Instant};

use race_logfile::{Offset, Type};
use race_snapshot::{Member, Role, Selection, SnapshotProgress};

use crate::rig::Rig;

const TOTALS: Type = Type(8);
const PAGES: Type = Type(9);

fn cuts(rig: &Rig) -> Vec<Offset> {
    rig.wholes.iter().map(|(_, whole)| whole.cut).collect()
}

fn members(rig: &Rig, role: Role) -> Vec<Member> {
    rig.wholes.last().unwrap().1.members(role).copied().collect()
}

#[test]
fn a_snapshot_is_written_when_its_last_member_comes() {
    let mut rig = Rig::new();
    let cut = rig.promise(1, &[TOTALS, PAGES], None);
    let pages = rig.supply(1, PAGES);
    // These are for another request, for a type that was not promised, and a repeat.
    for (id, kind) in [(2, TOTALS), (1, Type(10)), (1, PAGES)] {
        rig.supply(id, kind);
    }
    rig.write_all();
    assert_eq!(cuts(&rig), []);

    let totals = rig.supply(1, TOTALS);
    rig.write_all();
    assert_eq!(cuts(&rig), [cut]);
    let links = members(&rig, Role::SUPPLIED).into_iter().map(|member| (member.kind, member.link));
    assert!(links.eq([(PAGES, pages), (TOTALS, totals)]));
}

#[test]
fn in_every_order_of_completion_the_last_snapshot_leads_to_the_newest_cut() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut rig = Rig::new();
        let begun = [0, 1, 2].map(|id| rig.promise(id, &[TOTALS], None));
        for (count, &id) in order.iter().enumerate() {
            rig.supply(id, TOTALS);
            rig.write_all();
            let settled = (0..).take_while(|id| order[..=count].contains(id)).count() as u64;
            assert_eq!(rig.collector.progress(), SnapshotProgress { begun: 3, settled });

            let (last, whole) = rig.wholes.last().unwrap();
            let (newest, _) = rig.wholes.iter().max_by_key(|(_, whole)| whole.cut).unwrap();
            assert_eq!(whole.cut, begun[id as usize]);
            assert_eq!(
                [whole.newer, whole.supplied].map(|link| link.unwrap_or(*last)),
                [*newest; 2]
            );
        }
        rig.assert_snapshots_equal_replays(&Selection::ALL);
    }
}

#[test]
fn promises_are_given_up_when_they_are_due_or_withdrawn_or_at_the_end() {
    let (mut rig, now, second) = (Rig::new(), Instant::now(), Duration::from_secs(1));
    let endless = rig.promise(1, &[TOTALS], None);
    let due = rig.promise(2, &[TOTALS, PAGES], Some(now + second));
    let withdrawn = rig.promise(3, &[TOTALS], Some(now + 2 * second));
    rig.supply(2, TOTALS);
    rig.collector.give_up(Some(now));
    rig.write_all();
    assert_eq!((cuts(&rig), rig.collector.deadline()), (vec![], Some(now + second)));

    rig.collector.give_up(Some(now + second));
    rig.write_all();
    assert!(members(&rig, Role::MISSING).iter().map(|member| member.kind).eq([PAGES]));
    rig.collector.withdraw(3, TOTALS);
    rig.write_all();
    assert_eq!(rig.collector.deadline(), None);
    rig.collector.give_up(None);
    rig.write_all();
    assert_eq!(cuts(&rig), [due, withdrawn, endless]);
    assert!(rig.wholes.iter().all(|(_, whole)| !whole.is_supplied()));
    assert_eq!(rig.collector.needed_from(), None);
}

/// The logger may hold the whole snapshot back over a part switch, and retention runs meanwhile.
#[test]
fn the_log_from_a_promised_cut_is_needed_until_a_newer_snapshot_is_in_the_log() {
    let mut rig = Rig::new();
    let mut needed = None;
    for id in [1, 2] {
        let cut = rig.promise(id, &[TOTALS], None);
        needed = needed.or(Some(cut));
        rig.write_all();
        rig.supply(id, TOTALS);
        assert_eq!(rig.collector.needed_from(), needed);
        let whole = rig.collector.next_entry().unwrap();
        assert_eq!(rig.collector.needed_from(), needed);
        rig.write(&whole);
        assert_eq!(rig.collector.needed_from(), Some(cut));
    }
}
