//! A running `tollgate serve`.

use std::fs;
use std::net::SocketAddr;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tollgate_testkit::wait_until;

use crate::host::Host;
use crate::http::{self, Answer, Sent};
use crate::run::Process;

pub struct Service {
    address: SocketAddr,
    _process: Process,
}

impl Service {
    pub fn start(host: &Host, variables: &[(&str, &str)]) -> Service {
        let log = NamedTempFile::new().unwrap();
        let mut serve = host.command("serve --listen 127.0.0.1:0");
        serve
            .envs(variables.iter().copied())
            .stderr(log.reopen().unwrap());
        let process = Process(serve.spawn().unwrap());

        let logged = || fs::read_to_string(log.path()).unwrap();
        wait_until("the service logs a line", || logged().contains('\n'));
        let logged = logged();
        let first_line = logged.lines().next().unwrap();
        let (_, address) = first_line
            .split_once("listening on http://")
            .expect(&logged);
        Service {
            address: address.parse().unwrap(),
            _process: process,
        }
    }

    /// Sends a request, and does not wait for its answer.
    pub fn begin(&self, action: &str, body: &Value) -> Sent {
        let line = format!("POST /v1/{action}");
        http::send(self.address, &line, &[], body.to_string().as_bytes())
    }

    pub fn post(&self, action: &str, body: &Value) -> Answer {
        self.begin(action, body).answer()
    }

    /// Gives the permit of a call that must be admitted.
    #[track_caller]
    pub fn admit(&self, call: &Value) -> Value {
        self.post("admit", call).ok()["permit"].take()
    }

    pub fn renew(&self, permit: &Value) -> Answer {
        self.post("renew", &json!({ "permit": permit }))
    }

    pub fn finish(&self, permit: &Value, outcome: &str) -> Answer {
        self.post("finish", &json!({ "permit": permit, "outcome": outcome }))
    }

    /// Finishes a permit that must still hold its leases.
    #[track_caller]
    pub fn finish_held(&self, permit: &Value, outcome: &str) {
        assert_eq!(self.finish(permit, outcome).ok()["lease_lost"], false);
    }

    /// Gives the paused run.
    #[track_caller]
    pub fn pause(&self, permit: &Value) -> Value {
        let body = json!({ "permit": permit, "max_ms": 3_600_000 });
        self.post("pause", &body).ok()["paused"].take()
    }

    pub fn resume(&self, paused: &Value) -> Answer {
        self.post("resume", &json!({ "paused": paused }))
    }

    #[track_caller]
    pub fn settle(&self, permit: &Value, key: &str, actual: u64) {
        let body = json!({ "permit": permit, "key": key, "actual": actual });
        self.post("settle", &body).ok();
    }
}
