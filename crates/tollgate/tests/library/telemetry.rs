use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};
use tollgate::{Algorithm, Every, Guard, Lock, OrderedLock, RateLimit, blocking::Gate};
use tollgate_testkit::Warnings;

#[derive(Default)]
struct Counters(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl metrics::Recorder for Counters {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata) -> Counter {
        let labels: Vec<_> = key.labels().map(|label| label.value()).collect();
        let name = format!("{} {}", key.name(), labels.join(","));
        Counter::from_arc(self.0.lock().unwrap().entry(name).or_default().clone())
    }

    fn register_gauge(&self, _: &Key, _: &Metadata) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn counters_are_labelled_by_guard_and_verdict_and_never_by_key() {
    let counters = Counters::default();
    metrics::with_local_recorder(&counters, || {
        let gate = Gate::memory();
        let guard = Guard::builder("pay").with_lock(Lock::new(), |_| "order:1");
        let guard = guard.build().unwrap();
        let permit = gate.call(&guard, &()).acquire().unwrap().permit().unwrap();
        for _ in 0..2 {
            assert!(gate.call(&guard, &()).acquire().is_err());
        }
        permit.succeed();
    });
    let counters = counters.0.into_inner().unwrap();
    let counts = counters
        .iter()
        .map(|(name, count)| (&**name, count.load(SeqCst)));
    let expected = [
        ("tollgate_calls_total pay,admitted,", 1),
        ("tollgate_calls_total pay,refused,lock_held", 2),
        ("tollgate_endings_total pay,success", 1),
        ("tollgate_store_steps_total ", 4),
    ];
    assert_eq!(Vec::from_iter(counts), expected);
}

#[test]
fn what_an_observed_rule_would_refuse_is_counted_apart_from_the_calls() {
    let counters = Counters::default();
    metrics::with_local_recorder(&counters, || {
        let (gate, tried) = (Gate::memory(), RateLimit::new(1, Every::Year).observe(true));
        let guard = Guard::builder("api").with_rate_limit(tried, |_| "k");
        let guard = guard.build().unwrap();
        assert!((0..3).all(|_| gate.call(&guard, &()).acquire().is_ok()));
    });
    let counters = counters.0.into_inner().unwrap();
    let count = |name: &str| counters[name].load(SeqCst);
    assert_eq!(count("tollgate_calls_total api,admitted,"), 3);
    assert_eq!(
        count("tollgate_observed_refusals_total api,rate_limited"),
        2
    );
}

#[test]
fn a_lone_rate_in_memory_takes_the_short_cut_and_so_sends_no_step() {
    for algorithm in [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced] {
        let rate = RateLimit::new(9, Every::Second)
            .and(99, Every::Minute)
            .cost(0);
        let guard = Guard::builder("api").with_rate_limit(rate.algorithm(algorithm), |_| "k");
        let (gate, guard) = (tollgate::Gate::memory(), guard.build().unwrap());
        let counters = Counters::default();
        metrics::with_local_recorder(&counters, || {
            let call = || gate.call(&guard, &()).wait(std::time::Duration::MAX);
            assert!(pollster::block_on(call().acquire()).is_ok());
            assert!(pollster::block_on(call().detach(None)).is_ok());
        });
        let names = counters.0.into_inner().unwrap().into_keys();
        assert_eq!(
            Vec::from_iter(names),
            ["tollgate_calls_total api,admitted,"]
        );
    }
}

#[test]
fn a_ticket_skipped_by_a_failed_chain_is_a_warning() {
    let warnings = Warnings::collect();
    let gate = Gate::memory();
    let guard = Guard::builder("post").with_ordered_lock(OrderedLock::new(), |_| "ledger:9");
    let guard = guard.build().unwrap();
    let [first, second] = [(); 2].map(|()| gate.issue(&guard, &()).unwrap());
    gate.cancel_as_failed(&first).unwrap();
    let admission = gate.call(&guard, &()).ticket(&second).acquire().unwrap();
    assert!(admission.permit().is_none());

    assert!(warnings.count(&["ordered_lock_chain_failed", "ledger:9"]) > 0);
}
