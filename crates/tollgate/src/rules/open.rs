//! What every rule can do once its key's record is loaded.

use super::cell::{Cell, Kept};
use super::holders::Holders;
use super::line::{Demand, WaitLine};
use super::state::Txn;
use super::{latest, lock, once, ordered, pause, period, rate, semaphore};
use crate::base::{Micros, Reason, Text};
use crate::protocol::{AdmitStep, Ending, Grant, KeyedRule, LeaseTerms, Name, Obstacle, Reading};

impl AdmitStep {
    pub(super) fn is_resume(&self) -> bool {
        matches!(self.rules.first(), Some(KeyedRule::Resume(_)))
    }
}

/// A rule, with its key's record.
pub(super) struct Loaded<'a, R, T> {
    pub rule: &'a R,
    pub cell: Cell<T>,
}

impl<'a, R, T: Kept> Loaded<'a, R, T> {
    pub fn new(txn: &mut Txn, rule: &'a R, name: Name) -> Self {
        let cell = Cell::open(txn, name);
        Loaded { rule, cell }
    }
}

/// What is the same for every rule.
pub(super) trait HasCell {
    fn line(&mut self) -> &mut WaitLine;
    fn close(&mut self, txn: &mut Txn);
    fn holders(&mut self) -> Option<(&mut Holders, &Name)>;
}

impl<R, T: Kept> HasCell for Loaded<'_, R, T> {
    fn line(&mut self) -> &mut WaitLine {
        &mut self.cell.line
    }

    fn close(&mut self, txn: &mut Txn) {
        self.cell.close(txn);
    }

    fn holders(&mut self) -> Option<(&mut Holders, &Name)> {
        Some((self.cell.kept.holders()?, &self.cell.line.name))
    }
}

pub(super) trait Open: HasCell {
    /// When `call` took this rule, if it still has it.
    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        let (holders, name) = self.holders()?;
        Some(holders.find(txn, name, call)?.value.since)
    }

    /// Decides, and takes nothing.
    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle>;

    /// Takes the rule. If the call already has it, only renews its lease.
    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, grant: &mut Grant);

    /// Extends the lease that the call holds.
    fn renew(&mut self, txn: &mut Txn, call: &str, lease: LeaseTerms) {
        if let Some((holders, name)) = self.holders() {
            holders.renew(txn, name, call, lease);
        }
    }

    /// Frees the call's lease, if it has one, and records how its work ended.
    fn end(&mut self, txn: &mut Txn, call: &str, ending: &Ending);

    /// What the call would wait for here, or `None` if standing in line cannot help it.
    fn demand(&mut self, _txn: &mut Txn, _admit: &AdmitStep) -> Option<Demand> {
        Some(Demand::ONE_AT_A_TIME)
    }

    /// Learns that the call is about to stand in this line, or to take the rule, maybe ahead of others.
    fn make_way(&mut self, _txn: &mut Txn, _admit: &AdmitStep) {}

    /// An obstacle that no amount of waiting lifts.
    fn oversize(&self) -> Option<Obstacle> {
        None
    }

    /// Whether the call asks for a lock alone that its owner holds shared.
    fn is_upgrade(&mut self, _txn: &mut Txn, _admit: &AdmitStep) -> bool {
        false
    }

    /// Whether the call's owner holds this lock, and may enter it again.
    fn is_re_entered(&mut self, _txn: &mut Txn, _admit: &AdmitStep) -> bool {
        false
    }

    /// Says whether a newer request stops the one that holds this rule, which is then told so.
    fn stop_if_superseded(&mut self, _txn: &mut Txn) -> bool {
        false
    }

    fn was_stopped(&self) -> bool {
        false
    }

    /// Learns that the call is alive, although it is not being judged.
    fn note_life(&mut self, _txn: &mut Txn) {}

    /// Learns that the call was skipped or rejected, by this rule or another.
    fn conclude(&mut self, _txn: &mut Txn, _call: &Text, _reason: Reason) {}

    /// When time alone gives this rule room, or `None` if it never will.
    fn room_at(&self, now: Micros) -> Option<Micros> {
        Some(now)
    }

    fn read_windows(&self, _now: Micros, _readings: &mut Vec<Reading>) {}
}

/// How a ticket ends when another rule skips or rejects its call.
pub(super) fn verdict_on_ticket(reason: Reason) -> Option<Ending> {
    use Reason::*;
    match reason {
        PeriodDone | OnceDone => Some(Ending::Success),
        CostOverLimit | FingerprintMismatch => Some(Ending::Failure),
        // These are the ticket's own, or say nothing new of it.
        OrderedLockChainFailed | Superseded | TicketDone | TicketExpired | TicketFailed => None,
        AlreadyResumed | PauseExpired => None,
        LockHeld | SemaphoreFull | RateLimited | PeriodRunning | OnceRunning | NotYourTurn
        | TicketRunning | LatestRunning | Debouncing | Paused | Suspended => None,
    }
}

pub(super) type Opened<'a> = [Box<dyn Open + 'a>];

pub(super) fn open_all<'a>(txn: &mut Txn, rules: &'a [KeyedRule]) -> Vec<Box<dyn Open + 'a>> {
    let open = |rule: &'a KeyedRule| -> Box<dyn Open + 'a> {
        let name = rule.name();
        match rule {
            KeyedRule::Resume(rule) => Box::new(pause::OpenPause::new(txn, rule, name)),
            KeyedRule::Ticket(rule) if rule.ticket.latest.is_some() => {
                Box::new(latest::OpenRequest::new(txn, rule, name))
            }
            KeyedRule::Ticket(rule) => Box::new(ordered::OpenTicket::new(txn, rule, name)),
            KeyedRule::Once(rule) => Box::new(once::OpenOnce::new(txn, rule, name)),
            KeyedRule::Period(rule) => Box::new(period::OpenPeriod::new(txn, rule, name)),
            KeyedRule::Rate(rule) => Box::new(rate::OpenRate::new(txn, rule, name)),
            KeyedRule::Lock(rule) => Box::new(lock::OpenLock::new(txn, rule, name)),
            KeyedRule::Semaphore(rule) => Box::new(semaphore::OpenSemaphore::new(txn, rule, name)),
        }
    };
    rules.iter().map(open).collect()
}

pub(super) fn close_all(txn: &mut Txn, opened: &mut Opened) {
    for rule in opened {
        rule.close(txn);
    }
}
