//! What every rule can do once its key's record is loaded.

use super::line::{Demand, Line, Position};
use super::state::Txn;
use super::{lock, ordered, pause, period, rate, semaphore};
use crate::Reason;
use crate::limits::{Micros, Text};
use crate::protocol::{Admit, Ending, Grant, Reading, Rule};

/// Why one rule will not pass a call.
pub(super) struct Objection {
    pub reason: Reason,
    pub holder: Option<Text>,
    pub window: Option<usize>,
    pub retry_at: Option<Micros>,
    pub look_again_at: Option<Micros>,
}

impl From<Reason> for Objection {
    fn from(reason: Reason) -> Objection {
        Objection {
            reason,
            holder: None,
            window: None,
            retry_at: None,
            look_again_at: None,
        }
    }
}

impl Admit {
    pub(super) fn position(&self) -> Position<'_> {
        Position {
            call: &self.call,
            arrival: self.arrival,
        }
    }

    pub(super) fn is_resume(&self) -> bool {
        matches!(self.rules.first(), Some(Rule::Resume(_)))
    }
}

pub(super) trait Open {
    fn line(&mut self) -> &mut Line;

    /// When `call` took this rule, if it still has it.
    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros>;

    /// Decides, and takes nothing.
    fn judge(&mut self, txn: &mut Txn, admit: &Admit) -> Result<(), Objection>;

    /// Takes the rule. If the call already has it, only starts its lease afresh.
    fn take(&mut self, txn: &mut Txn, admit: &Admit, grant: &mut Grant);

    /// Extends the lease that the call holds.
    fn renew(&mut self, txn: &mut Txn, call: &str);

    /// Frees the call's lease, if it has one, and records how its work ended.
    fn end(&mut self, txn: &mut Txn, call: &str, ending: &Ending);

    fn close(&mut self, txn: &mut Txn);

    /// What the call would wait for here, or `None` if standing in line cannot help it.
    fn demand(&mut self, _txn: &mut Txn, _admit: &Admit) -> Option<Demand> {
        Some(Demand::ONE_AT_A_TIME)
    }

    /// An objection that no amount of waiting lifts.
    fn oversize(&self) -> Option<Objection> {
        None
    }

    /// Whether the call asks for a lock alone that its owner holds shared.
    fn is_upgrade(&mut self, _txn: &mut Txn, _admit: &Admit) -> bool {
        false
    }

    fn is_revoked(&mut self, _txn: &mut Txn, _call: &str) -> bool {
        false
    }

    /// Learns that the call was skipped or rejected, by this rule or another.
    fn conclude(&mut self, _txn: &mut Txn, _call: &Text, _reason: Reason) {}

    /// When time alone gives this rule room, or `None` if it never will.
    fn room_at(&self, now: Micros) -> Option<Micros> {
        Some(now)
    }

    fn read_windows(&self, _now: Micros, _readings: &mut Vec<Reading>) {}
}

pub(super) fn open_all<'a>(txn: &mut Txn, rules: &'a [Rule]) -> Vec<Box<dyn Open + 'a>> {
    let open = |rule: &'a Rule| -> Box<dyn Open + 'a> {
        match rule {
            Rule::Resume(rule) => Box::new(pause::open(txn, rule)),
            Rule::Ticket(rule) => Box::new(ordered::open(txn, rule)),
            Rule::Period(rule) => Box::new(period::open(txn, rule)),
            Rule::Rate(rule) => Box::new(rate::open(txn, rule)),
            Rule::Lock(rule) => Box::new(lock::open(txn, rule)),
            Rule::Semaphore(rule) => Box::new(semaphore::open(txn, rule)),
        }
    };
    rules.iter().map(open).collect()
}

pub(super) fn close_all(txn: &mut Txn, opened: &mut [Box<dyn Open + '_>]) {
    for rule in opened {
        rule.close(txn);
    }
}
