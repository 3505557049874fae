//! A layer that records the events of the `tracing` crate.

use std::fmt::{self, Write};
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;
use tracing_core::field::{Field, Visit};
use tracing_core::{Event, Level, Subscriber, span};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use crate::schema::{self, Declaration, Encoding};
use crate::{Logger, Result, Type};

/// Records each event as one JSON entry, with the spans that it lies in, outermost first. It begins as a statement's
/// JSON does, and readers show it as one.
///
/// ```json
/// {"thread":4711,"level":"WARNING","category":"shop","text":"order{id=7}: low stock left=2","file":"src/shop.rs","line":31,
///  "target":"shop","fields":{"message":"low stock","left":2},"spans":[{"name":"order","fields":{"id":7}}]}
/// ```
///
/// An event is in the log's queue when its macro returns, so it survives a crash. A macro cannot return an error:
/// [`Logger::counters`] counts the events that were refused.
///
/// ```
/// use std::sync::Arc;
/// use racelog::{Logger, TracingLayer, Type};
/// use tracing_subscriber::layer::SubscriberExt;
///
/// # let dir = tempfile::tempdir()?;
/// let logger = Arc::new(Logger::open(&dir)?);
/// let layer = TracingLayer::new(Arc::clone(&logger), Type(1))?;
/// tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))?;
///
/// tracing::warn!(left = 2, "low stock");
/// logger.close()?; // A global subscriber is never dropped.
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TracingLayer {
    logger: Arc<Logger>,
    kind: Type,
    discardable_from: Option<Level>,
}

impl TracingLayer {
    /// Declares `kind` as JSON under the name `tracing`, and records events with that type.
    pub fn new(logger: Arc<Logger>, kind: Type) -> Result<Self> {
        logger.declare(kind, &Declaration::new(schema::EVENT_NAME, Encoding::Json)?)?;
        Ok(Self { logger, kind, discardable_from: None })
    }

    /// Lets events of this level, and more verbose ones, be discarded under load. By default every event waits for room.
    #[must_use]
    pub fn discardable_from(self, level: Level) -> Self {
        Self { discardable_from: Some(level), ..self }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    fn on_new_span(
        &self,
        attributes: &span::Attributes<'_>,
        id: &span::Id,
        context: Context<'_, S>,
    ) {
        let mut fields = EventFields::default();
        attributes.record(&mut fields);
        remember(context.span(id), fields);
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: Context<'_, S>) {
        let mut fields = EventFields::default();
        values.record(&mut fields);
        remember(context.span(id), fields);
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = EventFields::default();
        event.record(&mut fields);
        let metadata = event.metadata();
        let spans: Vec<_> = context
            .event_scope(event)
            .into_iter()
            .flat_map(|scope| scope.from_root())
            .map(Span)
            .collect();
        let line = Line {
            thread: self.logger.thread_id(),
            level: level_of(*metadata.level()).name(),
            category: metadata.target(),
            text: sentence(&spans, &fields),
            file: metadata.file().unwrap_or_default(),
            line: metadata.line().unwrap_or_default(),
            target: metadata.target(),
            fields,
            spans,
        };
        let Ok(payload) = serde_json::to_vec(&line) else { return };

        let mut draft = self.logger.entry(self.kind);
        // In `tracing`, the more verbose level is the greater.
        if self.discardable_from.is_some_and(|from| *metadata.level() >= from) {
            draft = draft.discardable();
        }
        // The logger counts a refusal, and there is no caller to tell.
        let _ = draft.copy(&payload);
    }
}

fn level_of(level: Level) -> schema::Level {
    match level {
        Level::TRACE => schema::Level::TRACE,
        Level::DEBUG => schema::Level::DEBUG,
        Level::INFO => schema::Level::INFO,
        Level::WARN => schema::Level::WARNING,
        Level::ERROR => schema::Level::ERROR,
    }
}

/// An event in the words of `tracing`'s own formatter: `order{id=7}:parcel: low stock left=2`.
fn sentence<'a>(spans: &[Span<'a, impl LookupSpan<'a>>], fields: &EventFields) -> String {
    let mut text = String::new();
    for Span(span) in spans {
        _ = match span.extensions().get::<EventFields>().filter(|fields| !fields.0.is_empty()) {
            Some(fields) => write!(text, "{}{{{fields}}}:", span.name()),
            None => write!(text, "{}:", span.name()),
        };
    }
    _ = write!(text, "{}{fields}", if spans.is_empty() { "" } else { " " });
    text
}

/// The fields are formatted before the span is locked, because formatting runs the user's code, which may log.
fn remember<'a>(span: Option<SpanRef<'a, impl LookupSpan<'a>>>, new: EventFields) {
    let Some(span) = span else { return };
    let mut extensions = span.extensions_mut();
    match extensions.get_mut::<EventFields>() {
        Some(fields) => new.0.into_iter().for_each(|(name, value)| fields.set(name, value)),
        None => extensions.insert(new),
    }
}

#[derive(Serialize)]
#[serde(bound = "")]
struct Line<'a, S: LookupSpan<'a>> {
    thread: u32,
    level: Option<&'static str>,
    category: &'static str,
    text: String,
    file: &'static str,
    line: u32,
    target: &'static str,
    fields: EventFields,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    spans: Vec<Span<'a, S>>,
}

struct Span<'a, S: LookupSpan<'a>>(SpanRef<'a, S>);

impl<'a, S: LookupSpan<'a>> Serialize for Span<'a, S> {
    fn serialize<Out: Serializer>(&self, serializer: Out) -> Result<Out::Ok, Out::Error> {
        #[derive(Serialize)]
        struct NamedSpan<'a> {
            name: &'static str,
            fields: Option<&'a EventFields>,
        }
        NamedSpan { name: self.0.name(), fields: self.0.extensions().get() }.serialize(serializer)
    }
}

/// The fields of an event or a span, in the order given. There are few, so a list beats a map.
#[derive(Default)]
struct EventFields(Vec<(&'static str, Value)>);

impl EventFields {
    fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((name, value.into())),
        }
    }
}

impl fmt::Display for EventFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, field)| {
            f.write_str(if index == 0 { "" } else { " " })?;
            match field {
                ("message", Value::String(message)) => f.write_str(message),
                (name, value) => write!(f, "{name}={value}"),
            }
        })
    }
}

impl Serialize for EventFields {
    fn serialize<Out: Serializer>(&self, serializer: Out) -> Result<Out::Ok, Out::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Visit for EventFields {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    /// NaN and the infinities are spelled as they are for a declared struct.
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), serde_json::to_value(schema::Value::F64(value)).unwrap_or_default());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_error(&mut self, field: &Field, error: &(dyn std::error::Error + 'static)) {
        let causes = std::iter::successors(Some(error), |error| error.source());
        self.set(
            field.name(),
            causes.map(|cause| text(format_args!("{cause}"))).collect::<Vec<_>>().join(": "),
        );
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), text(format_args!("{value:?}")));
    }
}

/// Like `format!`, which would panic if the user's formatter failed. This keeps what was written until then.
fn text(arguments: fmt::Arguments<'_>) -> String {
    let mut text = String::new();
    let _ = text.write_fmt(arguments);
    text
}
