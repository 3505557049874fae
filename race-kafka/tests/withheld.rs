//! What a dead writer left cannot be shipped yet, and the shipper says so.

use std::cell::Cell;
use std::fs;
use std::net::TcpListener;

use racelog::{Logger, Type};
use tempfile::TempDir;

use race_kafka::{Event, Shipment};

#[test]
fn a_run_and_an_idle_follower_say_once_that_a_dead_writers_queue_is_withheld() {
    let dir = TempDir::new().unwrap();
    let logger = Logger::open(&dir).unwrap();
    logger.sync().unwrap();
    let _holds_up_the_rest = logger.entry(Type(1)).claim(8).unwrap();
    for payload in [b"a", b"b"] {
        logger.append(Type(1), payload).unwrap();
    }
    // Nothing is sent, so nobody has to answer.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let brokers = silent.local_addr().unwrap().to_string();
    let notices = |follow, stop: &dyn Fn() -> bool| {
        let shipment = Shipment { follow, ..Shipment::new(&brokers, "topic".parse().unwrap()) };
        let mut notices = 0;
        let mut count = |event: Event<'_>| {
            notices += usize::from(
                matches!(event, Event::Notice(text) if text.contains("2 entries in its queue")),
            );
        };
        shipment.run(dir.path(), stop, &mut count).unwrap();
        notices
    };
    assert_eq!(notices(false, &|| false), 0);

    // A follower asks this before each wait. The writer looks dead once its status file is an unlocked copy.
    let waits = Cell::new(0);
    let die_and_later_stop = || {
        if waits.replace(waits.get() + 1) == 0 {
            let [status, copy] = ["race.status", "copy"].map(|name| dir.path().join(name));
            fs::copy(&status, &copy).and_then(|_| fs::rename(&copy, &status)).unwrap();
        }
        waits.get() > 3
    };
    assert_eq!(notices(true, &die_and_later_stop), 1);
    assert_eq!(notices(false, &|| false), 1);
}
