//! Cleaning up, on the manual clock.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::super::connection::Connection;
use super::super::footprint::Address;
use super::super::queue::Locking;
use super::super::{Postgres, sql};
use super::{SERVER, new_schema};
use crate::ManualClock;
use crate::base::{Clock, HOUR, Micros, SECOND, Text};
use crate::protocol::{Answer, Kind, Mode, Request, Step, TicketRef, TicketTerms};
use crate::store::{Attachment, Store};

const START: Duration = Duration::from_secs(1_800_000_000);

struct Fixture {
    store: Arc<Postgres>,
    clock: ManualClock,
}

impl Fixture {
    fn new() -> Fixture {
        let clock = ManualClock::new(SystemTime::UNIX_EPOCH + START);
        let attachment = Attachment {
            gate: "gate".into(),
            wakes: Arc::default(),
            clock: Clock::Manual(clock.clone()),
        };
        let url = format!("//postgres@{}?schema={}", SERVER.address(), new_schema());
        let store = Arc::new(Postgres::new(&url, attachment).unwrap());
        Fixture { store, clock }
    }

    /// Sends the steps at once.
    async fn send(&self, steps: impl IntoIterator<Item = Step>) -> Vec<Answer> {
        let mut sendings = tokio::task::JoinSet::new();
        for step in steps {
            let (store, namespace, gate) = (self.store.clone(), Text::default(), "gate".into());
            let request = Arc::new(Request {
                namespace,
                gate,
                step,
            });
            sendings.spawn(async move { store.step(request).await.unwrap().answer });
        }
        sendings.join_all().await
    }

    /// Lets time pass, and makes one write for a sweep to ride on.
    async fn sweep_after(&self, seconds: u64) {
        self.clock.jump(Duration::from_secs(seconds));
        self.send([cool_down("other", SECOND)]).await;
    }

    fn count(&self, rows: &str) -> usize {
        let schema = &self.store.shared.settings.schema;
        let count = SERVER.sql(&format!("SELECT count(*) FROM {schema}.{rows}"));
        count.parse().unwrap()
    }
}

fn cool_down(key: &str, length: Micros) -> Step {
    let key = key.into();
    Step::CoolDown { key, length }
}

/// A ticket whose line is kept for a second.
fn issue(receipt: usize) -> Step {
    let terms = TicketTerms {
        poison_pill_timeout: SECOND,
        ttl: SECOND,
        mode: Mode::Strict,
    };
    Step::Issue {
        receipt: receipt.to_string().into(),
        blank: TicketRef::new("line".into(), 0, 0, terms),
    }
}

#[tokio::test]
async fn records_level_off_unaided_and_none_goes_before_its_time() {
    let it = Fixture::new();
    // Its second write leaves it due for a visit long before it expires.
    it.send([cool_down("kept", SECOND)]).await;
    it.send([cool_down("kept", HOUR)]).await;
    for round in 0..5 {
        let fresh = |key| cool_down(&format!("{round}:{key}"), SECOND);
        it.send((0..1_000).map(fresh)).await;
        assert!(it.count("records") <= 1_100, "round {round}");
        it.clock.jump(Duration::from_secs(2));
    }
    assert_eq!(it.count("records WHERE key = 'kept'"), 1);

    let before = it.count("records");
    it.sweep_after(2).await;
    let swept = before + 1 - it.count("records");
    assert!((1..200).contains(&swept), "one sweep dropped {swept}");
}

#[tokio::test]
async fn a_partly_swept_line_stays_dead_and_ids_still_rise_when_the_clock_steps_back() {
    let it = Fixture::new();
    let id_of = |answer: &Answer| match answer {
        Answer::Issued { id, .. } => *id,
        other => panic!("{other:?}"),
    };
    let issued = it.send((0..1_500).map(issue)).await;
    it.sweep_after(10).await;
    assert_eq!(it.count("members"), 1_500 - 1_024);

    it.clock.set(SystemTime::UNIX_EPOCH + START);
    let again = it.send([issue(1_500)]).await;
    assert!(matches!(again[0], Answer::Issued { number: 1, .. }));
    assert!(issued.iter().all(|old| id_of(old) < id_of(&again[0])));
    assert_eq!(it.count("members"), 1);
}

#[tokio::test]
async fn a_sweep_leaves_the_rows_of_a_key_that_a_step_has_locked() {
    let it = Fixture::new();
    it.send([issue(0)]).await;

    let settings = &it.store.shared.settings;
    let step_under_way = Connection::open(settings, drop).await.unwrap();
    let locking = Locking {
        locks: [Address::of("", &Kind::Ordered.of("line"))].into(),
        ..Locking::default()
    };
    let begin = sql::begin(&settings.schema, &locking);
    let untimed = begin + "SET LOCAL idle_in_transaction_session_timeout = 0";
    step_under_way.query(&untimed).await.unwrap();
    it.sweep_after(10).await;
    assert_eq!(it.count("members"), 1);

    step_under_way.commit("COMMIT").await.unwrap();
    it.sweep_after(10).await;
    assert_eq!(it.count("members"), 0);
}
