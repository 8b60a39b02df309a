//! Steps as the script reads them with `struct.unpack`.
//!
//! A number is a little-endian double, a text ends in NUL, and a key is the number of its slot.
//! Other bytes follow their length.

use super::handlers::{file_of, handler_of, way_of};
use super::strings::Strings;
use crate::base::{FOREVER, RuleKind, Text};
use crate::protocol::{
    AdmitStep, Cancel, Ending, FinishStep, KeyedRule, Kind, LatestTerms, Name, Patience, RateRule,
    Request, RunStep, Steering, Step, StoredResult, Tenure, TicketRef,
};

/// The slot of a key that a step does not have.
const NO_KEY: [u8; 2] = [0, 0];

/// Adds what the calls of one guard have in common. Slots count the step's `records` from 1.
pub(super) fn pack_terms(request: &Request, records: &[Name], to: &mut Strings) {
    let (file, action) = handler_of(&request.step);
    let mut terms = Terms { records, to };
    terms
        .byte(way_of(&request.step) as u8)
        .text(file)
        .text(action);
    terms.text(&request.gate).step(&request.step).to.end();
}

/// Adds who is calling, which is nothing for a step that is not a call's.
pub(super) fn pack_caller(step: &Step, to: &mut Strings) {
    match step {
        Step::Admit(AdmitStep {
            call, owner, label, ..
        }) => to.push([call, "\0", owner, "\0", label, "\0"]),
        Step::Renew { call, .. } | Step::Finish(FinishStep { call, .. }) => to.push([call, "\0"]),
        _ => to.end(),
    }
}

struct Terms<'a> {
    records: &'a [Name],
    to: &'a mut Strings,
}

impl Terms<'_> {
    fn step(&mut self, step: &Step) -> &mut Self {
        match step {
            Step::Admit(admit) => self.admit(admit),
            Step::Renew { rules, tenure, .. } => self
                .tenure(Some(*tenure))
                .rules(rules, &Patience::default()),
            Step::Finish(finish) => self.finish(finish),
            Step::Watch { line, probe } => self.name(line).text(probe.as_deref().unwrap_or("")),
            Step::Settle {
                receipt,
                rule,
                charged_at,
                actual,
            } => {
                self.receipt(receipt).number(*charged_at).number(*actual);
                self.key(rule.record, &rule.key).byte(false).windows(rule)
            }
            Step::CoolDown { key, length } => self.key(Kind::Rate, key).number(*length),
            Step::EndCoolDown { receipt, key } => self.receipt(receipt).key(Kind::Rate, key),
            Step::Issue { receipt, blank } | Step::Recall { receipt, blank } => {
                self.issue(receipt, blank)
            }
            Step::Snooze { ticket, delay } => {
                self.key(ticket.line().kind, &ticket.key);
                self.number(ticket.id)
                    .number(*delay)
                    .number(ticket.terms.ttl)
            }
            Step::Cancel {
                receipt,
                ticket,
                how,
            } => {
                self.key(ticket.line().kind, &ticket.key);
                match ticket.latest {
                    Some(_) => self.receipt(receipt),
                    None => self.key(Kind::Ending, &ticket.ending().key),
                };
                self.ticket(ticket);
                self.text(receipt).text(match how {
                    Cancel::Done => "done",
                    Cancel::Failed => "failed",
                    Cancel::Skip => "skip",
                    Cancel::Withdraw => "withdraw",
                })
            }
            Step::Release {
                receipt,
                name,
                force,
                holder,
            } => {
                self.receipt(receipt).byte(*force);
                let (call, since) = holder.clone().unwrap_or_default();
                self.text(&call).number(since).name(name)
            }
            Step::Reset {
                receipt,
                name,
                seen,
            } => {
                let digest = seen.as_ref().map_or("", |view| &view.digest);
                self.receipt(receipt).text(digest).name(name)
            }
            Step::Inspect { name, rows } => self.length(*rows).name(name),
            Step::SetControl {
                receipt,
                id,
                terms,
                length,
                seen_at,
            } => {
                self.receipt(receipt).text(id).counted(terms);
                self.number(length.unwrap_or(-1)).number(*seen_at)
            }
            Step::LiftControl {
                receipt,
                id,
                seen_at,
            } => self.receipt(receipt).text(id).number(*seen_at),
            Step::ReadControls { ids } => ids.iter().fold(self, |packed, id| packed.text(id)),
            Step::NoteRun(run) => self.run(run),
            Step::ReadHistory { name, with_runs } => self.text(name).byte(*with_runs),
            Step::WatchControls | Step::Ping => self,
        }
    }

    fn admit(&mut self, admit: &AdmitStep) -> &mut Self {
        self.receipt(&admit.call);
        self.number(admit.arrival.unwrap_or(-1));
        self.number(admit.head_start).byte(admit.has_moved);
        self.byte(admit.count_place)
            .byte(admit.check)
            .byte(admit.remember);
        self.number(admit.max_hold);
        // No guard's name is empty, so that stands for a step that heeds no control.
        self.steering(admit.steering.as_ref().unwrap_or(&Steering::default()));
        self.rules(&admit.rules, &admit.patience)
    }

    fn issue(&mut self, receipt: &Text, blank: &TicketRef) -> &mut Self {
        let terms = blank.terms;
        self.receipt(receipt).key(blank.line().kind, &blank.key);
        match blank.latest {
            Some(latest) => self.text(receipt).number(terms.ttl).latest(latest),
            None => {
                self.number(terms.poison_pill_timeout).number(terms.ttl);
                self.byte(terms.mode as u8)
            }
        }
    }

    fn steering(&mut self, steering: &Steering) -> &mut Self {
        self.text(&steering.guard)
            .length(8 * steering.assumed.len());
        for serial in &steering.assumed {
            self.number(*serial);
        }
        self.length(steering.suspended.len());
        for index in &steering.suspended {
            self.byte(*index as u8 + 1);
        }
        self.byte(steering.suspends_guard);
        self.byte(steering.is_out_of_reach).byte(steering.regroups)
    }

    fn run(&mut self, run: &RunStep) -> &mut Self {
        self.text(&run.name).text(&run.id).number(run.started_at);
        self.counted(&run.start).counted(&run.end);
        self.byte(run.is_success).number(run.alive_for);
        self.number(run.keep).byte(run.is_default).number(run.life)
    }

    fn finish(&mut self, finish: &FinishStep) -> &mut Self {
        match &finish.ending {
            Ending::Success => self.text("success").bytes(&NO_KEY).number(0),
            Ending::Failure => self.text("failure").bytes(&NO_KEY).number(0),
            Ending::Retry => self.text("retry").bytes(&NO_KEY).number(0),
            Ending::Pause { id, max } => self.text("pause").key(Kind::Pause, id).number(*max),
        };
        match finish.leaves_receipt {
            true => self.receipt(&finish.call),
            false => self.bytes(&NO_KEY),
        };
        self.tenure(finish.tenure)
            .rules(&finish.rules, &Patience::default())
    }

    fn tenure(&mut self, tenure: Option<Tenure>) -> &mut Self {
        self.number(tenure.map_or(-1, |tenure| tenure.max_hold));
        self.number(tenure.map_or(FOREVER, |tenure| tenure.taken_by))
    }

    fn rules(&mut self, rules: &[KeyedRule], patience: &Patience) -> &mut Self {
        for (index, rule) in rules.iter().enumerate() {
            let name = rule.name();
            self.key(name.kind, &name.key);
            match rule {
                KeyedRule::Ticket(rule) if rule.ticket.latest.is_none() => {
                    self.key(Kind::Ending, &rule.ticket.ending().key)
                }
                KeyedRule::Period(_) => self.key(Kind::Marker, &name.key),
                _ => self.bytes(&NO_KEY),
            };
            self.text(file_of(name.kind));
            self.byte(patience.level(index)).rule(rule);
        }
        self
    }

    fn rule(&mut self, rule: &KeyedRule) -> &mut Self {
        if let Some(lease) = rule.lease() {
            self.number(lease.ttl).byte(lease.auto_extend);
        }
        match rule {
            KeyedRule::Resume(_) => self,
            KeyedRule::Ticket(rule) => match rule.ticket.latest {
                Some(terms) => self.ticket(&rule.ticket).latest(terms),
                None => self.ticket(&rule.ticket),
            },
            KeyedRule::Once(rule) => {
                self.number(rule.retain).text(&rule.fingerprint);
                self.result(&rule.result)
            }
            KeyedRule::Period(rule) => {
                self.byte(rule.pinned).number(rule.bounds.start);
                self.number(rule.bounds.end).number(rule.retain)
            }
            KeyedRule::Rate(rule) => self.windows(rule),
            KeyedRule::Lock(rule) => self.byte(rule.shared),
            KeyedRule::Semaphore(rule) => self.number(rule.limit).number(rule.weight),
        }
    }

    fn windows(&mut self, rule: &RateRule) -> &mut Self {
        self.byte(rule.windows.len() as u8);
        for window in &rule.windows {
            let shape = &window.shape;
            self.byte(shape.algorithm as u8).number(shape.period);
            self.number(shape.span).number(shape.limit);
            self.number(shape.burst).number(window.cost);
            self.byte(window.bounds.is_some() || window.calendar.is_some());
            let (start, end) = window.bounds.map_or((0, 0), |of| (of.start, of.end));
            self.number(start).number(end);
        }
        self
    }

    fn ticket(&mut self, ticket: &TicketRef) -> &mut Self {
        self.number(ticket.id).number(ticket.terms.ttl)
    }

    fn latest(&mut self, terms: LatestTerms) -> &mut Self {
        self.number(terms.debounce);
        self.number(terms.max_delay.unwrap_or(-1))
            .byte(terms.stop_older)
    }

    /// After a length of four bytes: nothing, or a byte that says whether it was kept and then itself.
    fn result(&mut self, result: &StoredResult) -> &mut Self {
        let (is_kept, bytes): (&[u8], &[u8]) = match result {
            StoredResult::Absent => (&[], &[]),
            StoredResult::TooLarge => (&[0], &[]),
            StoredResult::Bytes(bytes) => (&[1], bytes),
        };
        let length = (is_kept.len() + bytes.len()) as u32;
        self.bytes(&length.to_le_bytes())
            .bytes(is_kept)
            .bytes(bytes)
    }

    fn name(&mut self, name: &Name) -> &mut Self {
        self.text(file_of(name.kind)).key(name.kind, &name.key);
        match name.kind.rule() == Some(RuleKind::Period) {
            true => self.key(Kind::Marker, &name.key),
            false => self.bytes(&NO_KEY),
        }
    }

    fn receipt(&mut self, id: &Text) -> &mut Self {
        self.key(Kind::Receipt, id)
    }

    fn key(&mut self, kind: Kind, key: &str) -> &mut Self {
        let is_wanted = |name: &Name| name.kind == kind && name.key == key;
        let index = self.records.iter().position(is_wanted);
        let slot = 1 + index.expect("a step names only its own records") as u16;
        self.bytes(&slot.to_le_bytes())
    }

    fn number(&mut self, number: i64) -> &mut Self {
        self.bytes(&(number as f64).to_le_bytes())
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes()).byte(0)
    }

    fn length(&mut self, length: usize) -> &mut Self {
        self.bytes(&(length as u16).to_le_bytes())
    }

    fn counted(&mut self, bytes: &[u8]) -> &mut Self {
        self.length(bytes.len()).bytes(bytes)
    }

    fn byte(&mut self, byte: impl Into<u8>) -> &mut Self {
        self.bytes(&[byte.into()])
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.to.extend(bytes);
        self
    }
}
