//! The power is cut at every step while eight threads make transfers in batches.

use race_tests::bank::{Bank, Books, THREADS};
use racelog::Log;

use super::rig::{RETENTION, Rig};
use crate::{dice, setting};

const TRANSFERS_PER_SYNC: i64 = 4;

fn cut_at_every_step(test: u64, options: &str) {
    let (mut rig, mut cuts) = (Rig::new(options, dice(test)), 0);
    for _ in 0..setting("RACE_WORKLOADS", 1) {
        let blank = rig.blank();
        let (disk, mut writer) = rig.boot(&blank, Box::new(|_, _| None));
        writer.try_to_open().unwrap();
        disk.take_moments();
        let bank = Bank::open(writer.logger(), &Books::default());
        for syncs in 1..=5 {
            bank.run(writer.logger(), rig.dice.u64(..), |_, count| {
                disk.note("a commit returns", |_| ());
                count < syncs * TRANSFERS_PER_SYNC
            });
            writer.sync();
        }
        writer.close();

        let mut durable = 0;
        for moment in disk.take_moments() {
            durable += i64::from(&*moment.event == "sync returns") * TRANSFERS_PER_SYNC;
            for is_reopened in [false, true] {
                moment.machine.after_power_cut(None, &mut rig.dice).materialize();
                let books = Books::audit(&Log::open(rig.dir()).unwrap());
                assert!(books.transfers() >= durable * i64::from(THREADS), "{}", moment.event);
                if is_reopened {
                    race_tests::options("queue-size=4K").open(rig.dir()).unwrap().close().unwrap();
                    assert_eq!(Books::audit(&Log::open(rig.dir()).unwrap()), books);
                }
                cuts += 1;
            }
        }
        assert_eq!(durable, 5 * TRANSFERS_PER_SYNC);
        assert_eq!(Log::open(rig.dir()).unwrap().has_expired_parts(), options == RETENTION);
    }
    println!("{cuts} cuts");
}

#[test]
fn transfers_in_batches_keep_their_total_through_a_power_cut() {
    cut_at_every_step(21, "sync-interval=1h part-soft-limit=9K part-hard-limit=12K");
}

#[test]
fn transfers_in_batches_keep_their_total_through_a_power_cut_during_retention() {
    cut_at_every_step(22, RETENTION);
}
