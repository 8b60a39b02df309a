//! One connection, which carries any number of commands at once and the server's pushes.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Cmd, Pipeline, ProtocolVersion, PushInfo, PushKind, RedisConnectionInfo,
    RedisResult, Value,
};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio_rustls::TlsConnector;

use super::fault;
use super::url::{Address, Login, TlsFiles};
use crate::base::{Fault, StoreError};
use crate::store::tls::{Check, Roots, Tls};

/// A connection that owes a reply and brings none for this long is taken for dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

/// Hears each message on a channel that the connection has subscribed to.
pub(super) type OnMessage = Arc<dyn Fn(&str) + Send + Sync>;

pub(super) struct Connection {
    pub address: Address,
    multiplexed: MultiplexedConnection,
    driver: AbortHandle,
    is_closed: AtomicBool,
    replies: AtomicU64,
    /// Whether a script has been called over it. Locked until that first call is answered.
    pub has_scripts: Mutex<bool>,
}

pub(super) struct Handshake<'a> {
    pub address: &'a Address,
    pub tls: Option<&'a TlsFiles>,
    pub login: &'a Login,
    pub database: u32,
    pub on_message: OnMessage,
}

impl Handshake<'_> {
    pub async fn connect(self) -> Result<Connection, StoreError> {
        let address = self.address;
        let failed = |error: io::Error| {
            // That is how rustls reports a certificate that it will not trust.
            let fault = match error.kind() {
                io::ErrorKind::InvalidData => Fault::Unusable,
                _ => Fault::Unavailable,
            };
            fault::at(address, fault, format_args!("cannot connect: {error}"))
        };
        let stream = TcpStream::connect((address.host.as_str(), address.port)).await;
        let stream = stream.map_err(failed)?;
        stream.set_nodelay(true).map_err(failed)?;
        let Some(files) = self.tls else {
            return self.log_in(stream).await;
        };
        let check = Check::IssuerAndName(files.ca.clone().map_or(Roots::System, Roots::File));
        let identity = files.cert.clone().zip(files.key.clone());
        let config = Tls { check, identity }.load();
        let config = config.map_err(|error| fault::at(address, Fault::Unusable, error))?;
        let name = ServerName::try_from(address.host.to_string());
        let name = name.map_err(|error| fault::at(address, Fault::Unusable, error))?;
        let stream = TlsConnector::from(Arc::new(config)).connect(name, stream);
        self.log_in(stream.await.map_err(failed)?).await
    }

    async fn log_in(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Connection, StoreError> {
        let mut info = RedisConnectionInfo::default()
            .set_protocol(ProtocolVersion::RESP3)
            .set_db(self.database.into())
            .set_skip_set_lib_name();
        if let Some(username) = &self.login.username {
            // Without a password the driver would stay the default user.
            info = info.set_username(username).set_password("");
        }
        if let Some(password) = &self.login.password {
            info = info.set_password(password);
        }
        let on_message = self.on_message;
        let config = AsyncConnectionConfig::new()
            .set_response_timeout(None)
            .set_push_sender(move |push: PushInfo| {
                if let (PushKind::Message, [_, Value::BulkString(text)]) = (push.kind, &*push.data)
                {
                    on_message(&String::from_utf8_lossy(text));
                }
                Ok::<(), Infallible>(())
            });
        let opened = MultiplexedConnection::new_with_config(&info, stream, config).await;
        let (multiplexed, driver) =
            opened.map_err(|error| fault::handshake(self.address, &error))?;
        Ok(Connection {
            address: self.address.clone(),
            multiplexed,
            driver: tokio::spawn(driver).abort_handle(),
            is_closed: false.into(),
            replies: 0.into(),
            has_scripts: Mutex::new(false),
        })
    }
}

impl Connection {
    pub fn is_open(&self) -> bool {
        !self.is_closed.load(Relaxed) && !self.driver.is_finished()
    }

    /// Fails every command that is on its way.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.driver.abort();
    }

    /// The value may be the server's error.
    pub async fn send(&self, command: &Cmd) -> Result<Value, StoreError> {
        let mut multiplexed = self.multiplexed.clone();
        self.answered(multiplexed.send_packed_command(command))
            .await
    }

    /// A value for each command, any of which may be the server's error.
    pub async fn send_all(&self, commands: &Pipeline) -> Result<Vec<Value>, StoreError> {
        let mut multiplexed = self.multiplexed.clone();
        let sent = multiplexed.send_packed_commands(commands, 0, commands.len());
        self.answered(sent).await
    }

    async fn answered<T>(
        &self,
        reply: impl Future<Output = RedisResult<T>>,
    ) -> Result<T, StoreError> {
        let mut reply = pin!(reply);
        let cause = loop {
            let replies = self.replies();
            match tokio::time::timeout(LONGEST_SILENCE, &mut reply).await {
                Ok(Ok(value)) => {
                    self.replies.fetch_add(1, Relaxed);
                    return Ok(value);
                }
                Ok(Err(error)) => break format!("the connection was lost: {error}"),
                Err(_) if self.replies() == replies => break "it does not answer".to_owned(),
                Err(_) => {}
            }
        };
        self.close();
        Err(fault::at(&self.address, Fault::InDoubt, cause))
    }

    /// How many replies have come, which tells a slow connection from a dead one.
    pub fn replies(&self) -> u64 {
        self.replies.load(Relaxed)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}
