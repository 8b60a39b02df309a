//! Steps as the script reads them with `struct.unpack`.
//!
//! A number is a little-endian double, a text ends in NUL, and a key is its index in KEYS.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use redis::Cmd;

use super::keys::Keys;
use crate::limits::Text;
use crate::protocol::{
    Admit, Cancel, Ending, Finish, Kind, Name, RateRule, Request, Rule, Step, TicketRef,
};

/// The index of a key that a step does not have.
const NO_KEY: [u8; 2] = [0, 0];

/// One call of the script.
pub(super) struct ScriptCall<'a> {
    names: &'a Keys,
    keys: IndexSet<String, RandomState>,
    steps: Vec<u8>,
    step_ends: Vec<usize>,
}

impl<'a> ScriptCall<'a> {
    pub fn new(names: &'a Keys, is_cluster: bool, steps: usize) -> ScriptCall<'a> {
        let mut keys = IndexSet::with_capacity_and_hasher(4 + 2 * steps, RandomState::default());
        keys.insert(names.meta());
        if is_cluster {
            // Half of a migrating namespace is on each node, and no step may see only half.
            keys.insert(names.absent());
        }
        ScriptCall {
            names,
            keys,
            steps: Vec::with_capacity(256 * steps),
            step_ends: Vec::with_capacity(steps),
        }
    }

    pub fn add(&mut self, request: &Request) {
        let (file, action) = handler_of(&request.step);
        self.text(file).text(action).text(&request.gate);
        self.step(&request.step);
        self.step_ends.push(self.steps.len());
    }

    pub fn command(&self, hash: &str, must_write: bool) -> Cmd {
        let arguments = 6 + self.keys.len() + self.step_ends.len();
        let mut command = Cmd::with_capacity(arguments, 64 * arguments + self.steps.len());
        command.arg("EVALSHA").arg(hash).arg(self.keys.len());
        for key in &self.keys {
            command.arg(key);
        }
        command.arg(self.names.prefix.as_str()).arg(must_write);
        let mut start = 0;
        for &end in &self.step_ends {
            command.arg(&self.steps[start..end]);
            start = end;
        }
        command
    }

    fn step(&mut self, step: &Step) -> &mut Self {
        match step {
            Step::Admit(admit) => self.admit(admit),
            Step::Renew { call, rules } => self.text(call).rules(rules, &[]),
            Step::Finish(finish) => self.finish(finish),
            Step::Watch { line, probe } => self.name(line).text(probe.as_deref().unwrap_or("")),
            Step::Settle {
                receipt,
                rule,
                charged_at,
                actual,
            } => {
                self.receipt(receipt).number(*charged_at).number(*actual);
                self.key(Kind::Rate, &rule.key).byte(false).windows(rule)
            }
            Step::CoolDown { key, length } => self.key(Kind::Rate, key).number(*length),
            Step::Issue {
                receipt,
                key,
                terms,
            } => {
                self.receipt(receipt).key(Kind::Ordered, key);
                self.number(terms.poison_pill_timeout).number(terms.ttl);
                self.byte(terms.mode as u8)
            }
            Step::Snooze { ticket, delay } => {
                self.key(Kind::Ordered, &ticket.key);
                self.number(ticket.id).number(*delay)
            }
            Step::Cancel {
                request,
                ticket,
                how,
            } => {
                self.key(Kind::Ordered, &ticket.key);
                self.key(Kind::Ending, &ticket.ending().key).ticket(ticket);
                self.text(request).text(match how {
                    Cancel::Done => "done",
                    Cancel::Failed => "failed",
                    Cancel::Skip => "skip",
                })
            }
            Step::Release {
                receipt,
                name,
                force,
            } => self.receipt(receipt).byte(*force).name(name),
            Step::Reset { receipt, name } => self.receipt(receipt).name(name),
            Step::Inspect { name } => self.name(name),
            Step::Ping => self,
        }
    }

    fn admit(&mut self, admit: &Admit) -> &mut Self {
        self.receipt(&admit.call);
        self.sized(|who| who.text(&admit.call).text(&admit.owner).text(&admit.label));
        self.number(admit.arrival.unwrap_or(-1));
        self.byte(admit.count_place)
            .byte(admit.check)
            .byte(admit.remember);
        self.rules(&admit.rules, &admit.waits_on)
    }

    fn finish(&mut self, finish: &Finish) -> &mut Self {
        self.text(&finish.call);
        match &finish.ending {
            Ending::Success => self.text("success").bytes(&NO_KEY).number(0),
            Ending::Failure => self.text("failure").bytes(&NO_KEY).number(0),
            Ending::Retry => self.text("retry").bytes(&NO_KEY).number(0),
            Ending::Pause { id, max } => self.text("pause").key(Kind::Pause, id).number(*max),
        };
        match finish.bar_late_copies {
            true => self.receipt(&finish.call),
            false => self.bytes(&NO_KEY),
        };
        self.rules(&finish.rules, &[])
    }

    fn rules(&mut self, rules: &[Rule], waits_on: &[usize]) -> &mut Self {
        for (index, rule) in rules.iter().enumerate() {
            let name = rule.name();
            self.key(name.kind, &name.key);
            match rule {
                Rule::Ticket(rule) => self.key(Kind::Ending, &rule.ticket.ending().key),
                Rule::Period(_) => self.key(Kind::Marker, &name.key),
                _ => self.bytes(&NO_KEY),
            };
            let waits = waits_on.contains(&index);
            self.sized(|terms| terms.text(file_of(name.kind)).byte(waits).terms(rule));
        }
        self
    }

    fn terms(&mut self, rule: &Rule) -> &mut Self {
        if let Some(lease) = rule.lease() {
            self.number(lease.ttl).byte(lease.auto_extend);
        }
        match rule {
            Rule::Resume(_) => self,
            Rule::Ticket(rule) => self.ticket(&rule.ticket),
            Rule::Period(rule) => {
                self.byte(rule.pinned).number(rule.bounds.start);
                self.number(rule.bounds.end).number(rule.retain)
            }
            Rule::Rate(rule) => self.windows(rule),
            Rule::Lock(rule) => self.byte(rule.shared),
            Rule::Semaphore(rule) => self.number(rule.limit).number(rule.weight),
        }
    }

    /// Puts the length first, so that the script can take the fields as one string.
    fn sized(&mut self, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.bytes(&[0, 0]).steps.len();
        let length = (write(self).steps.len() - start) as u16;
        self.steps[start - 2..start].copy_from_slice(&length.to_le_bytes());
        self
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

    fn name(&mut self, name: &Name) -> &mut Self {
        self.text(file_of(name.kind)).key(name.kind, &name.key);
        match name.kind {
            Kind::Claim | Kind::Marker => self.key(Kind::Marker, &name.key),
            _ => self.bytes(&NO_KEY),
        }
    }

    fn receipt(&mut self, id: &Text) -> &mut Self {
        self.key(Kind::Receipt, id)
    }

    fn key(&mut self, kind: Kind, key: &str) -> &mut Self {
        let (index, _) = self.keys.insert_full(self.names.key(kind, key));
        self.bytes(&(index as u16 + 1).to_le_bytes())
    }

    fn number(&mut self, number: i64) -> &mut Self {
        self.bytes(&(number as f64).to_le_bytes())
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes()).byte(0)
    }

    fn byte(&mut self, byte: impl Into<u8>) -> &mut Self {
        self.bytes(&[byte.into()])
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.steps.extend_from_slice(bytes);
        self
    }
}

/// The Lua file and function that carry a step out.
fn handler_of(step: &Step) -> (&'static str, &'static str) {
    match step {
        Step::Admit(_) => ("admit", "admit"),
        Step::Renew { .. } => ("finish", "renew"),
        Step::Finish(_) => ("finish", "finish"),
        Step::Watch { .. } => ("operate", "watch"),
        Step::Settle { .. } => ("rate", "settle"),
        Step::CoolDown { .. } => ("rate", "cool_down"),
        Step::Issue { .. } => ("ordered", "issue"),
        Step::Snooze { .. } => ("ordered", "snooze"),
        Step::Cancel { .. } => ("ordered", "cancel"),
        Step::Release { .. } => ("operate", "release"),
        Step::Reset { .. } => ("operate", "reset"),
        Step::Inspect { .. } => ("operate", "inspect"),
        Step::Ping => ("operate", "ping"),
    }
}

/// The Lua file of the rule whose state a record holds.
fn file_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Lock => "lock",
        Kind::Semaphore => "semaphore",
        Kind::Rate => "rate",
        Kind::Claim => "period",
        Kind::Ordered => "ordered",
        Kind::Pause => "pause",
        Kind::Marker | Kind::Ending | Kind::Receipt | Kind::Presence => "",
    }
}
