//! A call that has been admitted: how long it holds, and the steps that renew, settle and end it.
//!
//! A permit in a process and one in a token are both this.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::{
    Answer, Conduct, Ending, FinishStep, KeyedRule, Plan, Remarks, Reply, Step, StoredResult,
    Tenure,
};
use crate::base::{FOREVER, InvalidInput, LeaseLost, Micros, Mutex, Text, invalid, limits, parse};

#[derive(Debug)]
pub(crate) struct Granted {
    pub plan: Plan,
    pub call: Text,
    /// By the store's clock. `None` for a degraded permit, of which the store knows nothing.
    pub admitted_at: Option<Micros>,
    /// A copy of its admission may still reach the store, and must not be granted after its end.
    pub may_recur: bool,
    /// It waited in line for one of its leases.
    pub is_contended: bool,
    /// When its observed rules were taken, if they all had room.
    pub observed_at: Option<Micros>,
    /// What its end adds to its history.
    pub remarks: Mutex<Remarks>,
    /// What its success leaves under its `once`.
    pub result: Mutex<StoredResult>,
}

impl Granted {
    pub fn new(plan: Plan, call: Text, admitted_at: Option<Micros>, may_recur: bool) -> Granted {
        Granted {
            plan,
            call,
            admitted_at,
            may_recur,
            is_contended: false,
            observed_at: None,
            remarks: Mutex::default(),
            result: Mutex::default(),
        }
    }

    pub fn set_exit_code(&self, code: i32) {
        self.remarks.lock().exit_code = Some(code);
    }

    pub fn set_result(&self, result: &[u8]) {
        *self.result.lock() = StoredResult::of(result);
    }

    pub fn set_note(&self, note: &str) -> Result<(), InvalidInput> {
        limits::check_key("a note", note)?;
        self.remarks.lock().note = Some(note.into());
        Ok(())
    }

    /// Whether it has observed rules or a history, which take steps of their own.
    pub fn has_side_steps(&self) -> bool {
        let is_wanted = self.plan.conduct.history.is_some() || !self.plan.observed.is_empty();
        is_wanted && self.admitted_at.is_some()
    }

    /// Its observed rules, as a grant of their own. It has no lease unless they were taken.
    pub fn observation(&self) -> Granted {
        let rules = &self.plan.observed;
        let plan = Plan {
            guard: self.plan.guard.clone(),
            rules: rules.as_slice().into(),
            waits: vec![0; rules.len()],
            observed: Vec::new(),
            first_lock: None,
            conduct: Conduct::default(),
        };
        Granted::new(plan, self.id_of("observed"), self.observed_at, false)
    }

    pub fn has_lease(&self) -> bool {
        self.admitted_at.is_some() && self.plan.leases().next().is_some()
    }

    fn leased_rules(&self) -> Arc<[KeyedRule]> {
        let is_leased = |rule: &&KeyedRule| self.has_lease() && rule.lease().is_some();
        match self.plan.rules.iter().all(|rule| is_leased(&rule)) {
            true => self.plan.rules.clone(),
            false => {
                // Clones are made in place if their number is known.
                let leased = Vec::from_iter(self.plan.rules.iter().filter(is_leased));
                leased.into_iter().cloned().collect()
            }
        }
    }

    /// When `sixths` of its ttl will have passed for the first lease, on the clock of the two instants.
    pub fn after_sixths(&self, sixths: i64, admitted_at: Micros, renewed_at: Micros) -> Micros {
        let ends = self.plan.leases().map(|lease| match lease.auto_extend {
            true => renewed_at + lease.ttl * sixths / 6,
            false => admitted_at + lease.ttl * sixths / 6,
        });
        ends.min().unwrap_or(FOREVER)
    }

    /// How long the hold lasts if it was granted or renewed at the store's time `now`.
    pub fn time_left(&self, now: Micros) -> Option<Micros> {
        let admitted_at = self.admitted_at.filter(|_| self.has_lease())?;
        let expires_at = self.after_sixths(6, admitted_at, now);
        Some(expires_at.min(admitted_at + self.plan.max_hold()) - now)
    }

    /// Why the store replied that the call may not keep its leases.
    pub fn cause_of_loss(&self, reply: &Reply) -> LeaseLost {
        match reply.now - self.admitted_at.unwrap_or(reply.now) {
            _ if reply.answer == Answer::Superseded => LeaseLost::Superseded,
            age if age >= self.plan.max_hold() => LeaseLost::MaxHold,
            age if age >= self.plan.longest_hold() => LeaseLost::Expired,
            _ => LeaseLost::Revoked,
        }
    }

    /// Names one action on this grant. A request id that is used again later has another grant.
    pub fn id_of(&self, action: impl Display) -> Text {
        let admitted_at = self.admitted_at.unwrap_or(0);
        compact_str::format_compact!("{}.{admitted_at:x}.{action}", self.call)
    }

    /// `is_watched` says that a gate renews the leases. It then learns of a loss before any later
    /// grant, and its steps stay alike, which lets Redis run them together.
    fn tenure(&self, is_watched: bool) -> Tenure {
        let max_hold = self.plan.longest_hold();
        let taken_by = self.admitted_at.filter(|_| !is_watched).unwrap_or(FOREVER);
        Tenure { max_hold, taken_by }
    }

    pub fn renewal(&self, is_watched: bool) -> Step {
        Step::Renew {
            call: self.call.clone(),
            rules: self.leased_rules(),
            tenure: self.tenure(is_watched),
        }
    }

    /// Checks a correction of the cost on `key`, and gives that cost.
    pub fn check_settlement(&self, key: &str, actual: u64) -> Result<i64, InvalidInput> {
        let actual = limits::check_count("a cost", actual)?;
        let mut rules = self.plan.rules.iter().chain(&self.plan.observed);
        if rules.any(|rule| matches!(rule, KeyedRule::Rate(rate) if rate.key == key)) {
            return Ok(actual);
        }
        let key = parse::quote(key);
        Err(invalid!(
            "this permit was charged to no rate limit on {key}"
        ))
    }

    /// `None` if nothing was charged.
    pub fn settlement(&self, key: &str, actual: i64) -> Option<Step> {
        let charged_at = self.admitted_at?;
        let mut rules = self.plan.rules.iter().enumerate();
        rules.find_map(|(index, rule)| match rule {
            KeyedRule::Rate(rate) if rate.key == key => Some(Step::Settle {
                receipt: self.id_of(index),
                rule: rate.clone(),
                charged_at,
                actual,
            }),
            _ => None,
        })
    }

    /// The ending that pauses the call, and the plan that resumes it.
    pub fn pause(&self, max: Duration) -> Result<(Ending, Plan), InvalidInput> {
        let max = limits::check_length("a pause's max", max)?;
        let id = self.id_of("pause");
        let resume = self.plan.clone().after_pause(id.clone());
        Ok((Ending::Pause { id, max }, resume))
    }

    /// `None` if the store need not be told. A gate that watches a call sends one ending only.
    pub fn finish(&self, ending: Ending, is_watched: bool) -> Option<FinishStep> {
        let may_recur = self.may_recur && self.admitted_at.is_some();
        let is_left_to_store = self.has_lease() && !is_watched;
        let is_pause = matches!(ending, Ending::Pause { .. });
        // A gate hears of a release only at a renewal, so it asks where a retry would do otherwise.
        let records_failure =
            |rule: &_| matches!(rule, KeyedRule::Ticket(_) | KeyedRule::Resume(_));
        let is_recorded = ending == Ending::Failure && self.plan.rules.iter().any(records_failure);
        let asks_store = is_left_to_store || is_pause || is_recorded;
        (self.has_lease() || may_recur || is_pause).then(|| FinishStep {
            call: self.call.clone(),
            rules: self.rules_to_end(&ending, may_recur),
            ending,
            leaves_receipt: may_recur || is_left_to_store || is_recorded,
            tenure: asks_store.then(|| self.tenure(is_watched)),
            is_contended: self.is_contended,
        })
    }

    fn rules_to_end(&self, ending: &Ending, may_recur: bool) -> Arc<[KeyedRule]> {
        let mut rules = match may_recur {
            // A copy of the admission may stand in a rate's line too.
            true => self.plan.rules.clone(),
            false => self.leased_rules(),
        };
        let once = rules.iter().position(|it| matches!(it, KeyedRule::Once(_)));
        if let Some(index) = once.filter(|_| *ending == Ending::Success)
            && let KeyedRule::Once(once) = &mut Arc::make_mut(&mut rules)[index]
        {
            once.result = self.result.lock().clone();
        }
        rules
    }
}
