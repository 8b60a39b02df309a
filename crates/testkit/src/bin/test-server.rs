//! A test server for the tests of other languages: `test-server redis` or `test-server postgres`.
//!
//! It prints the server's URL, and stops the server when its own input ends. For Redis, each line
//! of input is `suspend`, `resume`, `kill` or `restart`, and is printed once it has been done.

use std::io::stdin;

use tollgate_testkit::{Postgres, Redis};

fn main() {
    let orders = stdin().lines().map_while(Result::ok);
    match std::env::args().nth(1).as_deref() {
        Some("redis") => serve_redis(orders),
        Some("postgres") => {
            let server = Postgres::start();
            println!("{}", server.url());
            orders.for_each(drop);
        }
        _ => panic!("usage: test-server redis|postgres"),
    }
}

fn serve_redis(orders: impl Iterator<Item = String>) {
    let mut server = Redis::start();
    println!("{}", server.url());
    for order in orders {
        match order.as_str() {
            "suspend" => server.suspend(),
            "resume" => server.resume(),
            "kill" => server.kill(),
            "restart" => server.restart(),
            _ => panic!("unknown order {order:?}"),
        }
        println!("{order}");
    }
}
