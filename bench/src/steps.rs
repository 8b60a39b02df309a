//! Counts the steps that this process's gates send, through their `metrics` counter.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};

struct Steps(Arc<AtomicU64>);

impl metrics::Recorder for Steps {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata) -> Counter {
        match key.name() {
            "tollgate_store_steps_total" => Counter::from_arc(self.0.clone()),
            _ => Counter::noop(),
        }
    }

    fn register_gauge(&self, _: &Key, _: &Metadata) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata) -> Histogram {
        Histogram::noop()
    }
}

/// How many have been sent since this was first called.
pub fn sent() -> u64 {
    static STEPS: LazyLock<Arc<AtomicU64>> = LazyLock::new(|| {
        let steps = Arc::<AtomicU64>::default();
        metrics::set_global_recorder(Steps(steps.clone())).expect("no other row records metrics");
        steps
    });
    STEPS.load(Relaxed)
}
