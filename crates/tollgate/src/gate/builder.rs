//! Setting a gate up.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use compact_str::format_compact;

use super::executor::Executor;
use super::{Core, Gate};
use crate::clock::Clock;
use crate::limits;
use crate::store::{self, Attachment, Store};
use crate::{Error, InvalidInput};

/// A gate's settings, from [`Gate::builder`].
#[derive(Clone)]
#[must_use]
pub struct GateBuilder {
    url: String,
    namespace: String,
    store_timeout: Duration,
    pub(crate) clock: Clock,
}

impl GateBuilder {
    pub(super) fn new(url: String) -> GateBuilder {
        GateBuilder {
            url,
            namespace: "tollgate".to_owned(),
            store_timeout: Duration::from_secs(2),
            clock: Clock::System,
        }
    }

    pub(super) fn memory(clock: Clock) -> Gate {
        let builder = GateBuilder {
            clock,
            ..GateBuilder::new("memory:".to_owned())
        };
        builder.build().expect("the default settings are valid")
    }

    /// Keeps this gate's keys apart from others in the store. The default is `tollgate`.
    ///
    /// It may be empty, and may not contain braces.
    pub fn namespace(mut self, namespace: impl Into<String>) -> GateBuilder {
        self.namespace = namespace.into();
        self
    }

    /// How long the store may take to answer before that is a store error. The default is 2 s.
    pub fn store_timeout(mut self, store_timeout: Duration) -> GateBuilder {
        self.store_timeout = store_timeout;
        self
    }

    /// Makes the gate and checks that its store answers. Cancelling costs nothing.
    pub async fn open(self) -> Result<Gate, Error> {
        let gate = self.build()?;
        gate.ping().await?;
        Ok(gate)
    }

    /// Makes the gate without any I/O, so that a program can start while its store is down.
    pub fn build(self) -> Result<Gate, InvalidInput> {
        self.build_on(|attachment| store::open(&self.url, attachment))
    }

    pub(crate) fn build_on(
        &self,
        open: impl FnOnce(Attachment) -> Result<Box<dyn Store>, InvalidInput>,
    ) -> Result<Gate, InvalidInput> {
        if !self.namespace.is_empty() {
            limits::check_key("the namespace", &self.namespace)?;
        }
        if self.namespace.contains(['{', '}']) {
            // Redis Cluster would read them as a hash tag.
            return Err(InvalidInput::new("the namespace may not contain braces"));
        }
        let store_timeout = limits::check_length("store_timeout", self.store_timeout)?;

        let random = getrandom::u64().expect("the system has no source of random numbers");
        #[cfg(test)]
        let random = match &self.clock {
            Clock::Simulated(process) => process.random(),
            _ => random,
        };
        let attachment = Attachment {
            gate: format_compact!("{:015x}", random >> 4),
            wakes: Arc::default(),
            clock: self.clock.clone(),
        };
        let store = open(attachment.clone())?;
        let host = gethostname::gethostname();
        let user = Arc::new(());
        let core = Core {
            id: attachment.gate,
            process: format_compact!("{}:{}", host.display(), std::process::id()),
            ids_given: 0.into(),
            executor: Executor::new(attachment.clock, store.is_immediate()),
            store,
            store_timeout,
            store_lead: 0.into(),
            keeper: Default::default(),
            lines: Default::default(),
            wakes: attachment.wakes,
            named_limits: Default::default(),
            kept_rates: Default::default(),
            users: Arc::downgrade(&user),
        };
        Ok(Gate::on(
            Arc::new(core),
            self.namespace.as_str().into(),
            user,
        ))
    }
}

impl fmt::Debug for GateBuilder {
    // The URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateBuilder")
            .field("namespace", &self.namespace)
            .field("store_timeout", &self.store_timeout)
            .finish_non_exhaustive()
    }
}
