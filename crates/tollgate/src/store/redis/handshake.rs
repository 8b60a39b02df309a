//! Opening a connection: the socket, TLS and logging in.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::Value;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::address::Address;
use super::connection::Connection;
use super::fault;
use super::pipe::{OnMessage, Pipe};
use super::url::{Login, Settings};
use crate::base::{Fault, StoreError};
use crate::store::tls::{Conventions, Tls};

/// Firewalls and load balancers forget a connection that is idle for a minute or more.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(30))
    .with_interval(Duration::from_secs(5));

#[derive(Clone)]
pub(super) struct Handshake {
    pub settings: Arc<Settings>,
    pub address: Address,
    pub login: Login,
    pub database: u32,
    pub on_message: OnMessage,
}

impl Handshake {
    pub async fn connect(&self) -> Result<Connection, StoreError> {
        if !self.login.may_be_password {
            return self.dial().await;
        }
        let with = |username, password, database| Handshake {
            login: Login {
                username,
                password,
                may_be_password: false,
            },
            database,
            ..self.clone()
        };
        let as_user = with(self.login.username.clone(), None, self.database);
        let as_password = with(None, self.login.username.clone(), self.database);
        // A server that needs no password accepts any, and one that needs one logs wrong users.
        let (first, second) = match with(None, None, 0).dial().await {
            Ok(_) => (as_user, as_password),
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => (as_password, as_user),
        };
        match first.dial().await {
            Err(error) if fault::is_wrong_login(&error) => second.dial().await,
            outcome => outcome,
        }
    }

    async fn dial(&self) -> Result<Connection, StoreError> {
        let began = Instant::now();
        let failed = |error| fault::dialling(&self.address, &error);
        match &self.address {
            Address::Tcp { host, port } => {
                let stream = open_tcp(host, *port).await.map_err(failed)?;
                match &self.settings.tls {
                    Some(tls) => {
                        let stream = self.secure(tls, stream).await?;
                        self.log_in(tokio::io::split(stream), began).await
                    }
                    None => self.log_in(stream.into_split(), began).await,
                }
            }
            #[cfg(unix)]
            Address::Socket { path } => {
                let stream = tokio::net::UnixStream::connect(path.as_str()).await;
                self.log_in(stream.map_err(failed)?.into_split(), began)
                    .await
            }
            #[cfg(not(unix))]
            Address::Socket { .. } => {
                let cause = "this system has no Unix sockets";
                Err(fault::at(&self.address, Fault::Unusable, cause))
            }
        }
    }

    async fn secure(
        &self,
        tls: &Tls,
        stream: TcpStream,
    ) -> Result<TlsStream<TcpStream>, StoreError> {
        let unusable = |cause: String| fault::at(&self.address, Fault::Unusable, cause);
        let hosts = self.hosts_on_certificate().into_iter();
        let mut names = hosts.filter_map(|host| ServerName::try_from(host.to_owned()).ok());
        let name = names.next();
        let name = name.ok_or_else(|| unusable("TLS cannot check a host of that name".into()))?;
        let config = tls.load_with(Conventions {
            other_names: names.collect(),
            chosen_needs_no_name: true,
            if_untrusted: "name it or its authority with ca=FILE in the URL, \
                           or turn the check off with verify=none",
            if_misnamed: "verify=ca in the URL checks the authority alone",
        });
        let connector = TlsConnector::from(Arc::new(config.map_err(unusable)?));
        let stream = connector.connect(name, stream).await;
        stream.map_err(|error| fault::securing(&self.address, &error))
    }

    /// Any of them will do, and the first is the one that the server is asked for.
    ///
    /// A node or a Sentinel often names a server by an address that no certificate has.
    fn hosts_on_certificate(&self) -> Vec<&str> {
        let own = self.address.host();
        let mut hosts = vec![own];
        let in_url = self.settings.addresses.iter().map(Address::host);
        if in_url.clone().all(|host| host != own) {
            hosts.extend(in_url);
            hosts.sort_by_key(|host| host.parse::<IpAddr>().is_ok());
        }
        hosts
    }

    async fn log_in(
        &self,
        (reader, writer): (
            impl AsyncRead + Unpin + Send + 'static,
            impl AsyncWrite + Send + 'static,
        ),
        began: Instant,
    ) -> Result<Connection, StoreError> {
        let mut commands = redis::pipe();
        commands.cmd("HELLO").arg(3);
        let (username, password) = (
            self.login.username.as_deref(),
            self.login.password.as_deref(),
        );
        if username.or(password).is_some() {
            commands.arg("AUTH").arg(username.unwrap_or("default"));
            commands.arg(password.unwrap_or_default());
        }
        if self.database != 0 {
            commands.cmd("SELECT").arg(self.database);
        }
        let pipe = Pipe::new(reader, writer, self.on_message.clone());
        let may_lack_tls =
            self.settings.tls.is_none() && matches!(self.address, Address::Tcp { .. });
        // Each in turn, since a full server gives one refusal and hangs up.
        for reply in Vec::from_iter(commands.cmd_iter().map(|command| pipe.send(command))) {
            let lost = |error| fault::handshake(&self.address, &error, may_lack_tls);
            if let Value::ServerError(error) = reply.await.map_err(lost)? {
                return Err(fault::refusal(&self.address, &error));
            }
        }
        Ok(Connection::new(self.clone(), began.elapsed(), pipe))
    }
}

async fn open_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
    Ok(stream)
}
