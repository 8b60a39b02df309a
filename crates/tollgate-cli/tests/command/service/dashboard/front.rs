//! A proxy that puts the service under a path, and can hold an operator's action back.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, thread};

const PREFIX: &str = "/tools/tollgate";

pub struct Front {
    address: SocketAddr,
    actions: Arc<Mutex<()>>,
}

impl Front {
    pub fn start(service: SocketAddr) -> Front {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let front = Front {
            address: listener.local_addr().unwrap(),
            actions: Arc::default(),
        };
        let actions = front.actions.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let actions = actions.clone();
                thread::spawn(move || pass_on(&client, service, &actions));
            }
        });
        front
    }

    pub fn url(&self) -> String {
        format!("http://{}{PREFIX}/", self.address)
    }

    pub fn hold_actions(&self) -> MutexGuard<'_, ()> {
        self.actions.lock().unwrap()
    }
}

/// One request, after which the connection closes.
fn pass_on(mut client: &TcpStream, service: SocketAddr, actions: &Mutex<()>) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(client), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    if !head.lines().take(1).any(|line| line.contains(PREFIX)) {
        return client.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n");
    }
    let length = head
        .lines()
        .find_map(|it| it.strip_prefix("Content-Length: "));
    let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body)?;
    if head.starts_with("POST") {
        drop(actions.lock());
    }
    let head = head.replacen(PREFIX, "", 1).replace("keep-alive", "close");
    let mut service = TcpStream::connect(service)?;
    service.write_all(&[head.as_bytes(), &body].concat())?;
    io::copy(&mut service, &mut client).map(drop)
}
