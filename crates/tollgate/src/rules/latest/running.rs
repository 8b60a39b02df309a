//! A call under a latest: whether its request may start, and what its run's end does.

use super::{RequestEnd, RequestRow, Requests, Starter};
use crate::base::{FOREVER, Micros, Reason, Text};
use crate::protocol::*;
use crate::rules::open::{Loaded, Open, verdict_on_ticket};
use crate::rules::state::{Row, Txn};

pub(in crate::rules) type OpenRequest<'a> = Loaded<'a, TicketRule, Requests>;

impl OpenRequest<'_> {
    /// When the call's request may start. One that a check has not issued would be the newest.
    fn ready_at(&self, txn: &mut Txn, newest: Option<&Row<RequestRow>>) -> Result<Micros, Reason> {
        let (kept, ticket) = (&self.cell.kept, &self.rule.ticket);
        match (newest, ticket.latest) {
            (_, Some(terms)) if !ticket.is_issued() => {
                let since = kept.unserved_since.unwrap_or(txn.now);
                let due_at = terms.max_delay.map_or(FOREVER, |delay| since + delay);
                Ok(due_at.min(txn.now + terms.debounce))
            }
            _ if ticket.id == kept.protected => Ok(txn.now),
            (Some(row), _) if ticket.id == row.request_id() => Ok(kept.ready_at(&row.value)),
            _ => Err(kept.verdict_on_other(ticket.id, newest)),
        }
    }
}

impl Open for OpenRequest<'_> {
    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        let starter = &self.cell.kept.starter;
        let taken_at = starter.claim.taken_at(txn.now, call);
        taken_at.filter(|_| starter.id == self.rule.ticket.id)
    }

    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle> {
        let (newest, now) = (self.cell.newest(txn), txn.now);
        let kept = &self.cell.kept;
        let (claim, is_free) = (&kept.starter.claim, kept.is_free(newest.as_ref(), now));
        if !is_free && kept.starter.id == self.rule.ticket.id {
            return claim.judge(now, admit, Reason::TicketRunning);
        }
        let ready_at = self.ready_at(txn, newest.as_ref())?;
        let debounced_until = Some(ready_at).filter(|at| *at > now);
        let obstacle = match claim.runner(now) {
            _ if is_free => debounced_until.map(|at| Obstacle {
                retry_at: Some(at),
                look_again_at: Some(at),
                ..Reason::Debouncing.into()
            }),
            runner => Some(Obstacle {
                holder: runner.cloned(),
                // The run's end wakes nobody who is still debouncing.
                look_again_at: Some(claim.frees_at(now).min(debounced_until.unwrap_or(FOREVER))),
                ..Reason::LatestRunning.into()
            }),
        };
        if !admit.check {
            self.note_life(txn);
        }
        obstacle.map_or(Ok(()), Err)
    }

    fn note_life(&mut self, txn: &mut Txn) {
        if self.cell.find(txn, &self.rule.ticket).is_some() {
            self.cell.kept.keep_for(&self.rule.ticket, txn.now);
        }
    }

    fn stop_if_superseded(&mut self, txn: &mut Txn) -> bool {
        let newest = self.cell.newest(txn);
        self.cell.kept.starter.was_stopped |= self.cell.kept.is_stopped_by(newest.as_ref());
        self.was_stopped()
    }

    fn was_stopped(&self) -> bool {
        self.cell.kept.starter.was_stopped
    }

    fn conclude(&mut self, txn: &mut Txn, _: &Text, reason: Reason) {
        let (kept, ticket) = (&self.cell.kept, &self.rule.ticket);
        let how = match verdict_on_ticket(reason) {
            _ if reason == Reason::Superseded => RequestEnd::Skipped,
            _ if kept.is_held_by(ticket.id, txn.now) => return,
            Some(Ending::Success) => RequestEnd::Served,
            Some(_) => RequestEnd::Failed,
            None => return,
        };
        if self.cell.find(txn, ticket).is_some() {
            self.cell.end(txn, ticket, how);
        }
    }

    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, _: &mut Grant) {
        let ticket = &self.rule.ticket;
        if self.cell.kept.starter.id != ticket.id
            && let Some(Row { value, .. }) = self.cell.find(txn, ticket)
        {
            self.cell.kept.starter = Starter {
                id: ticket.id,
                number: value.number,
                origin: value.origin,
                stop_older: value.terms.stop_older,
                ..Starter::default()
            };
        }
        let kept = &mut self.cell.kept;
        if kept.protected != 0 && kept.protected < ticket.id {
            // It stands in for the protected one, so a steady stream must not stop it either.
            kept.protected = ticket.id;
            self.cell.line.must_wake = true;
        }
        kept.starter.was_stopped = false;
        kept.starter.claim.take(txn.now, admit, self.rule.lease.ttl);
        kept.keep_for(ticket, txn.now);
    }

    fn renew(&mut self, txn: &mut Txn, _: &str, lease: LeaseTerms) {
        self.cell.kept.starter.claim.renew(txn.now, lease.ttl);
        self.cell.kept.keep_for(&self.rule.ticket, txn.now);
    }

    fn end(&mut self, txn: &mut Txn, call: &str, ending: &Ending) {
        let (kept, ticket) = (&mut self.cell.kept, &self.rule.ticket);
        if kept.starter.id == ticket.id && kept.starter.claim.end(txn.now, call, ending) {
            kept.keep_for(ticket, txn.now);
            self.cell.line.must_wake = true;
        }
        match ending {
            Ending::Success => self.cell.end(txn, ticket, RequestEnd::Served),
            Ending::Failure => self.cell.end(txn, ticket, RequestEnd::Failed),
            Ending::Retry | Ending::Pause { .. } => {}
        }
    }
}
