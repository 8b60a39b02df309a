//! A gate with its policy, which a host adds guards and named limits to.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tollgate::status::Due;
use tollgate::{Policy, PolicySearch, RuleKind};

use crate::data::{self, Length, PolicyFields};
use crate::exit::{ExitStage, FlushOnDrop, UntilExit};
use crate::operation::start;
use crate::{Failure, Guard, HostReply, ManualClock, operator};

const NOTHING_DUE: &str =
    "there is nothing to check: no guard of this gate has a period with a `due` and no inputs";
const BLANK: &str = "it has no value, as when an environment variable is not set; \
    give it one, or leave it out for the default";

/// A store and a namespace. Cloning is cheap.
#[derive(Clone)]
pub struct Gate(Arc<Handle>);

struct Handle {
    gate: tollgate::Gate,
    shared: Arc<SharedByScopes>,
}

/// What a gate has in common with its scopes.
struct SharedByScopes {
    policy: Mutex<Policy>,
    _flush: UntilExit<FlushOnDrop>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GateSettings {
    #[serde(default, deserialize_with = "not_blank")]
    store: Option<String>,
    #[serde(default, deserialize_with = "not_blank")]
    namespace: Option<String>,
    #[serde(default, deserialize_with = "not_blank")]
    policy: Option<String>,
    store_timeout: Option<Length>,
}

/// Taking a null for the default would give a host keys of its own, where it excludes nobody.
fn not_blank<'de, D: Deserializer<'de>>(setting: D) -> Result<Option<String>, D::Error> {
    match Option::<String>::deserialize(setting)? {
        Some(text) if !text.trim().is_empty() => Ok(Some(text)),
        _ => Err(D::Error::custom(BLANK)),
    }
}

impl GateSettings {
    fn into_policy(self, may_search: bool) -> Result<Policy, Failure> {
        let mut search = PolicySearch::default();
        (search.file, search.store) = (self.policy.map(PathBuf::from), self.store);
        search.namespace = self.namespace;
        search.store_timeout = self.store_timeout.map(|Length(timeout)| timeout);
        match may_search && search.store.is_none() {
            true => Ok(search.find()?),
            false => Ok(search.load()?),
        }
    }
}

impl Gate {
    /// Makes a gate from `{"store", "namespace", "policy", "store_timeout"}`, without connecting.
    ///
    /// With neither a store nor a clock, it finds what is missing as the command does.
    pub fn new(settings: &str, clock: Option<&ManualClock>) -> Result<Gate, Failure> {
        Gate::from_settings(settings, clock).map_err(|failure| match failure {
            Failure::Gate(tollgate::Error::Invalid(_)) | Failure::Invalid(_) => {
                Failure::setup(failure)
            }
            other => other,
        })
    }

    fn from_settings(settings: &str, clock: Option<&ManualClock>) -> Result<Gate, Failure> {
        let settings: GateSettings = data::read(settings)?;
        let is_shared = |url: &str| !url.trim().eq_ignore_ascii_case("memory:");
        if clock.is_some() && settings.store.as_deref().is_some_and(is_shared) {
            let message = "clock: a shared store has its own, so give \"memory:\" or no store";
            return Err(Failure::invalid(message));
        }
        let policy = settings.into_policy(clock.is_none())?;
        let gate = match clock {
            Some(clock) => policy.memory_gate_with_clock(&clock.0)?,
            None => policy.gate()?,
        };
        let shared = Arc::new(SharedByScopes {
            policy: Mutex::new(policy),
            _flush: UntilExit::new(FlushOnDrop(gate.clone()), Some(ExitStage::Gates)),
        });
        Ok(Gate(Arc::new(Handle { gate, shared })))
    }

    pub(crate) fn inner(&self) -> &tollgate::Gate {
        &self.0.gate
    }

    pub(crate) fn has_the_keys_of(&self, other: &Gate) -> bool {
        Arc::ptr_eq(&self.0.shared, &other.0.shared) && self.namespace() == other.namespace()
    }

    /// The namespace that its keys are in.
    pub fn namespace(&self) -> &str {
        self.inner().namespace()
    }

    /// The same store, guards and named limits, on keys of their own.
    pub fn scoped(&self, name: &str) -> Result<Gate, Failure> {
        let (gate, shared) = (self.inner().scoped(name)?, self.0.shared.clone());
        Ok(Gate(Arc::new(Handle { gate, shared })))
    }

    /// Adds or replaces a named limit, from the fields of a policy's `[rate_limits.NAME]`.
    pub fn register_rate_limit(&self, name: &str, fields: &str) -> Result<(), Failure> {
        let mut policy = self.0.shared.policy.lock();
        let limit = policy
            .add_rate_limit(name, PolicyFields::read(fields)?)
            .map_err(Failure::setup)?;
        Ok(self.inner().register_rate_limit(name, limit.clone())?)
    }

    /// Adds or replaces a named semaphore, from the fields of a policy's `[semaphores.NAME]`.
    pub fn register_semaphore(&self, name: &str, fields: &str) -> Result<(), Failure> {
        let mut policy = self.0.shared.policy.lock();
        let semaphore = policy
            .add_semaphore(name, PolicyFields::read(fields)?)
            .map_err(Failure::setup)?;
        Ok(self.inner().register_semaphore(name, semaphore.clone())?)
    }

    /// Whether a named limit has this name, or a guard has this key whatever its inputs.
    pub(crate) fn names_key(&self, key: &str) -> bool {
        self.0.shared.policy.lock().names_key(key)
    }

    /// Whether some inputs would give one of its guards a rate limit on this key.
    pub(crate) fn could_have_rate_key(&self, key: &str) -> bool {
        let rules = self.0.shared.policy.lock().outline();
        rules.iter().any(|it| it.covers(RuleKind::RateLimit, key))
    }

    /// The overdue periods of the policy's guards and the host's, but for those that need inputs.
    pub(crate) async fn overdue(&self) -> Result<Vec<Due>, Failure> {
        let policy = self.0.shared.policy.lock().clone();
        let mut periods = policy.due(self.inner()).await?;
        // As when the policy was not found. An empty list would pass for health.
        if periods.is_empty() {
            return Err(Failure::invalid(NOTHING_DUE));
        }
        periods.retain(|period| period.overdue);
        Ok(periods)
    }

    /// The guard of this name. The fields of a policy's `[guards.NAME]` add or replace it first.
    pub fn guard(&self, name: &str, fields: Option<&str>) -> Result<Guard, Failure> {
        let mut policy = self.0.shared.policy.lock();
        let guard = match fields {
            Some(fields) => policy.add_guard(name, PolicyFields::read(fields)?),
            None => policy.guard(name),
        };
        let guard = guard.map_err(Failure::setup)?.clone();
        Ok(Guard::new(self, guard, policy.inputs_of(name)?))
    }

    /// A guard with no inputs, whose calls take up a paused run.
    pub fn resume(&self, paused: &str) -> Result<Guard, Failure> {
        Ok(Guard::resuming(self, paused.parse()?))
    }

    /// Calls one of the gate's other methods, as in `{"cool_down": {"key": "k", "length": 5}}`.
    pub fn ask(&self, request: &str) -> HostReply {
        start(operator::carry_out(self.clone(), data::read(request)?))
    }
}
