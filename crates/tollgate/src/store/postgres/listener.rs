//! The connection on which other gates' wake-ups arrive.
//!
//! Nothing depends on it: the gate's poll reports an outage, and wakes whoever is missed here.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{sleep, timeout};
use tokio_postgres::Notification;

use super::connection::Connection;
use super::settings::Listen;
use super::{Shared, sql};
use crate::base::{StoreError, Text};

/// A gate that has had waiters will probably have more.
const LINGER: Duration = Duration::from_secs(30);

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Stopped,
    Starting,
    Listening,
    /// Switched off, behind a pooler, or cut off for now.
    Deaf,
}

/// Its task ends when this is dropped.
#[derive(Default)]
pub(super) struct Listener {
    is_needed: Sender<bool>,
    phase: Sender<Phase>,
    /// Keeps the steps that `start_before` holds up in their order.
    #[cfg(test)]
    turn: tokio::sync::Mutex<()>,
}

impl Phase {
    fn is_ready(&self) -> bool {
        matches!(self, Phase::Listening | Phase::Deaf)
    }
}

impl Listener {
    pub fn set_needed(&self, is_needed: bool) {
        self.is_needed.send_replace(is_needed);
    }

    /// Whether it hears as well as it is going to.
    pub fn is_ready(&self) -> bool {
        self.phase.borrow().is_ready()
    }

    /// Starts to listen for a call that is already in line, and so may miss its wake-up meanwhile.
    pub fn start_for(&self, shared: &Arc<Shared>, call: &Text) {
        let ready = self.start(shared);
        let (wakes, call) = (shared.attachment.wakes.clone(), call.clone());
        tokio::spawn(async move {
            if ready.await == Some(Phase::Listening) {
                wakes.wake(&call);
            }
        });
    }

    /// On a manual clock, the extra attempt that `start_for` causes would come at a random moment.
    #[cfg(test)]
    pub async fn start_before(&self, shared: &Arc<Shared>, request: &crate::protocol::Request) {
        if let crate::base::Clock::Manual(_) = shared.attachment.clock
            && let crate::protocol::Step::Admit(admit) = &request.step
            && !admit.waits_on.is_empty()
        {
            let _turn = self.turn.lock().await;
            self.start(shared).await;
        }
    }

    fn start(&self, shared: &Arc<Shared>) -> impl Future<Output = Option<Phase>> + use<> {
        // Every caller is on the gate's one thread.
        if *self.phase.borrow() == Phase::Stopped {
            self.phase.send_replace(Phase::Starting);
            let is_needed = self.is_needed.subscribe();
            tokio::spawn(run(shared.clone(), self.phase.clone(), is_needed));
        }
        let mut phase = self.phase.subscribe();
        async move { Some(*phase.wait_for(Phase::is_ready).await.ok()?) }
    }
}

async fn run(shared: Arc<Shared>, phase: Sender<Phase>, mut is_needed: Receiver<bool>) {
    let last_phase = tokio::select! {
        () = listen_if_possible(&shared, &phase) => Phase::Deaf,
        () = long_unneeded(&mut is_needed) => Phase::Stopped,
    };
    phase.send_replace(last_phase);
}

async fn long_unneeded(is_needed: &mut Receiver<bool>) {
    while is_needed.wait_for(|is| !is).await.is_ok() {
        let needed_again = timeout(LINGER, is_needed.wait_for(|is| *is));
        if !matches!(needed_again.await, Ok(Ok(_))) {
            return;
        }
    }
}

async fn listen_if_possible(shared: &Shared, phase: &Sender<Phase>) {
    if shared.settings.listen == Listen::Never {
        return;
    }
    loop {
        match subscribe(shared).await {
            Ok(Some(connection)) => {
                phase.send_replace(Phase::Listening);
                connection.closed().await;
            }
            Ok(None) => return,
            Err(error) => tracing::debug!(%error, "cannot listen for wake-ups"),
        }
        phase.send_replace(Phase::Deaf);
        sleep(RECONNECT_PAUSE).await;
    }
}

/// `None` behind a pooler, where LISTEN would stay with a session that is lent to others.
async fn subscribe(shared: &Shared) -> Result<Option<Connection>, StoreError> {
    let wakes = shared.attachment.wakes.clone();
    let wake = move |notification: Notification| {
        if let Ok(call) = hex::decode(notification.payload()) {
            wakes.wake(&Text::from_utf8_lossy(&call));
        }
    };
    let started_at = Instant::now();
    let connection = Connection::open(&shared.settings, wake).await?;
    if shared.settings.listen == Listen::UnlessPooled {
        // A session that is older than this connection is a pooler's.
        let age = "SELECT extract(epoch FROM clock_timestamp() - backend_start) \
                   FROM pg_stat_get_activity(pg_backend_pid())";
        let rows = connection.query(age).await?;
        let age = rows.first().and_then(|row| row.get(0)?.parse::<f64>().ok());
        if age.is_some_and(|age| age > started_at.elapsed().as_secs_f64()) {
            return Ok(None);
        }
    }
    let listen = sql::listen(&shared.attachment.gate);
    connection.query(&listen).await?;
    Ok(Some(connection))
}
