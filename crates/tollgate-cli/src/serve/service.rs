//! What every request shares.

use std::sync::{Arc, PoisonError, RwLock};

use metrics::counter;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio_util::sync::CancellationToken;
use tollgate::{Gate, Policy};

use super::access::Access;
use super::board::Board;
use super::guard_gauges::GuardGauges;
use super::limits::Limits;
use super::room::Room;
use super::waiters::Waiters;
use crate::output;
use crate::report::Failure;
use crate::settings::Settings;

pub struct Service {
    pub gate: Gate,
    pub access: Access,
    pub limits: Limits,
    pub waiters: Waiters,
    pub room: Room,
    pub draining: CancellationToken,
    pub metrics: PrometheusHandle,
    pub guard_gauges: GuardGauges,
    pub board: Board,
    settings: Settings,
    policy: RwLock<Arc<Policy>>,
}

impl Service {
    pub fn new(settings: Settings, access: Access, limits: Limits) -> Result<Service, Failure> {
        let policy = settings.clone().load_for_service()?;
        let metrics = PrometheusBuilder::new().install_recorder();
        let seats = limits.max_connections as usize;
        Ok(Service {
            gate: policy.gate()?,
            access,
            limits,
            // Waiters must leave connections for the work that they wait on.
            waiters: Waiters::new(seats / 2),
            room: Room::new(seats, limits.keep_alive),
            draining: CancellationToken::new(),
            metrics: metrics.expect("nothing else installs a recorder"),
            guard_gauges: GuardGauges::default(),
            board: Board::default(),
            settings,
            policy: RwLock::new(Arc::new(policy)),
        })
    }

    pub fn policy(&self) -> Arc<Policy> {
        let policy = self.policy.read().unwrap_or_else(PoisonError::into_inner);
        policy.clone()
    }

    pub fn reload(&self) {
        let result = self.try_reload();
        let label = if result.is_ok() { "ok" } else { "failed" };
        counter!("tollgate_policy_reloads_total", "result" => label).increment(1);
        match result {
            Ok(()) => tracing::info!("reloaded the policy"),
            Err(failure) => {
                let cause = output::escape(failure.message());
                tracing::error!("keeping the old policy: {cause}");
            }
        }
    }

    fn try_reload(&self) -> Result<(), Failure> {
        let (old, new) = (self.policy(), self.settings.clone().load_for_service()?);
        if old.file().is_some() && new.file().is_none() {
            return Err(Failure::usage("its file is gone"));
        }
        // The permits that are out could no longer be renewed or finished.
        if old.store() != new.store() || old.namespace() != new.namespace() {
            return Err(Failure::usage("another store or namespace needs a restart"));
        }
        if old.store_timeout() != new.store_timeout() {
            tracing::warn!("the new store_timeout takes effect at the next restart");
        }
        new.register_rate_limits(&self.gate)?;
        *self.policy.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(new);
        self.board.look_again();
        for waiter in self.waiters.oldest_first() {
            waiter.follow_policy(self);
        }
        Ok(())
    }
}
