//! One behaviour suite for every store, on the manual clock.
//!
//! A behaviour is a function of a [`World`], listed in its file's `on_every_store!`. One that is
//! left out of the list is dead code, which fails the lints.

/// To add a store, give it a line here and a function in `backends`.
macro_rules! on_every_store {
    ($($behaviour:ident),* $(,)?) => {
        on_store!(memory: $($behaviour)*);
        #[cfg(feature = "redis")]
        on_store!(redis: $($behaviour)*);
        #[cfg(feature = "redis")]
        on_store!(redis_cluster: $($behaviour)*);
        #[cfg(feature = "sqlite")]
        on_store!(sqlite: $($behaviour)*);
        #[cfg(feature = "postgres")]
        on_store!(postgres: $($behaviour)*);
        #[cfg(feature = "postgres")]
        on_store!(pgbouncer: $($behaviour)*);
    };
}

macro_rules! on_store {
    ($store:ident: $($behaviour:ident)*) => {
        mod $store {$(
            #[test]
            fn $behaviour() {
                let backend = $crate::suite::backends::$store();
                super::$behaviour(&$crate::suite::World::new(backend));
            }
        )*}
    };
}

mod backends;
mod faulty;
mod guards;
mod world;

mod algorithms;
mod cost;
mod detached;
mod faults;
#[cfg(any(feature = "postgres", feature = "redis", feature = "sqlite"))]
mod formats;
mod late;
mod leases;
mod locks;
mod operator;
mod pauses;
mod periods;
mod random;
mod rates;
mod semaphores;
mod tickets;
mod verdicts;
mod waiting;

use std::time::Duration;

use crate::*;
use guards::*;
use world::{Process, Started, World};
