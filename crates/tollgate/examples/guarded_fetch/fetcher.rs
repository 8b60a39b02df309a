//! Cache first, then a slot, then the user's budget, and only then the network.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use tollgate::{Throttle, Throttled};

const FETCHES_AT_ONCE: Option<usize> = Some(1);
const FETCHES_PER_MINUTE: u64 = 2;
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESPONSE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FetchError {
    #[error("not a URL of the allowed site")]
    NotAllowed,
    /// About us or the user, so it is never cached.
    #[error("refused: {0}")]
    Refused(#[from] Throttled),
    /// About the target, so it is cached like a page.
    #[error("the site failed: {0}")]
    Target(String),
}

pub struct Fetcher {
    /// A throttle bounds how much is fetched, not from where. That takes an allow list.
    allowed_site: SocketAddr,
    throttle: Throttle,
    /// Pages and targets' failures. A real cache would also expire them.
    cache: Mutex<HashMap<String, Result<String, String>>>,
    clock: fn() -> SystemTime,
}

impl Fetcher {
    pub fn new(allowed_site: SocketAddr, clock: fn() -> SystemTime) -> Self {
        Self {
            allowed_site,
            throttle: Throttle::new(),
            cache: Mutex::default(),
            clock,
        }
    }

    pub fn fetch(&self, user: &str, url: &str) -> Result<String, FetchError> {
        let path = self.allowed_path(url).ok_or(FetchError::NotAllowed)?;
        if let Some(answer) = self.cache.lock().unwrap().get(path) {
            return answer.clone().map_err(FetchError::Target);
        }

        // A refusal leaves here, before anything is written to the cache.
        let now = (self.clock)();
        let throttle = &self.throttle;
        let _slot = throttle.admit_at(FETCHES_AT_ONCE, user, FETCHES_PER_MINUTE, now)?;

        let answer = get(self.allowed_site, path).map_err(|error| error.to_string());
        let mut cache = self.cache.lock().unwrap();
        cache.insert(path.to_owned(), answer.clone());
        answer.map_err(FetchError::Target)
    }

    fn allowed_path<'a>(&self, url: &'a str) -> Option<&'a str> {
        let path = url.strip_prefix(&format!("http://{}", self.allowed_site))?;
        let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic());
        (path.starts_with('/') && is_plain).then_some(path)
    }
}

fn get(site: SocketAddr, path: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect_timeout(&site, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let response = io::read_to_string(stream.take(MAX_RESPONSE_BYTES))?;
    let (head, body) = response.split_once("\r\n\r\n").unwrap_or((&response, ""));
    match head.split(' ').nth(1) {
        Some("200") => Ok(body.to_owned()),
        Some(status) => Err(io::Error::other(format!("status {status}"))),
        None => Err(io::Error::other("not an HTTP response")),
    }
}
