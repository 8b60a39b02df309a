//! A running `tollgate serve`, and just enough HTTP to hold its connections.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::compare::Result;

const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Service {
    process: Child,
    address: String,
    policy: NamedTempFile,
    log: Lines<BufReader<ChildStderr>>,
}

impl Service {
    pub fn start(policy_text: &str) -> Result<Service> {
        Service::start_on("memory:", policy_text)
    }

    pub fn start_on(store: &str, policy_text: &str) -> Result<Service> {
        let policy = NamedTempFile::new()?;
        std::fs::write(&policy, policy_text)?;
        let mut command = Command::new(crate::commands::shipped()?);
        command.args(["serve", "--listen", "0", "--store", store, "--config"]);
        command.arg(policy.path()).env_clear();
        let mut process = command.stderr(Stdio::piped()).spawn()?;
        let mut service = Service {
            log: BufReader::new(process.stderr.take().ok_or("no stderr")?).lines(),
            address: String::new(),
            process,
            policy,
        };
        let line = service.log.next().ok_or("the service did not start")??;
        let (_, address) = line.split_once("listening on http://").ok_or(&*line)?;
        service.address = address.to_owned();
        Ok(service)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn reload(&self, policy_text: &str) -> Result<()> {
        std::fs::write(&self.policy, policy_text)?;
        let mut kill = Command::new("kill");
        kill.arg("-HUP").arg(self.process.id().to_string());
        if !kill.status()?.success() {
            return Err("the service has ended".into());
        }
        Ok(())
    }

    /// Sends a request on a new connection. `line` is its method and path.
    pub fn send(&self, line: &str, body: &str) -> Result<Connection> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
        let length = body.len();
        let head = format!("{line} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}");
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        Ok(Connection(stream))
    }

    pub fn post(&self, action: &str, body: &Value) -> Result<Connection> {
        self.send(&format!("POST /v1/{action}"), &body.to_string())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Connection(TcpStream);

impl Connection {
    /// The reply's body, which is an error unless its status is 200.
    pub fn text(&self) -> Result<String> {
        let mut reader = BufReader::new(&self.0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if reader.read_line(&mut head)? == 0 {
                return Err("the service hung up".into());
            }
        }
        let mut lines = head.lines();
        let length = lines.find_map(|line| line.strip_prefix("content-length: "));
        let mut body = String::new();
        let length = length.ok_or("the reply has no length")?.parse()?;
        reader.take(length).read_to_string(&mut body)?;
        if !head.starts_with("HTTP/1.1 200") {
            return Err(body.into());
        }
        Ok(body)
    }

    pub fn json(&self) -> Result<Value> {
        Ok(self.text()?.parse()?)
    }
}
