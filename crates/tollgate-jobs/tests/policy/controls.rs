use tollgate::{Every, Override, RateLimit, Semaphore, Suspension};

use super::*;

const LATEST_LOOK: Duration = Duration::from_secs(66);

fn limited(limit: u64, every: Every) -> GuardBuilder<()> {
    Guard::builder("job").with_rate_limit(RateLimit::new(limit, every), |_| "api")
}

impl World {
    async fn limit_to(&self, limit: &str) {
        let limit = Override::parse("api", limit).unwrap();
        self.gate.set_override(limit).await.unwrap();
    }

    /// The delays of so many new jobs, in whole minutes.
    async fn minutes_of(&self, jobs: usize) -> Vec<u64> {
        let mut minutes = Vec::new();
        for _ in 0..jobs {
            let (least, _) = self.snooze(&mut Envelope::default()).await;
            minutes.push((least.as_secs() + 30) / 60);
        }
        minutes
    }
}

#[tokio::test]
async fn a_suspended_job_looks_about_once_a_minute_and_never_runs_out_of_snoozes() {
    let world = World::new(limited(9, Every::Day), JobPolicy::new().max_snoozes(0));
    let suspension = Suspension::guard("job").lasting(secs(86_400));
    world.gate.suspend(suspension).await.unwrap();
    let (mut envelope, mut away) = (Envelope::default(), Duration::ZERO);
    for _ in 0..200 {
        let (least, most) = world.snooze(&mut envelope).await;
        // Its own earlier looks are spaced too, as they come all at once here.
        assert!(least <= LATEST_LOOK + secs(4), "{least:?}");
        away += most;
    }
    assert!(away > 200 * secs(20), "{away:?}");
    world.gate.unsuspend_guard("job").await.unwrap();
    assert_done(world.deliver(&envelope).await);
}

#[tokio::test]
async fn a_job_is_back_for_the_end_of_a_suspension() {
    let world = World::new(limited(9, Every::Day), JobPolicy::new().snooze(secs(600)));
    let suspension = Suspension::key("api").lasting(secs(120));
    world.gate.suspend(suspension).await.unwrap();
    assert_eq!(world.minutes_of(2).await, [2, 2]);
}

#[tokio::test]
async fn no_refusal_by_an_override_counts_or_lasts_for_a_long_window() {
    let guard = Guard::builder("job")
        .with_rate_limit(RateLimit::new(100, Every::Day).cost(2), |_| "api")
        .with_semaphore(Semaphore::new(5), |_| "api");
    let world = World::new(guard, JobPolicy::new().max_snoozes(0));
    let _running = world.hold(None).await;
    // Full, closed, used up, closed, and too small for the job's cost.
    for limit in ["1", "0", "2/day", "0/day", "1/hour"] {
        world.limit_to(limit).await;
        let mut envelope = Envelope::default();
        for _ in 0..3 {
            let (least, _) = world.snooze(&mut envelope).await;
            assert!(least <= LATEST_LOOK, "{limit}: {least:?}");
        }
        world.gate.clear_override("api").await.unwrap();
    }
    assert_done(world.deliver(&Envelope::default()).await);
}

#[tokio::test]
async fn a_held_line_keeps_its_tickets_and_its_order() {
    let hasty = OrderedLock::new().poison_pill_timeout(secs(2)).ttl(secs(2));
    let guard = limited(9, Every::Day).with_ordered_lock(hasty, |_| "line");
    let world = World::new(guard, impatient().max_snoozes(0));
    let ((_, mut first), (_, mut second)) = (world.issue().await, world.issue().await);
    let mut wait_it_out = async || {
        for _ in 0..10 {
            let (least, _) = world.snooze(&mut first).await;
            for _ in 0..least.as_secs() {
                world.snooze(&mut second).await;
                world.clock.advance(secs(1));
            }
        }
    };
    world.gate.suspend(Suspension::key("line")).await.unwrap();
    wait_it_out().await;
    // Now only the first is refused by the control.
    world.limit_to("0/day").await;
    world.gate.unsuspend("line").await.unwrap();
    wait_it_out().await;

    world.gate.clear_override("api").await.unwrap();
    world.snooze(&mut second).await;
    assert_done(world.deliver(&first).await);
    assert_done(world.deliver(&second).await);
}

#[tokio::test]
async fn a_suspended_backlog_is_spread_out_and_forgotten_with_its_suspension() {
    let world = World::new(limited(9, Every::Day), JobPolicy::new());
    world.gate.suspend(Suspension::key("api")).await.unwrap();
    let minutes = world.minutes_of(9_000).await;
    assert_eq!(minutes[0], 0);
    assert!((2..=3).contains(&minutes[8_999]), "{}", minutes[8_999]);

    world.clock.advance(secs(1));
    world.gate.suspend(Suspension::key("api")).await.unwrap();
    assert_eq!(world.minutes_of(1).await, [0]);
}

#[tokio::test]
async fn snoozes_are_spaced_by_the_limit_in_force() {
    let world = World::new(
        limited(2, Every::Minute),
        JobPolicy::new().snooze(secs(600)),
    );
    let admit = async || assert_done(world.deliver(&Envelope::default()).await);
    world.limit_to("1/min").await;
    admit().await;
    assert_eq!(world.minutes_of(4).await, [1, 2, 3, 4]);

    world.gate.clear_override("api").await.unwrap();
    admit().await;
    assert_eq!(world.minutes_of(4).await, [1, 1, 2, 2]);

    let larger = Override::rate("api", [(3, Every::Minute)]).raise(true);
    world.gate.set_override(larger).await.unwrap();
    admit().await;
    assert_eq!(world.minutes_of(4).await, [1, 1, 1, 2]);
}

struct JobWithId(String);

impl Delivery for JobWithId {
    type Output = ();

    fn attempts_spent(&self) -> u32 {
        0
    }

    fn id(&self) -> Option<String> {
        Some(self.0.clone())
    }

    async fn work(&mut self, _: Run) -> Result<(), BoxError> {
        Ok(())
    }

    fn back_off(&self, _: &BoxError) -> Option<Duration> {
        None
    }
}

#[tokio::test]
async fn a_jobs_id_is_its_label_unless_it_cannot_be_one() {
    let world = World::new(limited(9, Every::Day).history(1), JobPolicy::new());
    let long = "x".repeat(1_025);
    for (id, label) in [("job-7", Some("job-7")), ("a\0b", None), (&long, None)] {
        let job = JobWithId(id.to_owned());
        assert_done(world.jobs.deliver(&(), Envelope::default(), job).await);
        let runs = world.gate.history("job").await.unwrap();
        assert_eq!(runs[0].label.as_deref(), label);
    }
}
