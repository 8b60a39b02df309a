//! A guard on its gate, and its calls.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::{self, Sender};
use tollgate::{Admission, Call, Error, Inputs, Objection, Paused, RuleKind, Ticket};
use tollgate_http::adapter::Cooling;

use crate::data::{self, Binary, Length, Wait};
use crate::nesting::{Nesting, PermitOrigin};
use crate::operation::{start, start_dialogue};
use crate::own_ticket::OwnTicket;
use crate::permit::PermitTerms;
use crate::verdict::{refusal_data, verdict_data};
use crate::web::CoolDownLengths;
use crate::{Failure, Gate, HostAnswer, HostReply, Permit};

/// What a host calls.
pub struct Guard {
    pub(crate) gate: Gate,
    source: Source,
    inputs: Vec<String>,
    needs_ending: bool,
}

enum Source {
    Rules(tollgate::Guard<Inputs>),
    Paused(Paused),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CallOptions {
    wait: Option<Wait>,
    priority: Option<Length>,
    ticket: Option<Ticket>,
    fingerprint: Option<Binary>,
    owner: Option<String>,
    label: Option<String>,
    /// Gives a refusal as data about each second, for as long as the call waits.
    reports: bool,
    /// Makes it the call of an outgoing request.
    cool_downs: Option<CoolDownLengths>,
    /// Issues a ticket if it needs one and has none.
    own_ticket: bool,
}

impl Guard {
    pub(crate) fn new(gate: &Gate, guard: tollgate::Guard<Inputs>, inputs: Vec<String>) -> Guard {
        let takes_leases = guard.rules().any(|rule| rule.kind() != RuleKind::RateLimit);
        let needs_ending = takes_leases || guard.history().is_some_and(|runs| runs > 0);
        Guard {
            gate: gate.clone(),
            source: Source::Rules(guard),
            inputs,
            needs_ending,
        }
    }

    pub(crate) fn resuming(gate: &Gate, paused: Paused) -> Guard {
        Guard {
            gate: gate.clone(),
            source: Source::Paused(paused),
            inputs: Vec::new(),
            needs_ending: true,
        }
    }

    pub(crate) fn rules(&self) -> Result<&tollgate::Guard<Inputs>, Failure> {
        match &self.source {
            Source::Rules(guard) => Ok(guard),
            Source::Paused(_) => Err(Failure::invalid("a paused run can only be resumed")),
        }
    }

    /// The names of the inputs that each call must give.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// Whether it has an ordered lock, so that its calls need tickets.
    pub fn is_ordered(&self) -> bool {
        self.has(RuleKind::OrderedLock)
    }

    /// Whether it has an ordered lock or a latest, so that it can issue tickets.
    pub fn has_tickets(&self) -> bool {
        self.is_ordered() || self.has(RuleKind::Latest)
    }

    /// Whether its permits hold anything, or leave a record of how they end.
    pub fn needs_ending(&self) -> bool {
        self.needs_ending
    }

    /// Whether work that ends as a retry and not in success is run again.
    pub fn records_success(&self) -> bool {
        let is_resumed = matches!(self.source, Source::Paused(_));
        is_resumed || self.has_tickets() || self.has(RuleKind::Period) || self.has(RuleKind::Once)
    }

    fn has(&self, kind: RuleKind) -> bool {
        let mut rules = self.rules().into_iter().flat_map(tollgate::Guard::rules);
        rules.any(|rule| rule.kind() == kind)
    }

    fn call(&self, inputs: &Inputs, options: &CallOptions) -> (Call, Option<Cooling>) {
        let gate = self.gate.inner();
        let (mut call, cooling) = match (&self.source, &options.cool_downs) {
            (Source::Paused(paused), _) => (gate.resume(paused), None),
            (Source::Rules(guard), None) => (gate.call(guard, inputs), None),
            (Source::Rules(guard), Some(lengths)) => {
                let (call, cooling) = lengths.cool_downs().call(gate, guard, inputs);
                (call, Some(cooling))
            }
        };
        if let Some(Wait(wait)) = options.wait {
            call = call.wait(wait);
        }
        if let Some(Length(head_start)) = options.priority {
            call = call.priority(head_start);
        }
        if let Some(ticket) = &options.ticket {
            call = call.ticket(ticket);
        }
        if let Some(Binary(fingerprint)) = &options.fingerprint {
            call = call.fingerprint(fingerprint);
        }
        if let Some(owner) = &options.owner {
            call = call.owner(owner);
        }
        if let Some(label) = &options.label {
            call = call.label(label);
        }
        (call, cooling)
    }

    /// Fails if `options` would make every call invalid, so that a host can say so early.
    pub fn check_options(options: &str) -> Result<(), Failure> {
        data::read::<CallOptions>(options).map(drop)
    }

    /// Fails if `inputs` are not the guard's own, so that a host can say so before it enqueues.
    pub fn check_inputs(&self, inputs: &Inputs) -> Result<(), Failure> {
        Ok(self.rules()?.rules_for(inputs).map(drop)?)
    }

    /// Gives a permit. Its options are `{"wait", "priority", "ticket", "own_ticket", "fingerprint",
    /// "owner", "label", "reports", "cool_downs"}`.
    pub fn acquire(&self, inputs: &Inputs, options: Option<&str>) -> HostReply {
        let options: CallOptions = options.map(data::read).transpose()?.unwrap_or_default();
        let (call, cooling) = self.call(inputs, &options);
        start_call(call, self.terms(inputs, &options, cooling), &options, None)
    }

    /// As [`acquire`](Guard::acquire), for a host that knows which permits its caller is inside.
    ///
    /// A call that could only wait for those is refused at once.
    pub fn acquire_inside(
        &self,
        parents: &[&Permit],
        inputs: Inputs,
        options: Option<&str>,
    ) -> HostReply {
        let options: CallOptions = options.map(data::read).transpose()?.unwrap_or_default();
        let (call, cooling) = self.call(&inputs, &options);
        let mut terms = self.terms(&inputs, &options, cooling);
        if let (Source::Rules(guard), true) = (&self.source, self.needs_ending) {
            let guard = guard.clone();
            terms.origin = Some(Box::new(PermitOrigin { guard, inputs }));
        }
        let nesting = Nesting::new(&self.gate, terms.origin.as_deref(), parents);
        start_call(call, terms, &options, nesting)
    }

    fn terms(
        &self,
        inputs: &Inputs,
        options: &CallOptions,
        cooling: Option<Cooling>,
    ) -> PermitTerms {
        let own_ticket = match &self.source {
            Source::Rules(guard) if options.own_ticket && options.ticket.is_none() => {
                let own_ticket = || Box::new(OwnTicket::new(self.gate.inner(), guard, inputs));
                self.is_ordered().then(own_ticket)
            }
            _ => None,
        };
        PermitTerms {
            gate: self.gate.clone(),
            needs_ending: self.needs_ending,
            is_resumed: matches!(self.source, Source::Paused(_)),
            cooling: cooling.map(Box::new),
            origin: None,
            own_ticket,
        }
    }

    /// Gives the verdict that a call would get now.
    pub fn check(&self, inputs: &Inputs, options: Option<&str>) -> HostReply {
        let options: CallOptions = options.map(data::read).transpose()?.unwrap_or_default();
        let (call, _) = self.call(inputs, &options);
        start(async move { Ok(HostAnswer::Data(verdict_data(&call.check().await?))) })
    }

    /// Gives the next ticket of its ordered lock or latest.
    pub fn issue(&self, inputs: &Inputs) -> HostReply {
        let ticket = self.gate.inner().issue(self.rules()?, inputs);
        start(async move { Ok(HostAnswer::Data(json!(ticket.await?))) })
    }

    /// Gives the latest bucket of its period that is due by now, or null if it has no `due`.
    pub fn due(&self, inputs: &Inputs) -> HostReply {
        let due = self.gate.inner().due(self.rules()?, inputs);
        start(async move { Ok(HostAnswer::Data(json!(due.await?))) })
    }
}

fn start_call(
    call: Call,
    terms: PermitTerms,
    options: &CallOptions,
    nesting: Option<Nesting>,
) -> HostReply {
    match (nesting, options.reports) {
        (None, false) => start(admit(call, terms)),
        (None, true) => {
            start_dialogue(|host| admit(call.on_wait(move |why| report(&host.says, why)), terms))
        }
        (Some(nesting), false) => start(admit_nested(call, terms, nesting, None)),
        (Some(nesting), true) => {
            start_dialogue(|host| admit_nested(call, terms, nesting, Some(host.says)))
        }
    }
}

async fn admit(call: Call, mut terms: PermitTerms) -> HostReply {
    let admission = match &mut terms.own_ticket {
        // Boxed, so that other calls do not pay for moving it about.
        Some(own_ticket) => Box::pin(own_ticket.acquire(call)).await,
        None => call.acquire().await,
    };
    match admission? {
        Admission::Admitted(permit) => Ok(HostAnswer::Permit(Permit::new(permit, terms))),
        Admission::Skipped(objection) => Err(Failure::Skipped(objection)),
    }
}

async fn admit_nested(
    call: Call,
    terms: PermitTerms,
    nesting: Nesting,
    host: Option<Sender<HostAnswer>>,
) -> HostReply {
    let nesting = Arc::new(nesting);
    let (watched, (tell, mut stuck)) = (nesting.clone(), mpsc::channel(1));
    let call = call.on_wait(move |why| match &host {
        _ if watched.is_stuck(why) => drop(tell.try_send(why.clone())),
        Some(host) => report(host, why),
        None => {}
    });
    tokio::select! {
        biased;
        reply = admit(call, terms) => match reply {
            Err(Failure::Gate(Error::Refused(why))) if nesting.is_stuck(&why) => {
                Err(Failure::Nested(why))
            }
            other => other,
        },
        Some(why) = stuck.recv() => Err(Failure::Nested(why)),
    }
}

fn report(host: &Sender<HostAnswer>, why: &Objection) {
    // A host that has not read the last report does not need this one.
    let _ = host.try_send(HostAnswer::Data(refusal_data(why)));
}
