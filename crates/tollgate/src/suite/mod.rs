//! One behaviour suite for every store and both kinds of permit, on the manual clock.
//!
//! A behaviour is a function of a [`World`], listed in its file's `on_every_store!`. One that is
//! left out of the list is dead code, which fails the lints. It runs as `STORE::NAME` with
//! in-process permits, and as `STORE::detached::NAME` with detached ones. A list may end with
//! `@in_process_only` or `@detached_only`, and then the behaviours that concern that kind alone.

/// To add a store, give it a line here and a function in `backends`.
macro_rules! on_every_store {
    ($($list:tt)*) => {
        on_store!(memory: $($list)*);
        #[cfg(feature = "redis")]
        on_store!(redis: $($list)*);
        #[cfg(feature = "redis")]
        on_store!(redis_cluster: $($list)*);
        #[cfg(feature = "sqlite")]
        on_store!(sqlite: $($list)*);
        #[cfg(feature = "postgres")]
        on_store!(postgres: $($list)*);
        #[cfg(feature = "postgres")]
        on_store!(pgbouncer: $($list)*);
    };
}

macro_rules! on_store {
    (
        $store:ident: $($shared:ident,)*
        $(@in_process_only $($in_process:ident,)+)?
        $(@detached_only $($detached:ident,)+)?
    ) => {
        mod $store {
            $(one_test!($store, InProcess, $shared, super::$shared);)*
            $($(one_test!($store, InProcess, $in_process, super::$in_process);)+)?

            mod detached {
                $(one_test!($store, Detached, $shared, super::super::$shared);)*
                $($(one_test!($store, Detached, $detached, super::super::$detached);)+)?
            }
        }
    };
}

macro_rules! one_test {
    ($store:ident, $kind:ident, $name:ident, $behaviour:path) => {
        #[test]
        fn $name() {
            use $crate::suite::{PermitKind, World, backends};

            $behaviour(&World::new(backends::$store(), PermitKind::$kind));
        }
    };
}

mod backends;
mod client;
mod faulty;
mod guards;
mod permits;
mod world;

mod algorithms;
mod closed_keys;
mod controls;
mod cost;
mod debouncing;
mod detached;
mod exact_actions;
mod faults;
#[cfg(any(feature = "postgres", feature = "redis", feature = "sqlite"))]
mod formats;
mod history;
mod late;
mod latest;
mod leases;
mod locks;
mod observing;
mod once;
mod operator;
mod overdue;
mod overload;
mod overrides;
mod own_requests;
mod pacing;
mod pauses;
mod periods;
mod places;
mod prefetch;
mod priority;
mod random;
mod random_lines;
mod rates;
mod semaphores;
mod stale_lines;
mod stopping;
mod suspensions;
mod tickets;
mod verdicts;
mod waiting;

use std::time::Duration;

use crate::base::limits;
use crate::*;
use guards::*;
use permits::{Acquired, AnyPermit, PermitKind};
use world::{Process, Started, World};
