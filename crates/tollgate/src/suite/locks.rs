use super::*;

fn a_lock_has_one_holder_and_every_ending_frees_it(world: &World) {
    let (guard, other) = (lock("k"), world.process());
    let endings: [fn(&World, AnyPermit); 5] = [
        |world, permit| drop(world.wait(permit.succeed())),
        |world, permit| drop(world.wait(permit.fail())),
        |world, permit| drop(world.wait(permit.retry())),
        |world, permit| drop(world.wait(permit.pause(secs(9))).unwrap()),
        |_, permit| drop(permit),
    ];
    for end in endings {
        let permit = world.admitted(&guard);
        other.denied(&guard, Reason::LockHeld);
        other.succeed(&lock("another"));
        end(world, permit);
        world.settle();
        other.succeed(&guard);
    }
}

fn fences_rise_across_release_expiry_and_a_clock_that_steps_back(world: &World) {
    let guard = lock("k");
    let mut last = 0;
    let mut next_is_higher = |process: &Process| {
        let permit = process.admitted(&guard);
        let fence = permit.fence().unwrap();
        assert!(last < fence && fence < 1 << 53);
        last = fence;
        permit
    };
    drop(next_is_higher(world));
    drop(next_is_higher(world));

    let doomed = world.process();
    let _held = next_is_higher(&doomed);
    doomed.kill();
    world.jump(DAY);
    drop(next_is_higher(world));

    world.jump(DAY);
    world.succeed(&lock("sweeps"));
    world.clock.set(instant("2020-01-01T00:00:00Z"));
    drop(next_is_higher(&world.process()));
}

fn the_fence_is_that_of_the_first_declared_lock(world: &World) {
    let permit = world.admitted(&lock("z").and(Lock::new(), "a"));
    assert_eq!(permit.fence(), permit.fence_of("z"));
    assert!(permit.fence_of("a").is_some());
    assert_eq!(permit.fence_of("b"), None);
    assert_eq!(world.admitted(&Semaphore::new(1).on("s")).fence(), None);
}

fn two_locks_on_one_key_count_once(world: &World) {
    let guard = Lock::shared().on("k").and(Lock::new(), "k");
    let _permit = world.admitted(&guard);
    assert_eq!(world.status("k")[0].holder_count, 1);
    world.denied(&Lock::shared().on("k"), Reason::LockHeld);
}

fn re_entry_skips_the_line_keeps_the_fence_and_is_its_own_lease(world: &World) {
    let guard = lock("k");
    let outer = world.admitted(&guard);
    let mut waiter = world.queue(&guard);
    world.denied(world.call(&guard).owner("stranger"), Reason::LockHeld);

    let inner = world.admitted(world.call(&guard).owner(outer.owner()));
    assert_eq!(inner.fence(), outer.fence());
    world.succeed(world.call(&Lock::shared().on("k")).owner(outer.owner()));
    world.wait(outer.succeed());
    world.advance(120);
    assert!(!waiter.is_ready() && !inner.is_lost());

    let fence = inner.fence();
    drop(inner);
    assert!(waiter.admitted().fence() > fence);
}

fn shared_holders_admit_each_other_but_no_exclusive_one(world: &World) {
    let (shared, exclusive) = (Lock::shared().on("k"), lock("k"));
    let (first, second) = (world.admitted(&shared), world.admitted(&shared));
    assert!(first.fence() < second.fence());
    drop(first);
    world.denied(&exclusive, Reason::LockHeld);
    drop(second);
    let _alone = world.admitted(&exclusive);
    world.denied(&shared, Reason::LockHeld);
}

fn a_shared_owner_re_enters_past_a_waiting_writer_but_cannot_upgrade(world: &World) {
    let (shared, exclusive) = (Lock::shared().on("k"), lock("k"));
    let reader = world.admitted(&shared);
    let owner = reader.owner().to_owned();
    let mut writer = world.queue(&exclusive);

    let again = world.admitted(world.call(&shared).owner(&owner));
    assert_eq!(again.fence(), reader.fence());
    drop(reader);
    let upgrade = world.queue(world.call(&exclusive).owner(&owner)).value();
    assert!(matches!(upgrade, Err(Error::Invalid(error)) if error.to_string().contains("shared")));

    assert!(!writer.is_ready());
    drop(again);
    drop(writer.admitted());
    world.succeed(world.call(&exclusive).owner(&owner));
}

fn more_than_a_page_of_dead_readers_does_not_refuse_a_writer(world: &World) {
    let doomed = world.process();
    let reader = Lock::shared().ttl(secs(6)).on("k");
    let _dead: Vec<_> = (0..70).map(|_| doomed.admitted(&reader)).collect();
    drop(world.admitted(&Lock::shared().ttl(secs(600)).on("k")));
    doomed.kill();
    world.jump(6);
    world.succeed(&lock("k"));
}

on_every_store!(
    a_lock_has_one_holder_and_every_ending_frees_it,
    fences_rise_across_release_expiry_and_a_clock_that_steps_back,
    the_fence_is_that_of_the_first_declared_lock,
    two_locks_on_one_key_count_once,
    re_entry_skips_the_line_keeps_the_fence_and_is_its_own_lease,
    shared_holders_admit_each_other_but_no_exclusive_one,
    a_shared_owner_re_enters_past_a_waiting_writer_but_cannot_upgrade,
    more_than_a_page_of_dead_readers_does_not_refuse_a_writer,
);
