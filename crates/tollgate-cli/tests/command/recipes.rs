//! The recipes in docs/command.md, run as they are printed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Instant;

use crate::sandbox::Sandbox;

/// The first shell block under `heading`.
fn recipe(heading: &str) -> String {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/command.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (_, section) = page.split_once(heading).unwrap();
    let (_, block) = section.split_once("```sh\n").unwrap();
    block.split_once("```").unwrap().0.to_owned()
}

#[test]
fn parallel_xargs_fetches_every_item_and_keeps_to_the_rate() {
    const ITEMS: usize = 25;
    const PER_SECOND: usize = 10;

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let start = Instant::now();
    let api = std::thread::spawn(move || {
        let answer = |stream: std::io::Result<std::net::TcpStream>| {
            let mut stream = stream.unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", head[0]).unwrap();
            start.elapsed()
        };
        listener
            .incoming()
            .take(ITEMS)
            .map(answer)
            .collect::<Vec<_>>()
    });

    let sandbox = Sandbox::new();
    let recipe = recipe("### `xargs -P`");
    let ran = sandbox.sh(&format!(
        "seq {ITEMS} > ids.txt; API=http://{address}\n{recipe}"
    ));
    ran.exits(0).says_nothing();

    for id in 1..=ITEMS {
        assert!(
            sandbox
                .read(&format!("{id}.json"))
                .contains(&format!("/items/{id} "))
        );
    }
    // A slow machine only delays requests, so a lower bound on each one's time always holds.
    for (index, arrival) in api.join().unwrap().into_iter().enumerate() {
        let earliest = index as f64 / PER_SECOND as f64 - 0.01;
        assert!(
            arrival.as_secs_f64() >= earliest,
            "request {index} at {arrival:?}"
        );
    }
}
