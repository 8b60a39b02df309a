//! One of a client's threads of work, which runs errands until the end.

use fastrand::Rng;
use tollgate_checker::{Entry, Event, Id, Mode, PermitKind, Rule, Time};

use super::api::{Gate, RuleKind, Ticket};
use super::guards::{self, Draft};
use super::requests::latest_rule;
use super::work::{Request, Routine};
use super::{
    Errand, Host, Job, LINES, MILLISECOND, Message, Mix, POISON_PILL_TIMEOUT, SECOND, duration,
    mode_of,
};

/// At the end, each lane asks for this many of the locks and of the semaphores at most.
const KEYS_PROBED: u32 = 4;

pub struct Lane<H> {
    pub(super) host: H,
    pub(super) gate: Gate,
    pub(super) client: u32,
    pub(super) rng: Rng,
    pub(super) mix: Mix,
    last_id: Id,
}

impl<H: Host> Lane<H> {
    pub fn new(host: H, gate: Gate, client: u32, lane: u32, mix: Mix, seed: u64) -> Lane<H> {
        Lane {
            host,
            gate,
            client,
            rng: Rng::with_seed(seed),
            mix,
            // In decimal, an id shows its client and its lane.
            last_id: Id::from(client * 10 + lane) * 1_000_000,
        }
    }

    pub async fn run(mut self) {
        loop {
            self.host.sleep(self.rng.i64(1..=self.mix.rest)).await;
            let errand = self.host.errand();
            let is_last = matches!(errand, Errand::Close);
            self.run_errand(errand).await;
            if is_last {
                return;
            }
        }
    }

    pub async fn run_errand(&mut self, errand: Errand) {
        match errand {
            Errand::Free => {
                let draft = self.any_draft(Vec::new());
                self.call(Request::new(draft)).await;
            }
            Errand::BreakNewGround => self.break_new_ground().await,
            Errand::Issue { line } => self.issue(line).await,
            Errand::Request => self.request().await,
            Errand::Deliver(job) => self.deliver(job).await,
            Errand::Operate => self.operate().await,
            Errand::Steer => self.steer().await,
            Errand::Hold { length, kind } => self.hold(length, kind).await,
            Errand::Close => {
                self.probe_every_key().await;
                self.request_every_key().await;
            }
        }
    }

    pub(super) fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn any_draft(&mut self, rules: Vec<Rule>) -> Draft {
        Draft::random(rules, self.mix, self.host.now(), &mut self.rng)
    }

    pub(super) fn record(&self, event: Event) {
        record(&self.host, event);
    }

    /// Now and then so short that a future is dropped in mid-step.
    pub(super) fn patience(&mut self) -> Time {
        match self.rng.u8(0..20) {
            0 => self.rng.i64(0..2 * MILLISECOND),
            1 => self.rng.i64(0..SECOND),
            _ => self.rng.i64(5 * SECOND..15 * SECOND),
        }
    }

    /// Opens a line, or makes a call and then another, which meets whatever the first left.
    async fn break_new_ground(&mut self) {
        let name = format!("new{}", self.new_id());
        if self.rng.u8(0..4) == 0 {
            return self.issue(name).await;
        }
        let only_slot = vec![guards::semaphore(0, 1, 1)];
        let draft = self.any_draft(only_slot).with_prefix(&name);
        self.call(Request::new(draft.clone())).await;
        self.host.sleep(self.rng.i64(1..=self.mix.rest)).await;
        self.call(Request::new(draft)).await;
    }

    async fn hold(&mut self, length: Time, kind: PermitKind) {
        let name = format!("new{}", self.new_id());
        let draft = Draft::of(vec![guards::lock(0, false)]).with_prefix(&name);
        let mut request = Request::new(draft);
        request.routine = Some(Routine {
            length,
            kind: Some(kind),
            must_pass: false,
        });
        self.call(request).await;
    }

    async fn issue(&mut self, line: String) {
        let (issue, patience) = (self.new_id(), self.patience());
        let guard = Draft::of(vec![ticket_rule(&line, String::new())]).build();
        let mode = mode_of(&line);
        self.record(Event::Issuing { issue, line });
        let issued = within(&self.host, patience, self.gate.issue(&guard, &())).await;
        let Some(Ok(ticket)) = issued else { return };
        let event = Event::Issued {
            issue,
            ticket: ticket.to_string(),
            number: ticket.number(),
            mode,
            poison_pill_timeout: POISON_PILL_TIMEOUT,
        };
        // The job first: killed in between, a client must not leave a known ticket undelivered.
        self.host.send(Message::Post(Job::Ticket { issue, ticket }));
        self.record(event);
    }

    async fn deliver(&mut self, job: Job) {
        let (id, request) = match job {
            Job::Ticket { ticket, .. } if self.rng.u8(0..40) == 0 => {
                let as_failed = self.rng.bool() && mode_of(ticket.key()) != Mode::Halt;
                return self.cancel(&ticket, as_failed).await;
            }
            Job::Ticket { issue, ticket } => {
                let rules = vec![match ticket.rule() {
                    RuleKind::Latest => latest_rule(ticket.key(), Some(&ticket)),
                    _ => ticket_rule(ticket.key(), ticket.to_string()),
                }];
                let mut request = Request::new(self.any_draft(rules));
                request.ticket = Some(ticket);
                (issue, request)
            }
            Job::Resume {
                call,
                paused,
                rules,
                lease,
                head_start,
            } => {
                let mut request = Request::new(Draft::of(rules));
                (request.draft.lease, request.draft.head_start) = (lease, head_start);
                request.resumes = Some((call, paused));
                (call, request)
            }
        };
        // Only a skip or a rejection retires a job, so each is delivered again after it has run.
        if self.call(request).await {
            self.host.send(Message::Retire(id));
        }
    }

    pub(super) async fn cancel(&self, ticket: &Ticket, as_failed: bool) {
        self.record(Event::Cancelling {
            line: ticket.key().into(),
            ticket: ticket.to_string(),
            as_failed,
        });
        if as_failed {
            // The checker allows for either outcome, so the answer adds nothing.
            let _ = self.gate.cancel_as_failed(ticket).await;
        } else if matches!(self.gate.cancel(ticket).await, Ok(true)) {
            let ticket = ticket.to_string();
            self.record(Event::Cancelled { ticket });
        }
    }

    /// Revokes a lock, or frees the halting line from a ticket that nobody delivers.
    async fn operate(&mut self) {
        if self.rng.u8(0..4) == 0 {
            let key = format!("lock{}", self.rng.u32(..self.mix.keys));
            return self.release(key).await;
        }
        let (key, _) = LINES[LINES.len() - 1];
        let Ok(status) = self.gate.status(key).await else {
            return;
        };
        let lines = status.keys.into_iter().filter_map(|key| key.ordered_lock);
        for queued in lines.flat_map(|line| line.tickets) {
            if queued.silent > duration(POISON_PILL_TIMEOUT) {
                self.cancel(&queued.ticket, false).await;
            }
        }
    }

    pub(super) async fn release(&self, key: String) {
        let asked_at = self.host.now();
        // A revoked lease stays valid until it ends, so one that goes unheard needs no record.
        if self.gate.release(&key).await.is_ok() {
            self.record(Event::Released { key, asked_at });
        }
    }

    async fn probe_every_key(&mut self) {
        let keys = 0..self.mix.keys.min(KEYS_PROBED);
        let held = keys.flat_map(|key| [guards::lock(key, false), guards::semaphore(key, 3, 3)]);
        for rule in held.chain(guards::rates(1)) {
            let mut request = Request::new(Draft::of(vec![rule]));
            request.routine = Some(Routine {
                length: 0,
                kind: None,
                must_pass: true,
            });
            self.call(request).await;
        }
    }
}

fn ticket_rule(line: &str, ticket: String) -> Rule {
    let line = line.to_owned();
    Rule::Ticket { line, ticket }
}

pub(super) fn record(host: &impl Host, event: Event) {
    let at = host.now();
    host.send(Message::Record(Entry { at, event }));
}

/// Drops `future` once `patience` has run out.
pub(super) async fn within<T>(
    host: &impl Host,
    patience: Time,
    future: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        value = future => Some(value),
        () = host.sleep(patience) => None,
    }
}
