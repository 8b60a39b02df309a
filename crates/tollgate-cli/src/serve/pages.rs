//! What is not the API: the files built into the binary, health and metrics.

use hyper::StatusCode;
use hyper::header::{CONTENT_SECURITY_POLICY, HeaderValue};
use metrics::gauge;
use serde_json::json;
use tollgate::Gate;

use super::reply::{self, Problem, Reply, Response};
use super::service::Service;

/// Nothing from elsewhere, no inline code, and no framing by a page that could steer a click.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub struct File {
    pub path: &'static str,
    content_type: &'static str,
    text: &'static str,
}

macro_rules! file {
    ($path:expr, $content_type:expr, $source:expr) => {
        File {
            path: $path,
            content_type: $content_type,
            text: include_str!($source),
        }
    };
    ($name:literal, $content_type:expr) => {
        file!(
            concat!("/dashboard/", $name),
            $content_type,
            concat!("dashboard/", $name)
        )
    };
}

const SCRIPT: &str = "text/javascript; charset=utf-8";

pub const FILES: &[File] = &[
    file!("/", "text/html; charset=utf-8", "dashboard/index.html"),
    file!("/openapi.json", "application/json", "openapi.json"),
    file!("icon.svg", "image/svg+xml"),
    file!("style.css", "text/css; charset=utf-8"),
    file!("actions.js", SCRIPT),
    file!("address.js", SCRIPT),
    file!("api.js", SCRIPT),
    file!("controls.js", SCRIPT),
    file!("dialog.js", SCRIPT),
    file!("dom.js", SCRIPT),
    file!("freshness.js", SCRIPT),
    file!("main.js", SCRIPT),
    file!("notices.js", SCRIPT),
    file!("parts.js", SCRIPT),
    file!("rows.js", SCRIPT),
    file!("strips.js", SCRIPT),
    file!("words.js", SCRIPT),
    file!("views/controls.js", SCRIPT),
    file!("views/guards.js", SCRIPT),
    file!("views/key.js", SCRIPT),
    file!("views/keys.js", SCRIPT),
    file!("views/now.js", SCRIPT),
];

impl File {
    pub fn response(&self) -> Response {
        let mut response = reply::content(self.content_type, self.text);
        let policy = HeaderValue::from_static(POLICY);
        response
            .headers_mut()
            .insert(CONTENT_SECURITY_POLICY, policy);
        response
    }
}

/// It needs no token, so the cause goes to the log alone.
pub async fn health(gate: &Gate) -> Reply {
    if gate.ping().await.is_err() {
        let status = StatusCode::SERVICE_UNAVAILABLE;
        return Err(Problem::new(
            status,
            "store_error",
            "the store does not answer",
        ));
    }
    reply::json(&json!({ "status": "ok" }))
}

pub async fn metrics(service: &Service) -> Response {
    let policy = service.policy();
    let from_store = service.guard_gauges.render(&service.gate, &policy).await;
    gauge!("tollgate_http_connections").set(service.room.seats_taken() as f64);
    gauge!("tollgate_http_waiting").set(service.waiters.count() as f64);
    let text = service.metrics.render() + &from_store;
    reply::content("text/plain; version=0.0.4; charset=utf-8", text)
}
