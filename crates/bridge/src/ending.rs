//! Telling the store how a permit has ended.

use std::time::Duration;

use tollgate::{Error, Finish, Paused};
use tollgate_http::adapter::Ending;

use crate::operation::NOTHING;
use crate::own_ticket::OwnTicket;
use crate::{Gate, HostReply};

/// A permit that has been taken from its host, to be ended.
pub(crate) struct Taken {
    pub inner: tollgate::Permit,
    pub own_ticket: Option<Box<OwnTicket>>,
}

impl Taken {
    /// Work that was interrupted should not then wait out an outage, as other endings do.
    pub async fn give_back(self, gate: Gate) -> HostReply {
        tokio::select! {
            biased;
            _ = self.inner.retry() => {}
            // This waits for the same step, but for the store timeout at most.
            _ = gate.inner().clone().close() => {}
        }
        if let Some(mut ticket) = self.own_ticket {
            ticket.cancel_if_stray().await;
        }
        NOTHING
    }

    pub async fn finish(mut self, ending: Ending) -> Finish {
        // A failure after a lost lease counts as a retry, which leaves the ticket in line.
        let is_stray = |is_lost| ending == Ending::Retry || (ending == Ending::Failure && is_lost);
        if let Some(ticket) = &mut self.own_ticket {
            ticket.is_stray = is_stray(self.inner.is_lost());
        }
        let finish = match ending {
            Ending::Success => self.inner.succeed().await,
            Ending::Failure => self.inner.fail().await,
            Ending::Retry => self.inner.retry().await,
        };
        if let Some(error) = finish.store_error() {
            tracing::warn!(%error, "a permit's end was not recorded, so its work may run again");
        }
        if let Some(mut ticket) = self.own_ticket {
            ticket.is_stray = is_stray(finish.lease_lost().is_some());
            ticket.cancel_if_stray().await;
        }
        finish
    }

    pub async fn pause(self, max: Duration) -> Result<Paused, Error> {
        let paused = self.inner.pause(max).await;
        if let Some(mut ticket) = self.own_ticket {
            ticket.is_stray = paused.is_err();
            ticket.cancel_if_stray().await;
        }
        paused
    }
}
