//! A gate's connections, each made when first needed and again after it breaks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use redis::{InfoDict, Value};
use tokio::sync::Notify;

use super::address::Address;
use super::connection::Connection;
use super::fault;
use super::handshake::Handshake;
use super::pipe::OnMessage;
use super::url::Settings;
use crate::base::{Fault, Mutex, StoreError, step_back};
use crate::store::Attachment;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// What a connection is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    /// Steps, and wake-ups from other gates.
    Main,
    /// Steps that wait for replicas. WAIT blocks its connection, and must not hold up renewals.
    Replicated,
    Sentinel,
}

pub(super) struct Nodes {
    pub settings: Arc<Settings>,
    pub attachment: Attachment,
    /// Rung when there is cause to think that a primary has changed.
    pub doubt: Arc<Notify>,
    links: Mutex<HashMap<(Address, Lane), SharedLink>>,
    has_warned: AtomicBool,
}

/// Locked while it connects.
type SharedLink = Arc<tokio::sync::Mutex<Link>>;

#[derive(Default)]
enum Link {
    #[default]
    Untried,
    Up(Arc<Connection>),
    /// Until the pause has passed, callers get this error and the server is left alone.
    Down {
        error: StoreError,
        since: Instant,
        pause: Duration,
    },
}

impl Nodes {
    pub fn new(settings: Arc<Settings>, attachment: Attachment) -> Nodes {
        Nodes {
            settings,
            attachment,
            doubt: Arc::default(),
            links: Mutex::default(),
            has_warned: false.into(),
        }
    }

    /// Callers get the connection in the order in which they asked.
    pub async fn connection(
        &self,
        address: &Address,
        lane: Lane,
    ) -> Result<Arc<Connection>, StoreError> {
        let key = (address.clone(), lane);
        let link = self.links.lock().entry(key).or_default().clone();
        let mut link = link.lock().await;
        let pause = match &*link {
            Link::Up(connection) if connection.is_open() => return Ok(connection.clone()),
            Link::Down {
                error,
                since,
                pause,
            } if since.elapsed() < *pause => return Err(error.clone()),
            Link::Down { pause, .. } => LONGEST_PAUSE.min(2 * *pause),
            _ => SHORTEST_PAUSE,
        };
        // Looking up a name and loading certificates are no work for a caller's thread.
        step_back().await;
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.connect(address, lane));
        let connected = Box::pin(connecting).await;
        let timed_out = |_| Err(fault::at(address, Fault::Unavailable, "it does not answer"));
        let connected = connected.unwrap_or_else(timed_out).map(Arc::new);
        *link = match connected.clone() {
            Ok(connection) => Link::Up(connection),
            Err(error) => Link::Down {
                error,
                since: Instant::now(),
                pause,
            },
        };
        connected
    }

    /// Closes the connections to a server that is no longer a primary.
    pub fn leave(&self, address: &Address) {
        for lane in [Lane::Main, Lane::Replicated] {
            let link = self.links.lock().remove(&(address.clone(), lane));
            if let Some(link) = link
                && let Ok(link) = link.try_lock()
                && let Link::Up(connection) = &*link
            {
                connection.close();
            }
        }
    }

    async fn connect(&self, address: &Address, lane: Lane) -> Result<Connection, StoreError> {
        let settings = &self.settings;
        let (wakes, doubt) = (self.attachment.wakes.clone(), self.doubt.clone());
        let (login, database, on_message): (_, _, OnMessage) = match lane {
            Lane::Sentinel => (
                &settings.sentinel_login,
                0,
                Arc::new(move |_| doubt.notify_one()),
            ),
            _ => (
                &settings.login,
                settings.database,
                Arc::new(move |call| wakes.wake(call)),
            ),
        };
        let handshake = Handshake {
            settings: settings.clone(),
            address: address.clone(),
            login: login.clone(),
            database,
            on_message,
        };
        let connection = handshake.connect().await?;
        let prepared = match lane {
            Lane::Main => self.subscribe_and_look_round(&connection).await,
            Lane::Replicated => Ok(()),
            Lane::Sentinel => {
                // A Sentinel that denies this is still polled.
                let mut subscribe = redis::cmd("SUBSCRIBE");
                connection
                    .send(subscribe.arg("+switch-master"))
                    .await
                    .map(drop)
            }
        };
        // No step has been sent, so none is in doubt.
        prepared.map_err(|error| StoreError::new(Fault::Unavailable, error.to_string()))?;
        Ok(connection)
    }

    async fn subscribe_and_look_round(&self, connection: &Connection) -> Result<(), StoreError> {
        let mut commands = redis::pipe();
        let channel = format!("tollgate:wake:{}", self.attachment.gate);
        commands.cmd("SUBSCRIBE").arg(channel);
        // Hosts that deny CONFIG still allow INFO.
        commands.cmd("INFO").arg("memory");
        let mut replies = connection.send_all(&commands).await?;

        let info = replies.pop().map(redis::from_redis_value::<InfoDict>);
        let policy = info.and_then(|info| eviction_policy(&info.ok()?));
        let is_deaf = matches!(replies.pop(), Some(Value::ServerError(_)));
        if (policy.is_none() && !is_deaf) || self.has_warned.swap(true, Relaxed) {
            return Ok(());
        }
        let address = connection.address();
        if let Some(policy) = policy {
            tracing::warn!(
                "Redis at {address} has maxmemory-policy {policy}, which can drop leases that are \
                 held and periods that are done; set it to noeviction"
            );
        }
        if is_deaf {
            tracing::warn!(
                "Redis at {address} denies SUBSCRIBE to tollgate:wake:*, so waiters will be slow \
                 to wake"
            );
        }
        Ok(())
    }
}

/// The policy, if it evicts.
fn eviction_policy(info: &InfoDict) -> Option<String> {
    let policy: String = info.get("maxmemory_policy")?;
    (policy != "noeviction").then_some(policy)
}
