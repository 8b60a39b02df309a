//! The records that a step touches. PostgreSQL locks and loads these, and Redis declares them.

use super::{CONTROLS, Ending, FinishStep, KeyedRule, Kind, Name, Request, Step};

impl Request {
    /// All but the presence of other gates, which a step finds out about from their waiters, and
    /// the controls if it only [reads](Step::reads_controls) them.
    pub fn records(&self) -> Vec<Name> {
        let receipt_of = |id: &str| Kind::Receipt.of(id);
        let presence = || Kind::Presence.of(self.gate.clone());
        let mut names = Vec::with_capacity(self.step.rules().len() + 3);
        for rule in self.step.rules() {
            names.push(rule.name());
            if let Some(ticket) = rule.ticket().filter(|ticket| ticket.latest.is_none()) {
                names.push(ticket.ending());
            }
        }
        match &self.step {
            Step::Admit(admit) => {
                names.push(receipt_of(&admit.call));
                names.extend(admit.patience.may_wait().then(presence));
            }
            Step::Finish(finish) => {
                if let Ending::Pause { id, .. } = &finish.ending {
                    names.push(Kind::Pause.of(id.clone()));
                }
                names.extend(finish.leaves_receipt.then(|| receipt_of(&finish.call)));
            }
            Step::Watch { line, .. } => names.extend([line.clone(), presence()]),
            Step::Settle { receipt, rule, .. } => {
                names.extend([rule.name(), receipt_of(receipt)]);
            }
            Step::CoolDown { key, .. } => names.push(Kind::Rate.of(key.clone())),
            Step::EndCoolDown { receipt, key } => {
                names.extend([Kind::Rate.of(key.clone()), receipt_of(receipt)]);
            }
            Step::Issue { receipt, blank } | Step::Recall { receipt, blank } => {
                names.extend([blank.line(), receipt_of(receipt)]);
            }
            Step::Snooze { ticket, .. } => names.push(ticket.line()),
            Step::Cancel {
                receipt, ticket, ..
            } => match ticket.latest {
                Some(_) => names.extend([ticket.line(), receipt_of(receipt)]),
                None => names.extend([ticket.line(), ticket.ending()]),
            },
            Step::Release { receipt, name, .. } | Step::Reset { receipt, name, .. } => {
                names.extend([name.clone(), receipt_of(receipt)]);
            }
            Step::Inspect { name, .. } => names.push(name.clone()),
            Step::SetControl { receipt, .. } | Step::LiftControl { receipt, .. } => {
                names.extend([CONTROLS, receipt_of(receipt)]);
            }
            Step::NoteRun(run) => names.push(Kind::History.of(run.name.clone())),
            Step::ReadHistory { name, .. } => names.push(Kind::History.of(name.clone())),
            Step::Renew { .. } | Step::WatchControls | Step::ReadControls { .. } | Step::Ping => {}
        }
        if let Some(claim) = names.iter().find(|name| name.kind == Kind::Claim) {
            names.push(Kind::Marker.of(claim.key.clone()));
        }
        names
    }
}

impl Step {
    pub fn reads_controls(&self) -> bool {
        match self {
            Step::Admit(admit) => admit.steering.is_some(),
            Step::Watch { .. } | Step::WatchControls | Step::ReadControls { .. } => true,
            _ => false,
        }
    }

    pub fn rules(&self) -> &[KeyedRule] {
        match self {
            Step::Admit(admit) => &admit.rules,
            Step::Renew { rules, .. } | Step::Finish(FinishStep { rules, .. }) => rules,
            _ => &[],
        }
    }
}
