//! The checks can fail: each kind of sync is taken out, and a power cut must show it.

use super::disk::Call;
use super::model::Crash;
use super::rig::{Omission, RETENTION, Rig};
use crate::dice;
use crate::view::Broken;

/// Requires that some cut breaks the `expected` promise.
fn catch(expected: Broken, omission: Omission) {
    let mut rig = Rig::new(RETENTION, dice(20));
    rig.omission = Some(omission);
    for _ in 0..20 {
        let moments = rig.work(200).expect("without a cut, syncs make no difference");
        for _ in 0..200 {
            // Early moments more often, since some syncs happen only there.
            let at = rig.dice.usize(..moments.len()) >> rig.dice.choice([0, 4]).unwrap();
            if rig.crash(&moments[..=at], Crash::PowerCut).is_err_and(|found| found.0 == expected) {
                return println!("caught by crash {}", rig.crashes);
            }
        }
    }
    panic!("the missing sync goes unnoticed");
}

#[test]
fn without_syncs_of_parts_entries_are_lost() {
    catch(Broken::Lost, Omission { call: Call::Sync, ending: ".log", spared: 0 });
}

#[test]
fn without_the_sync_of_a_part_that_open_creates_there_is_damage() {
    catch(Broken::Unreadable, Omission { call: Call::Sync, ending: ".log.new", spared: 0 });
}

#[test]
fn without_later_syncs_of_the_status_an_offset_is_given_out_twice() {
    catch(Broken::OffsetReused, Omission { call: Call::Sync, ending: ".status", spared: 2 });
}

#[test]
fn without_later_syncs_of_the_base_there_is_damage() {
    catch(Broken::Unreadable, Omission { call: Call::Sync, ending: ".base.new", spared: 1 });
}

#[test]
fn without_syncs_of_a_run_of_the_base_there_is_damage() {
    catch(Broken::Unreadable, Omission { call: Call::Sync, ending: ".base.1", spared: 0 });
}

#[test]
fn without_syncs_of_the_directory_entries_are_lost() {
    catch(Broken::Lost, Omission { call: Call::SyncDir, ending: "log", spared: 0 });
}

#[test]
fn without_the_sync_of_the_parent_directory_entries_are_lost() {
    catch(Broken::Lost, Omission { call: Call::SyncDir, ending: "logs", spared: 0 });
}
