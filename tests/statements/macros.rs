//! What the macros record.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use racelog::schema::{Level, Shape, Value};
use racelog::{AppendError, Filter, Log, Logger, Query, Type, info};

use crate::{each, recorded, texts};

/// Says each as a statement and with `format!`, and compares.
macro_rules! assert_as_format {
    ($(($($format:tt)+))+) => {{
        let dir = recorded("", |logger| { $(info!(logger, $($format)+);)+ });
        assert_eq!(texts(&dir), [$(format!($($format)+)),+]);
        dir
    }};
}

fn count_formatted(dir: &tempfile::TempDir) -> Vec<usize> {
    each(dir, |it| it.site.arguments.iter().filter(|it| it.shape == Shape::Formatted).count())
}

#[test]
fn plain_types_are_recorded_unformatted_and_read_as_format_writes_them() {
    let (id, price, venue, width, r#type) = (7_u64, 101.256, String::from("XNAS"), 9, 'é');
    let (bytes, now) = (vec![1_u8, 0xfe], SystemTime::now());
    let (pointer, shared) = (&raw const id, Arc::<str>::from("a\"b"));
    let long = "long ".repeat(1000);
    let dir = assert_as_format! {
        ("no arguments, {{braces}}")
        ("order {id} filled {} @ {price:.2} on {venue}", -3)
        ("{1} {0} {} {} {n:>width$} {0:#06x}", 10, 20, n = true,)
        ("{:.*} {:1$} {price:+width$.0$e}", 2, 5_usize, 1.5)
        ("{type} {type:?} {id } {shared:?} {}", Cow::from("cow"))
        ("{bytes:02x?} {:?} {:#?} {:?}", b"ab", &bytes[..1], &&&id)
        ("{pointer:p} {pointer:?} {:#p}", &id)
        ("{:?} {:.1?} {now:?}", Duration::MAX, Duration::from_micros(1550))
        ("{} {} {}", i128::MIN, usize::MAX, 0.1_f32)
        ("{id} {long} {id} {long}")
    };
    assert_eq!(count_formatted(&dir), [0; 10]);
}

#[test]
fn strings_of_any_length_are_whole_wherever_the_stack_ends() {
    let letters: String = ('a'..='z').cycle().take(1100).collect();
    let pairs =
        || (0..20).chain(980..1030).flat_map(|first| (0..20).map(move |next| (first, next)));
    let dir = recorded("", |logger| {
        pairs().for_each(|(first, next)| {
            info!(logger, "{}|{}|{next}", &letters[..first], &letters[..next])
        });
    });
    let expected =
        pairs().map(|(first, next)| format!("{}|{}|{next}", &letters[..first], &letters[..next]));
    assert_eq!(texts(dir), expected.collect::<Vec<_>>());
}

#[test]
fn any_other_type_is_formatted_on_the_spot_beside_those_that_are_not() {
    fn generic(logger: &Logger, value: impl Display) {
        info!(logger, "{value:>4}");
    }
    let (address, width, long) = (Ipv4Addr::LOCALHOST, 12, vec![(300,); 1000]);
    let dir = assert_as_format! {
        ("{address:*^width$} {address:?} {width}")
        ("{:#x?} {:.*?}", Some(0..255), 1, (1.25,))
        ("{width} {long:?} {address} {width}")
    };
    assert_eq!(count_formatted(&dir), [2, 2, 2]);

    let dir = recorded("", |logger| {
        generic(logger, 1);
        generic(logger, "two");
    });
    assert_eq!(texts(dir), ["   1", " two"]);
}

#[test]
fn a_statement_has_its_place_its_thread_and_typed_arguments_by_name() {
    struct Order {
        id: u64,
    }
    let (order, price, mut place) = (Order { id: 7 }, 9.5, (0, 0));
    let dir = recorded("", |logger| {
        racelog::warn!(logger, "{} {price} {lots} {} {price}", order.id, 1 + 1, lots = -3);
        place = (line!() - 1, logger.thread_id());
    });
    let checked = each(&dir, |statement| {
        let site = statement.site;
        assert_eq!((site.level, site.line, statement.thread), (Level::WARNING, place.0, place.1));
        assert_eq!(
            (&site.category[..], &site.file[..]),
            (module_path!().as_bytes(), file!().as_bytes())
        );
        assert_eq!(
            site.function,
            b"a_statement_has_its_place_its_thread_and_typed_arguments_by_name"
        );
        let expected = [
            ("order_id", Value::Unsigned(7)),
            ("price", Value::F64(9.5)),
            ("lots", Value::Signed(-3)),
            ("arg3", Value::Signed(2)),
            ("arg4", Value::F64(9.5)),
        ];
        assert_eq!(statement.fields().collect::<Vec<_>>(), expected);
    });
    assert_eq!(checked.len(), 1);
}

#[test]
fn an_argument_is_evaluated_once_and_only_if_the_statement_is_recorded() {
    let mut calls = 0;
    let mut call = || {
        calls += 1;
        calls
    };
    let dir = recorded("", |logger| {
        for _ in 0..7 {
            racelog::debug!(logger, "{}", call());
            info!(logger, every: 3, "{0} {0}", call());
        }
    });
    let expected = [("1 1".to_owned(), 0), ("2 2".into(), 2), ("3 3".into(), 2)];
    assert_eq!(each(dir, |it| (it.text(), it.left_out)), expected);
}

#[test]
fn the_limited_forms_account_for_every_statement_from_any_thread() {
    let say = |logger: &Logger| {
        info!(logger, every: 100, "every");
        info!(logger, interval: Duration::from_millis(2), "interval");
        info!(logger, interval: Duration::MAX, "once");
    };
    let dir = recorded("", |logger| {
        std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| (0..10_000).for_each(|_| say(logger))));
        });
        std::thread::sleep(Duration::from_millis(3));
        say(logger);
    });
    let all = each(dir, |it| (it.text(), it.left_out));
    let of = |text| all.iter().filter(move |it| it.0 == text).map(|it| it.1 + 1);
    assert_eq!((of("every").count(), of("every").sum::<u64>()), (401, 40_001));
    assert_eq!(of("interval").sum::<u64>(), 40_001);
    assert_eq!(of("once").collect::<Vec<_>>(), [1]);
}

#[test]
fn a_formatter_may_fail_or_make_a_statement_of_its_own() {
    let dir = recorded("", |logger| {
        let unruly = fmt::from_fn(|f| {
            info!(logger, "inner");
            f.write_str("half").and(Err(fmt::Error))
        });
        info!(logger, "outer {unruly} {}", 1);
    });
    assert_eq!(texts(dir), ["inner", "outer half 1"]);
}

#[test]
fn all_statements_are_one_type_that_no_application_can_use() {
    let dir = recorded("", |logger| {
        info!(logger, "one");
        logger.append(Type(1), b"other").unwrap();
        racelog::error!(logger, "two");
        assert_eq!(logger.append(Type::STATEMENT, b""), Err(AppendError::ReservedType));
        assert_eq!(logger.counters().accepted, 3);
    });
    let log = Log::open(&dir).unwrap();
    let filter = Filter { types: vec![Type::STATEMENT], key: None };
    let found = race_tests::Contents::read(&log, &Query { filter, ..Query::default() }).entries;
    assert_eq!(found.iter().map(|entry| entry.kind).collect::<Vec<_>>(), [Type::STATEMENT; 2]);
    let types = log.summary(|_, _| {}).unwrap().types;
    let counts: Vec<_> = types.iter().map(|it| (it.name.as_deref(), it.entries)).collect();
    assert_eq!(counts, [(None, 1), (Some("statement"), 2)]);
}

#[test]
fn a_statement_can_await_its_arguments_in_a_future_that_is_send() {
    fn is_send(_: impl Future + Send) {}
    let dir = tempfile::tempdir().unwrap();
    let logger = Arc::new(Logger::open(&dir).unwrap());
    is_send(async move {
        info!(logger, "{} {}", 1, std::future::ready(2).await);
        std::future::ready(()).await;
    });
}
