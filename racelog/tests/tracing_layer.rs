//! The `tracing` layer, through the real macros and a real log.

use std::sync::Arc;
use std::{fmt, io};

use racelog::schema::to_json;
use racelog::{
    Item, Levels, Log, Logger, Options, Query, QueueStrategy, Reaction, TracingLayer, Type,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tracing::subscriber::with_default;
use tracing::{Level, debug, field, info, info_span, trace, warn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry;

fn events(dir: &TempDir) -> Vec<Value> {
    let (mut reader, mut events) =
        (Log::open(dir).unwrap().read(&Query::default()).unwrap(), Vec::new());
    while let Some(item) = reader.next().unwrap() {
        if let Item::Entry(entry) = item {
            let declaration = entry.declaration().unwrap();
            assert_eq!(declaration.name(), "tracing");
            assert!(declaration.read_event(entry.payload()).is_some());
            events.push(to_json(declaration, entry.payload()).unwrap());
        }
    }
    events
}

fn layer(dir: &TempDir) -> TracingLayer {
    TracingLayer::new(Arc::new(Logger::open(dir).unwrap()), Type(1)).unwrap()
}

fn record(work: impl FnOnce()) -> Vec<Value> {
    let dir = TempDir::new().unwrap();
    with_default(registry().with(layer(&dir)), work);
    events(&dir)
}

#[test]
fn an_event_keeps_its_level_its_target_and_the_types_of_its_fields() {
    let recorded = record(|| {
        warn!(target: "shop", up = true, low = i64::MIN, high = u64::MAX, half = 0.5, nan = f64::NAN, list = ?[1], "a\n\"{}\"", 1);
    });
    let fields = json!({
        "message": "a\n\"1\"", "up": true, "low": i64::MIN, "high": u64::MAX, "half": 0.5, "nan": "NaN", "list": "[1]",
    });
    let [event] = &recorded[..] else { panic!("there is one event") };
    assert_eq!(
        [&event["level"], &event["category"], &event["target"]],
        ["WARNING", "shop", "shop"]
    );
    assert_eq!((&event["fields"], &event["file"]), (&fields, &json!(file!())));
}

#[test]
fn an_event_carries_its_spans_outermost_first_with_their_latest_fields() {
    let recorded = record(|| {
        let order = info_span!("order", id = 7, step = "new", paid = field::Empty).entered();
        order.record("paid", true).record("step", "packing");
        info_span!("parcel").in_scope(|| info!("inside"));
        info!(parent: None, "apart");
    });
    let order = json!({ "name": "order", "fields": { "id": 7, "step": "packing", "paid": true } });
    assert_eq!(recorded[0]["spans"], json!([order, { "name": "parcel", "fields": {} }]));
    assert_eq!(recorded[0]["text"], r#"order{id=7 step="packing" paid=true}:parcel: inside"#);
    assert_eq!((recorded[1].get("spans"), &recorded[1]["text"]), (None, &json!("apart")));
}

#[derive(Debug)]
struct Wrapped(io::Error);

impl fmt::Display for Wrapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot pay")
    }
}

impl std::error::Error for Wrapped {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

#[test]
fn an_error_is_recorded_with_its_causes() {
    let error = Wrapped(io::Error::other("no line"));
    let recorded = record(|| warn!(error = &error as &dyn std::error::Error));
    assert_eq!(recorded[0]["fields"]["error"], "cannot pay: no line");
}

#[test]
fn a_formatter_that_fails_neither_panics_nor_loses_the_event() {
    struct Failing;
    impl fmt::Debug for Failing {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("half").and(Err(fmt::Error))
        }
    }
    assert_eq!(record(|| info!(value = ?Failing))[0]["fields"]["value"], "half");
}

#[test]
fn two_layers_share_a_span() {
    let dirs = [(); 2].map(|()| TempDir::new().unwrap());
    with_default(registry().with(layer(&dirs[0])).with(layer(&dirs[1])), || {
        info_span!("order", id = 7).in_scope(|| info!("twice"));
    });
    for dir in &dirs {
        assert_eq!(events(dir)[0]["spans"], json!([{ "name": "order", "fields": { "id": 7 } }]));
    }
}

#[test]
fn under_load_only_the_levels_named_are_discarded() {
    struct AlwaysLoaded;
    impl QueueStrategy for AlwaysLoaded {
        fn levels(&self, capacity_bytes: u64) -> Levels {
            Levels { discard_bytes: 0, full_bytes: capacity_bytes }
        }

        fn on_timeout(&self) -> Reaction {
            Reaction::FailFast
        }
    }
    let dir = TempDir::new().unwrap();
    let logger = Arc::new(Options::new().queue_strategy(AlwaysLoaded).open(&dir).unwrap());
    let layer =
        TracingLayer::new(Arc::clone(&logger), Type(1)).unwrap().discardable_from(Level::DEBUG);
    with_default(registry().with(layer), || {
        trace!("dropped");
        debug!("dropped");
        info!("kept");
    });
    assert_eq!(logger.counters().discarded, 2);
    logger.close().unwrap();
    assert_eq!(events(&dir).iter().map(|event| &event["level"]).collect::<Vec<_>>(), ["INFO"]);
}
