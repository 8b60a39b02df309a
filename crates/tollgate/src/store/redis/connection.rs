//! One connection, which carries any number of commands at once and the server's pushes.

use std::future::pending;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use redis::{Cmd, Pipeline, Value};

use super::address::Address;
use super::fault;
use super::handshake::Handshake;
use super::pipe::{Lost, Pipe};
use crate::base::{Fault, Mutex, StoreError};

/// A connection that owes a reply and brings none for this long is taken for dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

/// After this long without use, a connection may have been dropped with no word to either end.
const IDLE: Duration = Duration::from_secs(1);

/// Its next reply may then take this much longer than its handshake did, before that is looked into.
const LEEWAY: Duration = Duration::from_millis(200);

pub(super) struct Connection {
    handshake: Handshake,
    handshake_time: Duration,
    pipe: Pipe,
    is_closed: AtomicBool,
    replies: AtomicU64,
    last_used: Mutex<Instant>,
    /// Whether a script has been called over it. Locked until that first call is answered.
    pub has_scripts: tokio::sync::Mutex<bool>,
}

impl Connection {
    pub fn new(handshake: Handshake, handshake_time: Duration, pipe: Pipe) -> Connection {
        Connection {
            handshake,
            handshake_time,
            pipe,
            is_closed: false.into(),
            replies: 0.into(),
            last_used: Mutex::new(Instant::now()),
            has_scripts: false.into(),
        }
    }

    pub fn address(&self) -> &Address {
        &self.handshake.address
    }

    pub fn is_open(&self) -> bool {
        !self.is_closed.load(Relaxed) && !self.pipe.has_ended()
    }

    /// Fails every command that is on its way.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.pipe.close();
    }

    /// The value may be the server's error.
    pub async fn send(&self, command: &Cmd) -> Result<Value, StoreError> {
        self.answered(self.pipe.send(command)).await
    }

    /// A value for each command, any of which may be the server's error.
    pub async fn send_all(&self, commands: &Pipeline) -> Result<Vec<Value>, StoreError> {
        self.answered(self.pipe.send_all(commands)).await
    }

    async fn answered<T>(
        &self,
        reply: impl Future<Output = Result<T, Lost>>,
    ) -> Result<T, StoreError> {
        let outcome = match self.note_use() >= IDLE {
            true => Box::pin(self.after_idling(reply)).await,
            false => self.until_silent(reply).await,
        };
        outcome.map_err(|cause| {
            self.close();
            fault::at(self.address(), Fault::InDoubt, cause)
        })
    }

    async fn after_idling<T>(
        &self,
        reply: impl Future<Output = Result<T, Lost>>,
    ) -> Result<T, String> {
        tokio::select! {
            biased;
            outcome = self.until_silent(reply) => outcome,
            () = self.proves_dropped() => {
                Err("the connection was dropped while it was idle".to_owned())
            }
        }
    }

    async fn until_silent<T>(
        &self,
        reply: impl Future<Output = Result<T, Lost>>,
    ) -> Result<T, String> {
        let mut reply = pin!(reply);
        loop {
            let replies = self.replies();
            match tokio::time::timeout(LONGEST_SILENCE, &mut reply).await {
                Ok(Ok(value)) => {
                    self.replies.fetch_add(1, Relaxed);
                    self.note_use();
                    return Ok(value);
                }
                Ok(Err(error)) => return Err(format!("the connection was lost: {error}")),
                Err(_) if self.replies() == replies => return Err("it does not answer".to_owned()),
                Err(_) => {}
            }
        }
    }

    /// Ends if the server answers on a new connection first. One that is only slow does not.
    async fn proves_dropped(&self) {
        let replies = self.replies();
        tokio::time::sleep(self.handshake_time + LEEWAY).await;
        let is_server_up = Box::pin(self.handshake.connect()).await.is_ok();
        if !is_server_up || self.replies() != replies {
            pending().await
        }
    }

    /// Gives the time since the last use.
    fn note_use(&self) -> Duration {
        let now = Instant::now();
        now - std::mem::replace(&mut *self.last_used.lock(), now)
    }

    /// How many replies have come, which tells a slow connection from a dead one.
    pub fn replies(&self) -> u64 {
        self.replies.load(Relaxed)
    }
}
