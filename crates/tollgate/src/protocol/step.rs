//! The steps that a store carries out.

use std::sync::Arc;

use super::{KeyedRule, Name, Patience, RateRule, RunStep, Steering, TicketRef, View};
use crate::base::{Micros, Text};

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub namespace: Text,
    /// The sending gate, to which wake-ups for its waiters go.
    pub gate: Text,
    pub step: Step,
}

#[derive(Debug, Clone)]
pub(crate) enum Step {
    /// Takes every rule or none.
    Admit(AdmitStep),
    /// Extends a call's auto-extended leases, if it may keep all of its leases.
    Renew {
        call: Text,
        tenure: Tenure,
        rules: Arc<[KeyedRule]>,
    },
    /// Ends whatever a call holds, and takes it out of every line.
    Finish(FinishStep),
    /// Keeps the gate's waiters alive and wakes those in one line who can go. Answers whether
    /// the waiter `probe` is still in the line.
    Watch {
        line: Name,
        probe: Option<Text>,
    },
    /// The poll of waiters that a control keeps out of every line.
    WatchControls,
    /// Corrects a cost that was charged at `charged_at`.
    Settle {
        receipt: Text,
        rule: RateRule,
        charged_at: Micros,
        actual: i64,
    },
    CoolDown {
        key: Text,
        length: Micros,
    },
    EndCoolDown {
        receipt: Text,
        key: Text,
    },
    Issue {
        receipt: Text,
        blank: TicketRef,
    },
    /// Cancels the request that an unanswered `Issue` has made, or sees that it never makes one.
    /// Sending the issue again to find out could supersede a newer request.
    Recall {
        receipt: Text,
        blank: TicketRef,
    },
    /// A ticket's sign of life, good for `delay` longer than usual.
    Snooze {
        ticket: TicketRef,
        delay: Micros,
    },
    /// Ends a ticket that is not running.
    Cancel {
        receipt: Text,
        ticket: TicketRef,
        how: Cancel,
    },
    /// Stops the renewal of a lock's or semaphore's present holders, or with `force` drops them.
    Release {
        receipt: Text,
        name: Name,
        force: bool,
        /// Only the lease that this call took at this time, or the exclusive hold that it is part of.
        holder: Option<(Text, Micros)>,
    },
    /// Forgets a key's state, or its line if it has nothing else.
    Reset {
        receipt: Text,
        name: Name,
        /// It does nothing unless an inspection of a page would still give this.
        seen: Option<Box<View>>,
    },
    Inspect {
        name: Name,
        /// How many holders, waiters and tickets to list: a page, or more.
        rows: usize,
    },
    /// Sets a control in place of any with its id, for `length` or until it is lifted.
    SetControl {
        receipt: Text,
        id: Text,
        terms: Vec<u8>,
        length: Option<Micros>,
        /// When the control that it must replace was set: 0 for none, and `FOREVER` for any.
        seen_at: Micros,
    },
    LiftControl {
        receipt: Text,
        id: Text,
        /// It does nothing to a control that was set after this.
        seen_at: Micros,
    },
    ReadControls {
        ids: Vec<Text>,
    },
    NoteRun(Box<RunStep>),
    ReadHistory {
        name: Text,
        /// Otherwise it reads only the time of the last success.
        with_runs: bool,
    },
    /// Shows that the store answers and that its format is ours.
    Ping,
}

#[derive(Debug, Clone)]
pub(crate) struct AdmitStep {
    /// Names the call across all of its attempts, and then its leases.
    pub call: Text,
    pub owner: Text,
    /// Who is calling, for verdicts and `status`.
    pub label: Text,
    pub rules: Arc<[KeyedRule]>,
    pub patience: Patience,
    /// When the call first stood in a line.
    pub arrival: Option<Micros>,
    /// It ranks as if it had arrived this much earlier.
    pub head_start: Micros,
    /// It has been let through one semaphore only to wait for another.
    pub has_moved: bool,
    /// Count the waiters ahead, which costs more than judging does.
    pub count_place: bool,
    /// A waiter that nothing has woken asks again, so the answer is likely to be the same.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub is_poll: bool,
    /// Give the verdict and take nothing.
    pub check: bool,
    /// Leave a receipt of the grant, by which a repeat is known although it holds no lease.
    pub remember: bool,
    /// A repeat renews the grant only while that is younger than this.
    pub max_hold: Micros,
    /// `None` for a step that heeds no control: a withdrawal, or that of observed rules.
    pub steering: Option<Steering>,
}

#[derive(Debug, Clone)]
pub(crate) struct FinishStep {
    pub call: Text,
    pub rules: Arc<[KeyedRule]>,
    pub ending: Ending,
    /// Records the end, so that a copy of the admission or of this step that comes later does nothing.
    pub leaves_receipt: bool,
    /// With it, the store takes the leases for lost if it would not renew them.
    pub tenure: Option<Tenure>,
    /// Only a hint: the call waited for one of its leases, so others probably still do.
    #[cfg_attr(not(feature = "redis"), allow(dead_code))]
    pub is_contended: bool,
}

/// Which leases a call may keep: those within these bounds that no operator has released.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tenure {
    pub max_hold: Micros,
    /// A lease that was taken after this belongs to a later grant of the same request id.
    pub taken_by: Micros,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Ending {
    Success,
    Failure,
    Retry,
    Pause { id: Text, max: Micros },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cancel {
    Done,
    Failed,
    /// An operator's: as `Done`, and it clears the ticket's failure from the chain. A request
    /// counts as served.
    Skip,
    /// Of the request that a call issued for itself, when that call goes without a verdict.
    Withdraw,
}

impl AdmitStep {
    /// The serials of the controls that it takes to be in force.
    pub fn assumed(&self) -> &[i64] {
        self.steering.as_ref().map_or(&[], |it| &it.assumed)
    }
}

impl Step {
    /// Whether it may change what a rate says, other than by charging it.
    pub fn steers_rates(&self) -> bool {
        matches!(
            self,
            Step::CoolDown { .. }
                | Step::EndCoolDown { .. }
                | Step::Reset { .. }
                | Step::SetControl { .. }
                | Step::LiftControl { .. }
        )
    }

    /// Whether it is a holder's, and so goes ahead of admissions.
    pub fn is_urgent(&self) -> bool {
        matches!(
            self,
            Step::Renew { .. } | Step::Finish(_) | Step::Settle { .. }
        )
    }

    /// Whether the step may write what must outlive a power cut: marks, tickets, pauses and controls.
    #[cfg(feature = "sqlite")]
    pub fn must_be_synced(&self) -> bool {
        match self {
            Step::Admit(admit) => {
                !admit.check && admit.rules.iter().any(|rule| rule.ticket().is_some())
            }
            Step::Finish(finish) => match finish.ending {
                Ending::Retry => false,
                Ending::Pause { .. } => true,
                Ending::Success | Ending::Failure => {
                    !finish.rules.iter().all(KeyedRule::is_lock_or_semaphore)
                }
            },
            Step::Issue { .. } | Step::Snooze { .. } | Step::Cancel { .. } | Step::Reset { .. } => {
                true
            }
            Step::Recall { .. } | Step::SetControl { .. } | Step::LiftControl { .. } => true,
            _ => false,
        }
    }
}
