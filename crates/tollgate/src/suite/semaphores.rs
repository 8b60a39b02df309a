use super::*;

fn fill(process: &Process, semaphore: Semaphore) -> Vec<AnyPermit> {
    let guard = semaphore.on("k");
    std::iter::from_fn(|| process.acquire(&guard).ok()?.permit())
        .take(200)
        .collect()
}

fn a_semaphore_admits_exactly_its_limit(world: &World) {
    let mut permits = fill(world, Semaphore::new(70));
    assert_eq!(permits.len(), 70);
    permits.truncate(68);
    assert_eq!(fill(&world.process(), Semaphore::new(70)).len(), 2);
}

fn weights_add_up_to_the_limit(world: &World) {
    let heavy = fill(world, Semaphore::new(10).weight(4));
    let light = fill(world, Semaphore::new(10));
    assert_eq!((heavy.len(), light.len()), (2, 2));
    drop(heavy);
    assert_eq!(fill(world, Semaphore::new(10).weight(8)).len(), 1);
}

fn changing_the_limit_keeps_what_is_used_and_evicts_nobody(world: &World) {
    let old = fill(world, Semaphore::new(5));
    let raised = fill(world, Semaphore::new(7));
    assert_eq!((old.len(), raised.len()), (5, 2));
    assert!(fill(world, Semaphore::new(3)).is_empty());
    world.advance(120);
    assert!(!old.iter().chain(&raised).any(|permit| permit.is_lost()));
    drop(old);
    assert_eq!(fill(world, Semaphore::new(3)).len(), 1);
}

fn crashes_and_late_releases_never_change_the_capacity(world: &World) {
    let frozen = world.process();
    let stale = fill(&frozen, Semaphore::new(40));
    frozen.link().is_cut = true;
    world.jump(60);
    let fresh = fill(world, Semaphore::new(40));
    assert_eq!(fresh.len(), 40);

    frozen.link().is_cut = false;
    drop(stale);
    frozen.settle();
    assert!(fill(world, Semaphore::new(40)).is_empty());
}

fn the_largest_weights_are_counted_exactly(world: &World) {
    let most = 1_000_000_000_000_000;
    let _nearly = world.admitted(&Semaphore::new(most).weight(most - 1).on("k"));
    assert!(fill(world, Semaphore::new(most).weight(most)).is_empty());
    assert_eq!(fill(world, Semaphore::new(most)).len(), 1);
}

fn two_semaphores_on_one_key_count_once_at_the_lower_limit_and_higher_weight(world: &World) {
    let guard = Semaphore::new(9).weight(2).on("k");
    let guard = guard.and(Semaphore::new(5), "k");
    let _held = [world.admitted(&guard), world.admitted(&guard)];
    world.denied(&guard, Reason::SemaphoreFull);
    assert_eq!(fill(world, Semaphore::new(5)).len(), 1);
}

fn without_auto_extend_a_slot_ends_at_its_ttl(world: &World) {
    let guard = Semaphore::new(1).auto_extend(false).on("k");
    let permit = world.admitted(&guard);
    world.clock.advance(secs(60) - TICK);
    assert!(permit.is_lost());
    world.denied(&guard, Reason::SemaphoreFull);
    world.clock.advance(TICK);
    world.succeed(&guard);
}

on_every_store!(
    a_semaphore_admits_exactly_its_limit,
    weights_add_up_to_the_limit,
    changing_the_limit_keeps_what_is_used_and_evicts_nobody,
    crashes_and_late_releases_never_change_the_capacity,
    the_largest_weights_are_counted_exactly,
    two_semaphores_on_one_key_count_once_at_the_lower_limit_and_higher_weight,
    without_auto_extend_a_slot_ends_at_its_ttl,
);
