//! Just enough HTTP to send any header, and to hang up at a chosen moment.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::Value;

/// A request that has been sent. Dropping it hangs up.
pub struct Sent(pub TcpStream);

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

/// `line` is a method and a path.
pub fn send(to: SocketAddr, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Sent {
    send_raw(to, &request(to, line, headers, body))
}

fn request(to: SocketAddr, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let mut head = format!("{line} HTTP/1.1\r\ncontent-length: {}\r\n", body.len());
    if !headers.iter().any(|(name, _)| *name == "host") {
        head += &format!("host: {to}\r\n");
    }
    for (name, value) in headers {
        head += &format!("{name}: {value}\r\n");
    }
    [head.as_bytes(), b"\r\n", body].concat()
}

pub fn send_raw(to: SocketAddr, bytes: &[u8]) -> Sent {
    let mut stream = TcpStream::connect(to).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(90)))
        .unwrap();
    stream.write_all(bytes).unwrap();
    Sent(stream)
}

impl Sent {
    /// Sends another request on this connection, once the last one is answered.
    pub fn send_next(&mut self, line: &str, body: &[u8]) {
        let request = request(self.0.peer_addr().unwrap(), line, &[], body);
        self.0.write_all(&request).unwrap();
    }

    /// Whether the server has answered or hung up.
    pub fn has_answer(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        let peeked = self.0.peek(&mut [0]);
        self.0.set_nonblocking(false).unwrap();
        !peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    pub fn answer(&self) -> Answer {
        let mut reader = BufReader::new(&self.0);
        let mut lines = reader.by_ref().lines().map(Result::unwrap);
        let status = lines.next().expect("the server hung up")[9..12].parse();
        let header = |line: String| {
            let (name, value) = line.split_once(':').unwrap();
            (name.to_lowercase(), value.trim().to_owned())
        };
        let mut answer = Answer {
            status: status.unwrap(),
            headers: lines
                .take_while(|line| !line.is_empty())
                .map(header)
                .collect(),
            text: String::new(),
            json: Value::Null,
        };
        let length = answer.header("content-length").unwrap().parse().unwrap();
        reader
            .take(length)
            .read_to_string(&mut answer.text)
            .unwrap();
        answer.json = serde_json::from_str(&answer.text).unwrap_or_default();
        answer
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers.find_map(|(sent, value)| (sent == name).then_some(value.as_str()))
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn problem(self, status: u16, reason: &str) -> Answer {
        let found = (self.status, self.json["reason"].as_str());
        assert_eq!(found, (status, Some(reason)), "{}", self.text);
        assert_eq!(
            self.header("content-type"),
            Some("application/problem+json")
        );
        self
    }

    #[track_caller]
    pub fn names(self, cause: &str) {
        let detail = self.json["detail"].as_str().unwrap();
        assert!(detail.contains(cause), "no {cause:?} in {detail:?}");
    }
}
