//! The printable form of a detached permit, and the steps that follow its admission.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use compact_str::format_compact;
use serde::{Deserialize, Serialize};

use super::request::Request;
use crate::guard::{Conduct, Plan};
use crate::limits::{self, FOREVER, MAX_COUNT, MAX_LENGTH, MAX_RULES, Micros, Text};
use crate::paused::{is_length, is_within_limits};
use crate::protocol::{Answer, Ending, Finish, Rule, Step, Window};
use crate::token::{Token, serde_as_text};
use crate::{Error, Every, Gate, InvalidInput, LeaseLost, Paused, telemetry};

const TOKEN: Token = Token {
    noun: "permit",
    prefix: "tgd",
};

/// Leaves room to add any length to an instant.
const LATEST: Micros = FOREVER - 12 * MAX_LENGTH;

/// Stands for a [`DetachedPermit`](crate::DetachedPermit), and prints and serializes as one string.
///
/// Any gate on the same store and namespace can act on it. Each action is safe to repeat within
/// five minutes, so repeat it after a store error. The first ending counts, and another kind gets
/// [`Error::AlreadyEnded`]. An action that is cancelled may still take effect.
///
/// It is not signed. Whoever can write one can end others' leases, mark periods and refund quota,
/// so sign it before it goes to a party that you would not trust with the store.
#[derive(Debug, Clone)]
pub struct PermitToken(Box<Payload>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Payload {
    guard: Text,
    call: Text,
    /// By the store's clock. `None` for a degraded permit.
    admitted_at: Option<Micros>,
    may_recur: bool,
    rules: Arc<[Rule]>,
    /// For a resume after a pause.
    waits: Vec<Micros>,
    first_lock: Option<Text>,
    conduct: Conduct,
}

impl PermitToken {
    pub(super) fn new(mut plan: Plan, request: Request, at: Option<Micros>) -> PermitToken {
        if plan.rules.iter().any(Rule::is_period) {
            for rule in Arc::make_mut(&mut plan.rules) {
                if let Rule::Period(period) = rule {
                    period.pinned = true;
                }
            }
        }
        PermitToken(Box::new(Payload {
            guard: plan.guard,
            call: request.call,
            admitted_at: at,
            may_recur: request.may_recur,
            rules: plan.rules,
            waits: plan.waits,
            first_lock: plan.first_lock,
            conduct: plan.conduct,
        }))
    }

    /// The name of the permit's guard.
    pub fn guard(&self) -> &str {
        &self.0.guard
    }

    pub(super) fn rules(&self) -> &[Rule] {
        &self.0.rules
    }

    pub(super) fn first_lock(&self) -> Option<&str> {
        self.0.first_lock.as_deref()
    }

    pub(super) fn is_degraded(&self) -> bool {
        self.0.admitted_at.is_none()
    }

    fn leased_rules(&self) -> Arc<[Rule]> {
        let is_leased = |rule: &&Rule| !self.is_degraded() && rule.lease().is_some();
        self.rules().iter().filter(is_leased).cloned().collect()
    }

    fn hold_ends_at(&self) -> Micros {
        let limit = self.0.admitted_at.zip(self.0.conduct.max_hold);
        limit.map_or(FOREVER, |(at, max_hold)| at + max_hold)
    }

    /// How long the hold lasts if it was granted or renewed at the store's time `now`.
    pub(super) fn time_left(&self, now: Micros) -> Option<Micros> {
        let admitted_at = self.0.admitted_at?;
        let leases = self.rules().iter().filter_map(Rule::lease);
        let ends =
            leases.map(|lease| lease.ttl + if lease.auto_extend { now } else { admitted_at });
        Some(ends.min()?.min(self.hold_ends_at()) - now)
    }

    fn lost(&self, cause: LeaseLost) -> Error {
        telemetry::lease_lost(self.guard(), cause);
        Error::LeaseLost(cause)
    }

    /// Extends the leases, and says for how long the hold now lasts, counted from this call.
    ///
    /// Renew after a third of that, and stop the work if five sixths pass without a renewal or if
    /// this gives [`Error::LeaseLost`]. `None` means that the permit holds no lease.
    pub async fn renew(&self, gate: &Gate) -> Result<Option<Duration>, Error> {
        let rules = self.leased_rules();
        if rules.is_empty() {
            return Ok(None);
        }
        // The gate's guess at the store's time only saves asking.
        let ends_at = self.hold_ends_at();
        if gate.core.store_time() >= ends_at && gate.ask(Step::Ping).await?.now >= ends_at {
            return Err(self.lost(LeaseLost::MaxHold));
        }
        let call = self.0.call.clone();
        let reply = gate.ask(Step::Renew { call, rules }).await?;
        if reply.answer != Answer::Found(true) {
            return Err(self.lost(LeaseLost::Revoked));
        }
        if reply.now >= ends_at {
            return Err(self.lost(LeaseLost::MaxHold));
        }
        Ok(self.time_left(reply.now).map(limits::duration))
    }

    /// Names one action on this grant. A request id that is used again later has another grant.
    fn id_of(&self, action: impl fmt::Display) -> Text {
        let admitted_at = self.0.admitted_at.unwrap_or(0);
        format_compact!("{}.{admitted_at:x}.{action}", self.0.call)
    }

    /// Corrects the cost that was charged to the rate limit on `key`, as
    /// [`Context::settle`](crate::Context::settle) does.
    ///
    /// The store remembers a correction for five minutes. One that is sent after that counts again.
    pub async fn settle(&self, gate: &Gate, key: &str, actual: u64) -> Result<(), Error> {
        let actual = limits::check_count("a cost", actual)?;
        let mut rules = self.rules().iter().enumerate();
        let rate = rules.find_map(|(index, rule)| match rule {
            Rule::Rate(rate) if rate.key == key => Some((index, rate)),
            _ => None,
        });
        let Some((index, rate)) = rate else {
            let key = crate::parse::quote(key);
            let message = format!("this permit was charged to no rate limit on {key}");
            return Err(InvalidInput::new(message).into());
        };
        if let Some(charged_at) = self.0.admitted_at {
            let step = Step::Settle {
                receipt: self.id_of(index),
                rule: rate.clone(),
                charged_at,
                actual,
            };
            gate.ask(step).await?;
        }
        Ok(())
    }

    /// Ends in success: the period is marked done and the line advances.
    ///
    /// Gives the loss, if the hold had ended early. The success is recorded all the same.
    pub async fn succeed(&self, gate: &Gate) -> Result<Option<LeaseLost>, Error> {
        self.end(gate, Ending::Success).await
    }

    /// Ends in failure: the period stays open, and the line advances with its chain failed.
    ///
    /// Gives the loss, if the hold had ended early. It then counts as a retry.
    pub async fn fail(&self, gate: &Gate) -> Result<Option<LeaseLost>, Error> {
        self.end(gate, Ending::Failure).await
    }

    /// Ends for another attempt, which needs a new request id. Gives the loss, if there was one.
    pub async fn retry(&self, gate: &Gate) -> Result<Option<LeaseLost>, Error> {
        self.end(gate, Ending::Retry).await
    }

    /// Frees the locks and slots, and keeps the bucket and the ticket's turn for up to `max`.
    ///
    /// A repeat gives the same paused run. After a lost lease it counts as a retry.
    pub async fn pause(&self, gate: &Gate, max: Duration) -> Result<Paused, Error> {
        let max = limits::check_length("a pause's max", max)?;
        let id = self.id_of("pause");
        let plan = Plan {
            guard: self.0.guard.clone(),
            rules: self.0.rules.clone(),
            waits: self.0.waits.clone(),
            first_lock: self.0.first_lock.clone(),
            conduct: self.0.conduct,
        };
        let paused = Paused::new(id.clone(), &plan);
        match self.end(gate, Ending::Pause { id, max }).await? {
            Some(cause) => Err(Error::LeaseLost(cause)),
            None => Ok(paused),
        }
    }

    async fn end(&self, gate: &Gate, ending: Ending) -> Result<Option<LeaseLost>, Error> {
        let is_pause = matches!(ending, Ending::Pause { .. });
        let must_bar_copies = self.0.may_recur && !self.is_degraded();
        // A copy of the admission may stand in a rate's line too.
        let rules = if must_bar_copies {
            self.0.rules.clone()
        } else {
            self.leased_rules()
        };
        let mut loss = None;
        if !rules.is_empty() || is_pause || must_bar_copies {
            let step = Step::Finish(Finish {
                call: self.0.call.clone(),
                rules,
                ending: ending.clone(),
                bar_late_copies: true,
            });
            match gate.ask(step).await?.answer {
                Answer::Found(true) => {}
                Answer::Late => return Err(Error::AlreadyEnded),
                _ => loss = Some(LeaseLost::Revoked),
            }
            telemetry::ended(self.guard(), &ending);
        }
        if let Some(cause) = loss {
            telemetry::lease_lost(self.guard(), cause);
        }
        Ok(loss)
    }
}

impl Payload {
    fn is_within_limits(&self) -> bool {
        let is_sane = |rule: &Rule| match rule {
            Rule::Rate(rate) => {
                limits::check_key("key", &rate.key).is_ok()
                    && rate.windows.len() <= limits::MAX_WINDOWS
                    && rate.windows.iter().all(is_sane_window)
            }
            _ => is_within_limits(rule),
        };
        // Room for the rest of a pause's id, which is a key.
        let is_id = |id: &str| (1..=64).contains(&id.len()) && !id.contains('\0');
        limits::check_key("guard", &self.guard).is_ok()
            && is_id(&self.call)
            && self.admitted_at.is_none_or(|at| (0..LATEST).contains(&at))
            && self.rules.len() <= MAX_RULES + 1
            && self.rules.is_sorted_by(|a, b| a.order() < b.order())
            && self.rules.iter().all(is_sane)
            && self.waits.len() == self.rules.len()
            && self.waits.iter().all(|wait| (0..=FOREVER).contains(wait))
            && self.conduct.max_hold.is_none_or(is_length)
    }
}

fn is_sane_window(window: &Window) -> bool {
    let shape = window.shape;
    let is_count = |count| (0..=MAX_COUNT).contains(&count);
    is_length(shape.span)
        && Every::from_code(shape.period).span() == shape.span
        && [shape.limit, shape.burst, window.cost]
            .into_iter()
            .all(is_count)
        && shape.burst > 0
        && window.bounds.is_none_or(|bounds| {
            let longest = 2 * shape.span + limits::DAY;
            (0..LATEST).contains(&bounds.start)
                && (bounds.start..=bounds.start + longest).contains(&bounds.end)
        })
}

impl fmt::Display for PermitToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&TOKEN.print(&self.0))
    }
}

impl FromStr for PermitToken {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<PermitToken, InvalidInput> {
        let payload: Box<Payload> = TOKEN.parse(text)?;
        TOKEN.require(payload.is_within_limits())?;
        Ok(PermitToken(payload))
    }
}

serde_as_text!(PermitToken);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Guard, Lock, RateLimit};

    fn window(payload: &mut Payload) -> &mut Window {
        match &mut Arc::make_mut(&mut payload.rules)[0] {
            Rule::Rate(rate) => &mut rate.windows[0],
            _ => unreachable!("rates come before locks"),
        }
    }

    #[test]
    fn a_token_with_a_value_outside_the_limits_is_refused() {
        let guard = Guard::builder("test")
            .with_rate_limit(RateLimit::new(5, Every::Month), |_| "k")
            .with_lock(Lock::new(), |_| "k");
        let call = Gate::memory().call(&guard.build().unwrap(), &());
        let permit = pollster::block_on(call.detach(None)).unwrap().permit();
        let token = permit.unwrap().token().clone();
        assert!(token.to_string().parse::<PermitToken>().is_ok());

        let edits: [fn(&mut Payload); 9] = [
            |payload| payload.call.push('\0'),
            |payload| payload.admitted_at = Some(i64::MAX),
            |payload| payload.waits.clear(),
            |payload| payload.conduct.max_hold = Some(-1),
            |payload| Arc::make_mut(&mut payload.rules).reverse(),
            |payload| window(payload).cost = i64::MAX,
            |payload| window(payload).shape.span = 0,
            |payload| window(payload).shape.period = 1,
            |payload| window(payload).bounds.as_mut().unwrap().end = FOREVER,
        ];
        for edit in edits {
            let mut edited = token.clone();
            edit(&mut edited.0);
            let error = edited.to_string().parse::<PermitToken>().unwrap_err();
            assert!(error.to_string().contains("outside the limits"), "{error}");
        }
    }
}
