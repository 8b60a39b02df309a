use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use tollgate_testkit::{Proxy, Redis};

struct Client(BufReader<TcpStream>);

impl Client {
    fn connect(proxy: &Proxy) -> Self {
        Self(BufReader::new(TcpStream::connect(proxy.address()).unwrap()))
    }

    /// The reply, or nothing if the connection closes or times out.
    fn ask(&mut self, command: &str) -> Option<String> {
        let request = format!("{command}\r\n");
        self.0.get_mut().write_all(request.as_bytes()).ok()?;
        self.reply()
    }

    fn reply(&mut self) -> Option<String> {
        (&mut self.0).lines().next()?.ok()
    }

    fn set_timeout(&self, timeout: Option<Duration>) {
        self.0.get_ref().set_read_timeout(timeout).unwrap();
    }
}

#[test]
fn round_trips_are_counted_and_delayed() {
    let redis = Redis::start();
    let proxy = Proxy::start(redis.address());
    let mut client = Client::connect(&proxy);
    assert_eq!(client.ask("INCR runs").unwrap(), ":1");

    let delay = Duration::from_millis(50);
    proxy.delay(delay);
    let start = Instant::now();
    assert_eq!(client.ask("INCR runs").unwrap(), ":2");
    assert!(start.elapsed() >= delay);
    assert_eq!(proxy.round_trips(), 2);
}

#[test]
fn a_request_takes_effect_though_its_reply_is_dropped() {
    let redis = Redis::start();
    let proxy = Proxy::start(redis.address());
    proxy.drop_next_reply();
    assert_eq!(Client::connect(&proxy).ask("INCR runs"), None);

    proxy.drop_reply_to("INCR");
    let mut client = Client::connect(&proxy);
    assert_eq!(client.ask("PING").unwrap(), "+PONG");
    assert_eq!(client.ask("INCR runs"), None);

    assert_eq!(Client::connect(&proxy).ask("INCR runs").unwrap(), ":3");
    assert_eq!(proxy.dropped_replies(), 2);
}

#[test]
fn a_cut_closes_old_and_new_connections_until_healed() {
    let redis = Redis::start();
    let proxy = Proxy::start(redis.address());
    let mut client = Client::connect(&proxy);
    assert_eq!(client.ask("INCR runs").unwrap(), ":1");
    proxy.cut();
    assert_eq!(client.ask("INCR runs"), None);
    assert_eq!(Client::connect(&proxy).ask("INCR runs"), None);
    proxy.heal();
    assert_eq!(Client::connect(&proxy).ask("INCR runs").unwrap(), ":2");
}

#[test]
fn a_black_hole_holds_requests_until_healed() {
    let redis = Redis::start();
    let proxy = Proxy::start(redis.address());
    let mut client = Client::connect(&proxy);
    proxy.black_hole();
    client.set_timeout(Some(Duration::from_millis(100)));
    assert_eq!(client.ask("INCR runs"), None);
    assert_eq!(redis.command(&["EXISTS", "runs"]).integer(), 0);

    proxy.heal();
    client.set_timeout(None);
    assert_eq!(client.reply().unwrap(), ":1");
}
