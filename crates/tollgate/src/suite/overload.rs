//! More calls than the store can answer in time, and what they leave to clean up.

use super::*;

on_every_store!(
    what_cannot_be_answered_in_time_is_never_sent,
    holders_are_served_while_admissions_queue,
    holders_are_served_while_clean_up_queues,
    holders_steps_are_sent_however_slow_the_answers,
    a_page_of_status_may_take_longer_than_the_timeout,
    only_quick_answers_let_more_be_sent_at_once,
    clean_up_asks_a_dead_store_once_a_second_and_then_gives_up,
    clean_up_catches_up_when_the_store_is_back,
    new_clean_up_does_not_wait_behind_steps_that_have_failed,
);

const CROWD: usize = 500;

fn crowd(process: &Process, wait: Duration) -> Vec<Started<'static, Acquired>> {
    crowd_of(process, wait, lock)
}

fn crowd_of(
    process: &Process,
    wait: Duration,
    guard: fn(&str) -> Guard,
) -> Vec<Started<'static, Acquired>> {
    let call = |index| process.call(&guard(&format!("k{index}"))).wait(wait);
    let begin = |index| Started::begin(process, process.acquiring(call(index)));
    (0..CROWD).map(begin).collect()
}

fn what_cannot_be_answered_in_time_is_never_sent(world: &World) {
    world.link().reply_delay = Duration::from_millis(1_200);
    // They hold no lease, so there are no renewals to count.
    let calls = crowd_of(world, Duration::ZERO, |key| per_minute(1).on(key));
    world.advance(2);
    let decisions: Vec<_> = calls.into_iter().map(Started::value).collect();
    let is_shed =
        |it: &&Result<_, _>| matches!(it, Err(Error::Store(error)) if error.is_transient());
    let shed = decisions.iter().filter(is_shed).count();
    let admitted = decisions.iter().filter(|it| it.is_ok()).count();
    assert!(shed > 0 && shed + admitted == CROWD);
    // One more goes alone, to learn whether the store is still slow.
    assert_eq!(world.link().sendings, admitted + 1);
}

fn holders_are_served_while_admissions_queue(world: &World) {
    let renewing = world.admitted(&Lock::new().ttl(secs(1)).on("renewing"));
    let finishing = world.admitted(&lock("finishing"));
    world.link().is_hung = true;
    let mut calls = crowd(world, Duration::ZERO);
    world.link().is_hung = false;

    assert!(world.wait(finishing.succeed()).is_recorded());
    let before = world.link().sendings;
    assert!(before < CROWD / 2 && !calls.last_mut().unwrap().is_ready());
    world.advance(1);
    assert!(!renewing.is_lost());
}

fn holders_are_served_while_clean_up_queues(world: &World) {
    let finishing = world.admitted(&lock("busy"));
    let waiters = crowd_of(world, secs(60), |_| lock("busy"));
    world.link().is_hung = true;
    drop(waiters);
    world.link().is_hung = false;

    assert!(Started::begin(world, finishing.succeed()).is_ready());
}

fn holders_steps_are_sent_however_slow_the_answers(world: &World) {
    let admit = |index| world.admitted(&lock(&format!("k{index}")));
    let permits = Vec::from_iter((0..CROWD).map(admit));
    world.link().reply_delay = Duration::from_millis(1_200);
    let finish = |permit: AnyPermit| Started::begin(world, permit.succeed());
    let _finishes = Vec::from_iter(permits.into_iter().map(finish));
    world.clock.advance(Duration::from_millis(1_300));
    assert!(world.process().status("k").is_empty());
}

fn a_page_of_status_may_take_longer_than_the_timeout(world: &World) {
    let _calls = crowd_of(world, Duration::ZERO, |key| per_minute(9).on(key));
    world.link().reply_delay = Duration::from_millis(600);
    let mut page = Started::begin(world, world.gate.status_page("k", None, 2 * CROWD));
    for _ in 0..30 {
        if !page.is_ready() {
            world.advance(1);
        }
    }
    assert!(page.value().unwrap().keys.len() > CROWD / 2);
}

fn only_quick_answers_let_more_be_sent_at_once(world: &World) {
    let three_waves = |reply_delay| {
        let process = world.process();
        process.link().reply_delay = reply_delay;
        let _calls = crowd_of(&process, Duration::ZERO, |key| per_minute(9).on(key));
        let waves = [(); 3].map(|()| {
            let wave = std::mem::take(&mut process.link().sendings);
            world.clock.advance(reply_delay);
            wave
        });
        // Lets the rest through, so that none is left to clean up.
        process.link().reply_delay = Duration::ZERO;
        world.advance(1);
        waves
    };
    // Of the first wave, only the last step was sent with every turn in use.
    let [first, second, third] = three_waves(Duration::from_millis(100));
    assert_eq!(second, first + 1);
    assert!(third > first * 3 / 2, "{third} after {first}");
    assert_eq!(three_waves(Duration::from_millis(400)), [first; 3]);
}

fn clean_up_asks_a_dead_store_once_a_second_and_then_gives_up(world: &World) {
    world.link().is_hung = true;
    let _calls = crowd(world, secs(1));
    world.link().is_cut = true;
    world.advance(5);
    let before = world.link().sendings;
    world.advance(30);
    assert!((25..=30).contains(&(world.link().sendings - before)));

    world.advance(30);
    let before = world.link().sendings;
    world.advance(600);
    assert_eq!(world.link().sendings, before);
    world.wait(world.gate.clone().close()).unwrap();
}

fn clean_up_catches_up_when_the_store_is_back(world: &World) {
    world.link().reply_delay = secs(3);
    let _calls = crowd(world, Duration::ZERO);
    world.link().reply_delay = Duration::ZERO;
    world.link().is_cut = true;
    world.advance(10);
    let observer = world.process();
    assert!(!observer.status("k").is_empty());

    world.link().is_cut = false;
    world.advance(2);
    assert!(observer.status("k").is_empty());
}

fn new_clean_up_does_not_wait_behind_steps_that_have_failed(world: &World) {
    let _holder = world.admitted(&lock("busy"));
    let call = world.call(&lock("busy")).wait(secs(60));
    let waiter = Started::begin(world, world.acquiring(call));
    world.link().is_hung = true;
    let _calls = crowd(world, secs(1));
    world.link().is_cut = true;
    world.advance(5);

    // As when they are for another shard, which is still down.
    *world.link() = Default::default();
    drop(waiter);
    world.settle();
    assert_eq!(world.link().sendings, 1);
    assert_eq!(world.status("busy")[0].waiter_count, 0);

    // Its success says nothing of that shard, so their retries still go singly.
    world.link().is_hung = true;
    let before = world.link().sendings;
    world.advance(3);
    let sendings = world.link().sendings - before;
    assert!(sendings < 10, "{sendings} sendings");
}
