//! The gate's events, kept until a host's own thread can log them.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber, span};

use crate::per_process::PerProcess;

/// A host that stays away loses the later ones.
const MOST_KEPT: usize = 1_000;

static KEPT: PerProcess<Mutex<Vec<Value>>> = PerProcess::new();
static HAS_NEWS: AtomicBool = AtomicBool::new(false);
static WANTS_DEBUG: AtomicBool = AtomicBool::new(false);

/// Keeps events from now on. A second call does nothing.
pub fn listen() {
    // Made here, since a fork could catch a gate's thread in the middle of making it.
    KEPT.here();
    let _ = tracing::subscriber::set_global_default(EventCollector);
}

/// Says whether to keep debug events too, of which there is one for each verdict and ending.
#[inline]
pub fn want_debug(is_wanted: bool) {
    WANTS_DEBUG.store(is_wanted, Relaxed);
}

/// The events since the last call, as `{"level", "message", "fields", "line", "at"}`. It is cheap.
///
/// The line is the message with its fields, for a log of text.
#[inline]
pub fn take() -> Option<Value> {
    let has_news = HAS_NEWS.load(Relaxed) && HAS_NEWS.swap(false, Relaxed);
    has_news.then(|| Value::Array(std::mem::take(&mut KEPT.here().lock())))
}

#[derive(Default)]
struct EventFields(Map<String, Value>);

impl EventFields {
    fn after(&self, message: &str) -> String {
        let given = self.0.iter().filter(|(_, value)| *value != "");
        let details = Vec::from_iter(given.map(|(name, value)| match value {
            // Escaped, so that a key cannot start a line of its own or steer a terminal.
            Value::String(text) => format!("{name} {text:?}"),
            other => format!("{name} {other}"),
        }));
        match details.is_empty() {
            true => message.to_owned(),
            false => format!("{message} ({})", details.join(", ")),
        }
    }
}

impl Visit for EventFields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

struct EventCollector;

impl Subscriber for EventCollector {
    fn register_callsite(&self, site: &'static Metadata<'static>) -> Interest {
        match site.is_event() && site.target().starts_with("tollgate") {
            true => Interest::sometimes(),
            false => Interest::never(),
        }
    }

    fn enabled(&self, site: &Metadata<'_>) -> bool {
        *site.level() <= Level::INFO || WANTS_DEBUG.load(Relaxed)
    }

    fn event(&self, event: &Event<'_>) {
        let mut fields = EventFields::default();
        event.record(&mut fields);
        let message = fields.0.remove("message");
        let at = SystemTime::now().duration_since(UNIX_EPOCH);
        let data = json!({
            "level": event.metadata().level().as_str(),
            "line": fields.after(message.as_ref().and_then(Value::as_str).unwrap_or_default()),
            "message": message,
            "fields": fields.0,
            "at": at.unwrap_or_default().as_secs_f64(),
        });
        let mut kept = KEPT.here().lock();
        if kept.len() < MOST_KEPT {
            kept.push(data);
        }
        HAS_NEWS.store(true, Relaxed);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
