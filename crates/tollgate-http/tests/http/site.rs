//! A server for a test, and what the tests share.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::{MethodRouter, get};
use http::request::Parts;
use http_body_util::channel::{Channel, Sender};
use reqwest::Response;
use tokio::sync::mpsc;
use tollgate::Gate;

pub struct Site(pub String);

impl Site {
    pub async fn serve(app: Router) -> Site {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let app = app.into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listener, app).into_future());
        Site(url)
    }

    pub async fn get(&self, path: &str, headers: &[(&str, &str)]) -> Response {
        let mut request = client().get(format!("{}{path}", self.0));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        request.send().await.unwrap()
    }

    pub async fn get_as(&self, user: &str, path: &str) -> Response {
        self.get(path, &[("user", user)]).await
    }
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub fn user(request: &Parts) -> Option<String> {
    Some(request.headers.get("user")?.to_str().ok()?.to_owned())
}

pub fn ok() -> MethodRouter {
    get(|| async { "ok" })
}

/// A route whose bodies each last until the test drops their sender.
pub fn streams() -> (MethodRouter, mpsc::UnboundedReceiver<Sender<Bytes>>) {
    let (senders, receiver) = mpsc::unbounded_channel();
    let route = get(move || {
        let (sender, body) = Channel::<Bytes>::new(1);
        senders.send(sender).unwrap();
        async { Body::new(body) }
    });
    (route, receiver)
}

pub fn number(response: &Response, header: &str) -> u64 {
    let value = response.headers()[header].to_str().unwrap();
    value.parse().unwrap()
}

/// The status and reason of a layer's own answer.
pub async fn problem(response: Response) -> (u16, String) {
    let status = response.status().as_u16();
    let content_type = &response.headers()["content-type"];
    assert_eq!(content_type, "application/problem+json");
    let body: serde_json::Value = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
    assert_eq!(body["status"], status);
    (status, body["reason"].as_str().unwrap().to_owned())
}

/// Waits until the gate has this many holders and waiters in all.
pub async fn await_counts(gate: &Gate, holders: u64, waiters: u64) {
    let start = Instant::now();
    loop {
        let keys = gate.status("").await.unwrap().keys;
        let held: u64 = keys.iter().map(|key| key.holder_count).sum();
        let waiting: u64 = keys.iter().map(|key| key.waiter_count).sum();
        if (held, waiting) == (holders, waiters) {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(30), "{keys:#?}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
