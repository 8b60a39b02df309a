//! Calls that come to a latest with no ticket, and so issue their own request.

use super::latest::requests;
use super::*;

fn debounced() -> Guard {
    Latest::new().debounce(secs(10)).on("k")
}

fn newest_number(world: &World) -> u64 {
    requests(world).newest.unwrap().number()
}

fn of_several_calls_the_last_runs_and_the_others_are_skipped(world: &World) {
    let guard = debounced();
    let mut earlier = world.start(world.acquiring(&guard));
    for _ in 0..3 {
        world.advance(9);
        assert!(!earlier.is_ready());
        let later = world.start(world.acquiring(&guard));
        earlier.denied(Reason::Superseded);
        earlier = later;
    }
    world.advance(10);
    drop(earlier.admitted());
}

fn it_waits_for_ever_at_each_rule_unless_a_wait_is_given(world: &World) {
    let held = world.admitted(&lock("busy"));
    let impatient = Latest::new().wait(Duration::ZERO).on("k");
    world.denied(&impatient.and(Lock::new(), "busy"), Reason::LockHeld);
    let guard = Latest::new().on("k").and(Lock::new(), "busy");
    world.denied(world.call(&guard).wait(Duration::ZERO), Reason::LockHeld);
    let [ticket] = world.issue(&guard);
    world.denied((&guard, &ticket), Reason::LockHeld);

    let mut waiter = world.start(world.acquiring(&guard));
    world.advance(100);
    assert!(!waiter.is_ready());
    world.wait(held.succeed());
    drop(waiter.admitted());
}

fn its_refusal_carries_the_ticket_and_presenting_that_is_no_new_request(world: &World) {
    let guard = debounced();
    let waiter = world.start(world.acquiring(world.call(&guard).wait(secs(4))));
    world.advance(4);
    let refusal = waiter.denied(Reason::Debouncing);
    assert_eq!(refusal.retry_after(), Some(secs(6)));
    world.advance(6);
    world.succeed((&guard, refusal.ticket().unwrap()));
}

fn a_call_that_goes_leaves_its_key_unserved_unless_an_earlier_request_can_run(world: &World) {
    let guard = debounced();
    let come_and_go = || {
        drop(world.queue(&guard));
        world.settle();
    };
    come_and_go();
    assert!(requests(world).unserved);

    let [earlier] = world.issue(&guard);
    come_and_go();
    world.advance(10);
    world.succeed((&guard, &earlier));
    assert!(!requests(world).unserved);

    let [earlier] = world.issue(&guard);
    world.advance(10);
    let running = world.admitted((&guard, &earlier));
    come_and_go();
    world.wait(running.succeed());
    assert!(requests(world).unserved);
}

fn a_resend_is_no_new_request(world: &World) {
    world.link().drops_next_reply = true;
    let _first = world.queue(&debounced());
    world.link().holds_next_request = true;
    let _second = world.queue(&debounced());
    let third = world.queue(&debounced());
    world.deliver_held_request();
    assert_eq!(newest_number(world), 3);
    world.advance(10);
    drop(third.admitted());
}

fn a_check_issues_nothing_and_gives_the_verdict_of_a_new_request(world: &World) {
    let plain = Latest::new().on("k");
    assert!(matches!(world.check(&plain), Verdict::Admitted(_)));
    assert!(world.status("").is_empty());

    let [ticket] = world.issue(&plain);
    let refusal = |guard: &Guard| match world.check(guard) {
        Verdict::Refused(why) if why.ticket().is_none() => (why.reason(), why.retry_after()),
        verdict => panic!("{verdict:?}"),
    };
    assert_eq!(refusal(&debounced()), (Reason::Debouncing, Some(secs(10))));
    let _running = world.admitted((&plain, &ticket));
    assert_eq!(refusal(&plain), (Reason::LatestRunning, None));
}

fn a_call_that_is_dropped_cancels_its_request(world: &World) {
    let [queued] = world.issue(&Latest::new().on("k"));
    drop(world.queue(&debounced()));
    world.settle();
    world.succeed((&debounced(), &queued));
}

fn a_request_that_its_caller_never_heard_of_is_cancelled(world: &World) {
    let [queued] = world.issue(&Latest::new().on("k"));
    let slow = world.process();
    slow.link().reply_delay = secs(3);
    let call = slow.queue(&debounced());
    slow.link().reply_delay = Duration::ZERO;
    world.advance(2);
    assert!(matches!(call.value(), Err(Error::Store(_))));
    world.succeed((&debounced(), &queued));
}

fn taking_back_a_request_that_never_arrived_supersedes_nothing(world: &World) {
    let unheard = world.process();
    unheard.link().is_hung = true;
    let call = unheard.queue(&debounced());
    let issue = unheard.start(unheard.gate.issue(&debounced(), &()));
    world.advance(2);
    assert!(call.value().is_err() && issue.value().is_err());

    let waiter = world.queue(&debounced());
    unheard.link().is_hung = false;
    world.advance(10);
    assert_eq!(newest_number(world), 1);
    drop(waiter.admitted());
}

fn a_repeated_request_id_is_one_request_for_as_long_as_it_waits_or_runs(world: &World) {
    let latest = Latest::new().debounce(secs(600)).lease_ttl(secs(3_600));
    let guard = latest.stop_older(true).on("k");
    let ask = |process: &Process| {
        let call = process.call(&guard).wait(Duration::ZERO);
        process.wait(call.detach(Some("id")))
    };
    for _ in 0..3 {
        assert!(matches!(ask(&world.process()), Err(Error::Refused(_))));
        world.jump(200);
    }
    assert!(ask(world).is_ok());
    world.jump(600);
    assert!(ask(world).is_ok());
    assert_eq!(newest_number(world), 1);
}

fn a_revised_plan_keeps_its_request(world: &World) {
    let handle = WaitHandle::new(Duration::ZERO, Duration::MAX);
    let waiter = world.start(world.call(&debounced()).detach_with(None, Some(&handle)));
    world.advance(5);
    let revised = debounced().and(Lock::new(), "added");
    handle.revise(world.call(&revised)).unwrap();
    world.advance(5);
    assert!(waiter.value().unwrap().permit().unwrap().fence().is_some());
    assert_eq!(newest_number(world), 1);
}

on_every_store!(
    of_several_calls_the_last_runs_and_the_others_are_skipped,
    it_waits_for_ever_at_each_rule_unless_a_wait_is_given,
    its_refusal_carries_the_ticket_and_presenting_that_is_no_new_request,
    a_call_that_goes_leaves_its_key_unserved_unless_an_earlier_request_can_run,
    a_resend_is_no_new_request,
    a_check_issues_nothing_and_gives_the_verdict_of_a_new_request,
    a_call_that_is_dropped_cancels_its_request,
    a_request_that_its_caller_never_heard_of_is_cancelled,
    taking_back_a_request_that_never_arrived_supersedes_nothing,
    @detached_only
    a_repeated_request_id_is_one_request_for_as_long_as_it_waits_or_runs,
    a_revised_plan_keeps_its_request,
);
