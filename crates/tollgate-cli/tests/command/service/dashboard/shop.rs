//! A service whose store the command shares, and a namespace with something of each kind in it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::service::http::Sent;
use crate::service::server::{POLICY, Server, ledger, with};

pub const FILE: &str = "sqlite:state.db";

const GUARDS: &str = r#"
[guards.refund]
lock = { key = "order:{order_id}", ttl = "10m" }

[guards.ledger]
ordered_lock = { key = "account:{account}", halt = true }

[guards.charge]
rate_limit = { key = "stripe", limits = { year = 600 }, cost = 140 }

[guards.render]
lock = { key = "video:{video}", ttl = "10m" }
semaphore = { key = "encoders", limit = 2, ttl = "10m" }

[guards.backup]
period = { key = "backup", every = "day", due = "1ms" }
history = 20

[guards.search]
rate_limit = { key = "search:{user}", limits = { year = 1 }, observe = true }

[guards.reindex]
latest = { key = "catalogue" }
"#;

/// With the guards that most tests of the service have.
pub fn plain(store: &str) -> Server {
    serve(store, &POLICY.replace(r#"store = "memory:""#, ""))
}

pub fn serve(store: &str, guards: &str) -> Server {
    let policy = format!("store = {store:?}\nnamespace = 'shop'\nstore_timeout = '60s'\n{guards}");
    let server = Server::start_with(&policy, &[], &[]);
    let policy = policy.replace(FILE, "sqlite:~/state.db");
    server.sandbox.write(".config/tollgate/config.toml", policy);
    server
}

pub fn day(days_ago: i64) -> String {
    let instant = Timestamp::now() - SignedDuration::from_hours(24 * days_ago);
    instant.to_string()[.."2026-05-15".len()].to_owned()
}

/// Gives the backup a success on each of those days.
pub fn back_up(server: &Server, days_ago: impl IntoIterator<Item = i64>) {
    let days = Vec::from_iter(days_ago.into_iter().map(day)).join(" ");
    let run = "tollgate run --period backup=day --period-at $day -- true";
    let script = format!("for day in {days}; do {run} || exit; done");
    server.sandbox.sh(&script).exits(0);
}

/// Fails the first of four tickets of `account:7`, and gives them all.
pub fn halt_a_line(server: &Server) -> [Value; 4] {
    let tickets = [(); 4].map(|()| server.post("tickets", ledger()).ok()["ticket"].take());
    let running = server.post("admit", with(ledger(), "ticket", &tickets[0]));
    server.finish(&running.ok()["permit"], "failure").ok();
    tickets
}

pub struct Shop {
    pub server: Server,
    pub tickets: [Value; 4],
    _waiters: Vec<Sent>,
}

pub fn busy(store: &str) -> Shop {
    let server = serve(store, GUARDS);
    let call = |guard, inputs, label| json!({ "guard": guard, "inputs": inputs, "label": label });
    let admit = |call| server.post("admit", call).ok();
    let wait = |call, count| server.wait_with(with(call, "wait_ms", 60_000), count);

    back_up(&server, [8, 7, 6, 5, 3, 2, 1]);
    let failing = "tollgate run --guard backup -- false";
    server.sandbox.sh(failing).exits(1);
    let tickets = halt_a_line(&server);
    server.post("tickets", json!({ "guard": "reindex" })).ok();
    admit(json!({ "guard": "charge" }));
    for _ in 0..4 {
        admit(call("search", json!({ "user": "ada" }), ""));
    }
    let lower =
        json!({ "key": "stripe", "limit": "200/year", "why": "their incident", "by": "mia" });
    server.operate("override", lower).ok();
    let stop = json!({ "guard": "charge", "why": "INC-204", "by": "mia", "for_ms": 3_600_000 });
    server.operate("suspend", stop).ok();

    let refund = |label| call("refund", json!({ "order_id": 1042 }), label);
    let render = |video, label| call("render", json!({ "video": video }), label);
    admit(refund("web-1"));
    admit(render(1, "gpu-1"));
    admit(render(2, "gpu-2"));
    let waiters = vec![
        wait(refund("web-2"), 1),
        wait(refund("web-3"), 2),
        wait(render(3, "gpu-3"), 3),
    ];
    Shop {
        server,
        tickets,
        _waiters: waiters,
    }
}
