//! A running `tollgate serve`.

use std::fs::File;
use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};

use super::http::{self, Answer, Sent};
use crate::sandbox::{Job, Sandbox, eventually};

pub const TOKEN: &str = "an-ordinary-token-for-tests";
pub const OPERATOR_TOKEN: &str = "an-operator-token-for-tests";
pub const BOTH_TOKENS: &[(&str, &str)] = &[
    ("TOLLGATE_TOKEN", TOKEN),
    ("TOLLGATE_OPERATOR_TOKEN", OPERATOR_TOKEN),
];

/// Windows and periods are long, so that no test straddles two.
pub const POLICY: &str = r#"
store = "memory:"

[guards.refund]
lock = { key = "order:{order_id}", ttl = "10m" }

[guards.lock]
lock = { key = "{key}", ttl = "10m" }

[guards.patient]
lock = { key = "{key}", wait = "forever" }

[guards.brief]
lock = { key = "{key}", ttl = "3s" }
period = { key = "{key}", every = "year" }

[guards.tokens]
rate_limit = { key = "tokens", limits = { year = 100 }, cost = "{cost}" }

[guards.bill]
lock = { key = "bill", ttl = "10m" }
period = { key = "bill", every = "year" }

[guards.ledger]
ordered_lock = { key = "account:{account}", halt = true }
"#;

pub struct Server {
    pub job: Job,
    pub address: SocketAddr,
    pub sandbox: Sandbox,
}

impl Server {
    pub fn start() -> Server {
        Server::start_with(POLICY, &[], &[])
    }

    pub fn start_with(policy: &str, flags: &[&str], variables: &[(&str, &str)]) -> Server {
        let sandbox = Sandbox::new();
        sandbox.write("policy.toml", policy);
        let mut command = sandbox.command("tollgate");
        command
            .args(["serve", "--config", "policy.toml", "--listen", "0"])
            .args(flags)
            .envs(variables.iter().copied());
        Server::spawn(sandbox, command)
    }

    pub fn spawn(sandbox: Sandbox, mut command: Command) -> Server {
        command.stderr(File::create(sandbox.path("log")).unwrap());
        let job = Job(command.spawn().unwrap());
        let log = sandbox.await_line("log");
        let first_line = log.lines().next().unwrap();
        let (_, address) = first_line.split_once("listening on http://").expect(&log);
        Server {
            job,
            address: address.parse().unwrap(),
            sandbox,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn send_as(&self, token: &str, line: &str, body: impl AsRef<[u8]>) -> Sent {
        let bearer = format!("Bearer {token}");
        http::send(
            self.address,
            line,
            &[("authorization", &bearer)],
            body.as_ref(),
        )
    }

    pub fn begin(&self, action: &str, body: Value) -> Sent {
        self.send_as(TOKEN, &format!("POST /v1/{action}"), body.to_string())
    }

    pub fn post(&self, action: &str, body: Value) -> Answer {
        self.begin(action, body).answer()
    }

    pub fn operate(&self, action: &str, body: Value) -> Answer {
        let line = format!("POST /v1/operator/{action}");
        self.send_as(OPERATOR_TOKEN, &line, body.to_string())
            .answer()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send_as(TOKEN, &format!("GET {path}"), "").answer()
    }

    /// Takes the lock on `key`, and gives its permit.
    #[track_caller]
    pub fn hold(&self, key: &str) -> Value {
        self.post("admit", lock(key)).ok()["permit"].take()
    }

    /// Starts to wait for the lock on `key`, and waits until the line is `place` long.
    pub fn queue(&self, key: &str, place: u64) -> Sent {
        let sent = self.begin(
            "admit",
            json!({ "guard": "patient", "inputs": { "key": key } }),
        );
        self.await_waiters(place);
        sent
    }

    pub fn finish(&self, permit: &Value, outcome: &str) -> Answer {
        self.post("finish", json!({ "permit": permit, "outcome": outcome }))
    }

    pub fn keys(&self) -> Vec<Value> {
        serde_json::from_value(self.get("/v1/status").ok()["keys"].take()).unwrap()
    }

    #[track_caller]
    pub fn await_waiters(&self, count: u64) {
        let waiters = |key: &Value| key["waiter_count"].as_u64().unwrap();
        let total = || self.keys().iter().map(waiters).sum::<u64>();
        eventually("the line's length", || total() == count);
    }

    /// Starts the request, and waits until `count` requests are waiting at this replica.
    pub fn wait_with(&self, request: Value, count: u64) -> Sent {
        let sent = self.begin("admit", request);
        eventually("a waiter", || self.metric("tollgate_http_waiting") == count);
        sent
    }

    /// A counter that has yet to be shown is 0.
    pub fn metric(&self, name: &str) -> u64 {
        let text = self.get("/metrics").text;
        let value = text.lines().find_map(|line| line.strip_prefix(name));
        value.map_or(0, |value| value.trim().parse().unwrap())
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        eventually(text, || self.sandbox.read("log").contains(text));
    }
}

pub fn lock(key: &str) -> Value {
    json!({ "guard": "lock", "inputs": { "key": key } })
}

pub fn tokens(cost: u64) -> Value {
    json!({ "guard": "tokens", "inputs": { "cost": cost } })
}

pub fn ledger() -> Value {
    json!({ "guard": "ledger", "inputs": { "account": 7 } })
}

/// `body` with one more field.
pub fn with(mut body: Value, name: &str, value: impl serde::Serialize) -> Value {
    body[name] = json!(value);
    body
}
