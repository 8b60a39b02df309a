//! Release 0.1 and today's build on one store, as in a fleet that upgrades a host at a time.
//!
//! `scripts/compat` builds the two commands and runs this. A scenario is a function of two
//! [`Host`](host::Host)s, listed in its file's `both_ways_on_every_store!`. Its guards are in
//! `policy.toml`.

macro_rules! both_ways_on_every_store {
    ($($scenario:ident),* $(,)?) => {
        both_ways!(sqlite: $($scenario)*);
        both_ways!(redis: $($scenario)*);
        both_ways!(redis_cluster: $($scenario)*);
        both_ways!(postgres: $($scenario)*);
    };
}

macro_rules! both_ways {
    ($store:ident: $($scenario:ident)*) => {
        mod $store {$(
            mod $scenario {
                use $crate::host::{Build, Host};
                use $crate::store::Store;

                fn play(first: Build, second: Build) {
                    let store = Store::$store();
                    Host::new(Build::Today, &store).leave_controls_and_history();
                    super::super::$scenario(&Host::new(first, &store), &Host::new(second, &store));
                }

                #[test]
                fn release_first() {
                    play(Build::Release, Build::Today);
                }

                #[test]
                fn today_first() {
                    play(Build::Today, Build::Release);
                }
            }
        )*}
    };
}

/// Plays `scenario(release, today)`, in which the two builds cannot swap their parts.
macro_rules! on_every_store {
    ($scenario:ident) => {
        on_every_store!($scenario: sqlite, redis, redis_cluster, postgres);
    };
    ($scenario:ident: $($store:ident),*) => {$(
        #[test]
        fn $store() {
            use crate::host::Build::{Release, Today};
            let store = crate::store::Store::$store();
            $scenario(&Host::new(Release, &store), &Host::new(Today, &store));
        }
    )*};
}

mod host;
#[path = "../../../tollgate-cli/tests/command/service/http.rs"]
#[expect(dead_code, reason = "the command's own tests use the rest")]
mod http;
mod json;
mod run;
mod scenarios;
mod service;
mod store;
