//! Actions that name their target, and the listings that an operator finds it in.

use super::*;
use crate::operating::{Entry, Target, Versioned};

fn release(world: &World, rule: RuleKind, holder: &str, force: bool) -> u64 {
    let release = world
        .gate
        .release_exactly(Some(rule), "k", Some(holder), force);
    world.wait(release).unwrap()
}

fn first_holder(world: &World) -> String {
    world.status("k")[0].holders[0].id.clone()
}

fn a_release_of_a_holder_that_has_gone_spares_its_successor(world: &World) {
    for force in [false, true] {
        let first = world.admitted(world.call(&lock("k")).owner("worker"));
        let shown = first_holder(world);
        world.wait(first.succeed());
        let successor = world.admitted(world.call(&lock("k")).owner("worker"));
        assert_eq!(release(world, RuleKind::Lock, &shown, force), 0);
        world.advance(30);
        assert!(!successor.is_lost());

        assert_eq!(
            release(world, RuleKind::Lock, &first_holder(world), force),
            1
        );
        world.advance(20);
        assert!(successor.is_lost());
    }
}

fn a_release_of_one_holder_among_others_stops_that_one(world: &World) {
    let shared = [Semaphore::new(12).on("k"), Lock::shared().on("k")];
    for (rule, guard) in [RuleKind::Semaphore, RuleKind::Lock]
        .into_iter()
        .zip(shared)
    {
        let (mut permits, mut ids) = (Vec::new(), Vec::new());
        // More than Redis keeps in the key's own record.
        for _ in 0..12 {
            permits.push(world.admitted(&guard));
            ids.push(world.status("k")[0].holders.last().unwrap().id.clone());
        }
        assert_eq!(release(world, rule, &ids[3], false), 1);
        assert_eq!(release(world, rule, &ids[7], true), 1);
        let holders = world.status("k").remove(0).holders;
        let revoked = Vec::from_iter(holders.iter().filter(|it| it.revoked).map(|it| &it.id));
        assert_eq!((holders.len(), revoked), (11, vec![&ids[3]]));

        world.advance(30);
        let lost = Vec::from_iter((0..12).filter(|index| permits[*index].is_lost()));
        assert_eq!(lost, [3, 7]);
        drop(permits);
        world.settle();
        assert!(world.status("k").is_empty());
    }
}

fn shown_keys(world: &World) -> Vec<Versioned> {
    let entries = world.wait(world.gate.entries("k")).unwrap();
    let keys = world.gate.read_entries(&entries, Entry::USUAL_ROWS);
    world.wait(keys).unwrap()
}

fn reset_as_seen(world: &World, shown: &Versioned) -> bool {
    let entries = match &shown.period {
        Some(period) => Entry::of_bucket("k", &period.bucket),
        None => Entry::all_of("k"),
    };
    let mut entries = entries.unwrap();
    entries.retain(|entry| entry.rule() == shown.rule);
    let reset = world.gate.reset_exactly(&entries, Some(&shown.version));
    world.wait(reset).unwrap()
}

fn a_reset_does_nothing_to_what_came_after_it_was_shown(world: &World) {
    let (line, latest) = (OrderedLock::new().halt(true).on("k"), Latest::new().on("k"));
    let mut permits = Vec::new();
    let changes: [&mut dyn FnMut(); 4] = [
        &mut || drop(world.issue::<1>(&line)),
        &mut || drop(world.issue::<1>(&latest)),
        &mut || {
            world.advance(1);
            world.wait(world.gate.cool_down("k", secs(600))).unwrap();
        },
        &mut || permits.push(world.admitted(&Semaphore::new(9).on("k"))),
    ];
    for change in changes {
        change();
        let shown = shown_keys(world).remove(0);
        change();
        assert!(!reset_as_seen(world, &shown), "{shown:?}");

        let shown = shown_keys(world).remove(0);
        // Time, and the renewals that it brings, are no change.
        world.advance(25);
        assert!(reset_as_seen(world, &shown), "{shown:?}");
        assert!(world.status("k").is_empty());
    }
}

fn a_reset_is_not_overtaken_between_its_look_and_its_step(world: &World) {
    let (line, other) = (OrderedLock::new().halt(true).on("k"), world.process());
    let [_first] = world.issue(&line);
    let (shown, entries) = (shown_keys(world).remove(0), Entry::all_of("k").unwrap());
    let entries = Vec::from_iter(entries.into_iter().filter(|it| it.rule() == shown.rule));
    world.link().reply_delay = secs(1) / 100;
    let reset = world.start(world.gate.reset_exactly(&entries, Some(&shown.version)));
    world.link().reply_delay = secs(0);
    let [_second] = other.issue(&line);
    world.advance(1);
    assert!(!reset.value().unwrap());
    let line = other.status("k").remove(0).ordered_lock.unwrap();
    assert_eq!(line.ticket_count, 2);
}

fn a_reset_of_one_bucket_leaves_the_others_and_a_later_run(world: &World) {
    let guard = daily().on("k");
    world.succeed(&guard);
    world.jump(DAY);
    world.succeed(&guard);
    let today = shown_keys(world).remove(1);
    assert!(reset_as_seen(world, &today));
    let rerun = world.admitted(&guard);
    assert!(!reset_as_seen(world, &today));
    world.advance(30);
    assert!(!rerun.is_lost());
    assert!(world.status("k")[0].period.as_ref().unwrap().done);
    assert!(Entry::of_bucket("k", "2:2026-05-15").is_err());
}

fn a_control_that_was_set_after_it_was_shown_is_neither_lifted_nor_replaced(world: &World) {
    let replace = |why: &str, seen_at| {
        let suspension = Suspension::key("k").why(why);
        world
            .wait(world.gate.suspend_as_seen(suspension, Some(seen_at)))
            .unwrap()
    };
    let lift = |seen_at| {
        let lifting = world.gate.lift_as_seen(&[Target::Key], "k", Some(seen_at));
        world.wait(lifting).unwrap()
    };
    let first = replace("first", std::time::UNIX_EPOCH).unwrap();
    assert!(replace("unaware", std::time::UNIX_EPOCH).is_none());
    world.advance(1);
    let second = replace("second", first.set_at).unwrap();
    assert!(!lift(first.set_at));
    let refusal = world.denied(&lock("k"), Reason::Suspended);
    assert_eq!(refusal.control().unwrap().why.as_deref(), Some("second"));
    assert!(lift(second.set_at));
    assert!(replace("unaware of the lifting", second.set_at).is_none());
    assert!(replace("third", std::time::UNIX_EPOCH).is_some());
}

fn the_listing_of_lines_has_every_key_that_is_waited_for_and_no_idle_one(world: &World) {
    let guards = [
        lock("lock"),
        Semaphore::new(1).on("slots"),
        daily().on("period"),
        Once::new(secs(60)).on("once"),
        per_minute(1).on("rate"),
    ];
    let _held = guards.each_ref().map(|guard| world.admitted(guard));
    let [_ticket] = world.issue(&OrderedLock::new().on("tickets"));
    let [_request] = world.issue(&Latest::new().on("latest"));
    let listed = || {
        let entries = world.wait(world.gate.entries_with_lines("")).unwrap();
        Vec::from_iter(entries.iter().map(Entry::key)).join(" ")
    };
    assert_eq!(listed(), "latest tickets");
    let _waiters = guards.each_ref().map(|guard| world.queue(guard));
    assert_eq!(listed(), "latest lock once period rate slots tickets");
}

fn a_key_can_be_read_past_its_first_page(world: &World) {
    let (slots, line) = (Semaphore::new(40).on("k"), OrderedLock::new().on("k"));
    let _held = [(); 40].map(|()| world.admitted(&slots));
    let _waiters = [(); 41].map(|()| world.queue(&slots));
    let _tickets: [_; 42] = world.issue(&line);
    let entries = world.wait(world.gate.entries("k")).unwrap();
    let whole = world.wait(world.gate.read_entries(&entries, 100)).unwrap();
    assert_eq!(whole[0].ordered_lock.as_ref().unwrap().tickets.len(), 42);
    assert_eq!((whole[1].holders.len(), whole[1].waiters.len()), (40, 41));
    assert_eq!(whole[0].version, shown_keys(world)[0].version);
}

fn a_renewal_among_many_holders_is_no_change_and_a_new_holder_is(world: &World) {
    let slots = Semaphore::new(50).on("k");
    let mut held = Vec::from_iter((0..40).map(|_| world.admitted(&slots)));
    let entries = world.wait(world.gate.entries("k")).unwrap();
    let read = || {
        let mut whole = world.wait(world.gate.read_entries(&entries, 100)).unwrap();
        whole.remove(0)
    };
    world.advance(10);
    held.extend((0..10).map(|_| world.admitted(&slots)));
    let shown = read();
    world.wait(held.pop().unwrap().succeed());
    held.push(world.admitted(&slots));
    assert!(!reset_as_seen(world, &shown));

    let shown = read();
    // The first forty are renewed, and so come after the last ten.
    world.advance(15);
    assert_ne!(read().holders[0].id, shown.holders[0].id);
    assert!(reset_as_seen(world, &shown));
}

on_every_store!(
    a_release_of_a_holder_that_has_gone_spares_its_successor,
    a_release_of_one_holder_among_others_stops_that_one,
    a_reset_does_nothing_to_what_came_after_it_was_shown,
    a_reset_is_not_overtaken_between_its_look_and_its_step,
    a_reset_of_one_bucket_leaves_the_others_and_a_later_run,
    a_control_that_was_set_after_it_was_shown_is_neither_lifted_nor_replaced,
    the_listing_of_lines_has_every_key_that_is_waited_for_and_no_idle_one,
    a_key_can_be_read_past_its_first_page,
    a_renewal_among_many_holders_is_no_change_and_a_new_holder_is,
);
