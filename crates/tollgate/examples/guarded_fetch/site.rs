//! A mock site on loopback. `/missing` is a 404, `/slow` answers when told, and the rest are pages.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// A request for `/slow`, which is answered when this is dropped.
pub type SlowRequest = Sender<()>;

pub struct MockSite {
    address: SocketAddr,
    requests: Arc<AtomicUsize>,
    slow_requests: Mutex<Receiver<SlowRequest>>,
}

impl MockSite {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (announce, slow_requests) = channel();
        let requests = Arc::default();
        let site = Self {
            address: listener.local_addr()?,
            requests: Arc::clone(&requests),
            slow_requests: Mutex::new(slow_requests),
        };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                requests.fetch_add(1, Ordering::SeqCst);
                let announce = announce.clone();
                thread::spawn(move || answer(&stream, &announce));
            }
        });
        Ok(site)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }

    /// Waits for a request for `/slow`.
    pub fn slow_request(&self) -> SlowRequest {
        let requests = self.slow_requests.lock().unwrap();
        let request = requests.recv_timeout(Duration::from_secs(60));
        request.expect("a request for /slow")
    }
}

fn answer(mut stream: &TcpStream, announce: &Sender<SlowRequest>) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: String = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.split(' ').nth(1).unwrap_or("/");
    if path == "/slow" {
        let (request, dropped) = channel();
        let _ = announce.send(request);
        let _ = dropped.recv();
    }
    match path {
        "/missing" => write!(stream, "HTTP/1.0 404 Not Found\r\n\r\n"),
        _ => write!(stream, "HTTP/1.0 200 OK\r\n\r\nthe page {path}"),
    }
}
