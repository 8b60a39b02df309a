//! The state machine. Instants are on the gate's steady clock, unless they are called the store's.

mod leftovers;

use std::ops::Range;
use std::sync::Arc;

use super::own_request::{self, OwnRequest};
use super::restraint::Restraint;
use super::route::Route;
use super::steered::Steered;
use super::{Admitted, Application, Controls, Next, Place, Sent, request_id};
use crate::base::*;
use crate::protocol::*;
use crate::rules::WATCH_INTERVAL;
use crate::verdict::{Decision, Error};

/// More than a wrong clock and a boundary in passing can explain.
const MOST_WRONG_BUCKETS: u32 = 5;

/// Each needs an operator to have changed one of the call's controls since its last attempt.
const MOST_WRONG_CONTROLS: u32 = 20;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// Issuing its own request.
    Issuing,
    /// Making attempts, of which the latest was at this instant.
    Asking(Micros),
    /// Taking back what its id has. It then goes on under another, since a late copy of the
    /// withdrawal would free whatever the old one had taken by then.
    Withdrawing,
    /// It has been granted leases.
    Holding,
}

pub(crate) struct Applicant {
    application: Application,
    /// A plan that is to replace the application's.
    next_plan: Option<Box<Plan>>,
    pub call: Text,
    pub places: Vec<Place>,
    /// The controls that it takes to be in force.
    pub controls: Controls,
    /// Its latest attempt.
    steered: Option<Steered>,
    restraint: Restraint,
    label: Text,
    started_at: Micros,
    progress: Progress,
    /// When it first stood in a line, by the store's clock.
    arrival: Option<Micros>,
    route: Route,
    own_request: OwnRequest,
    /// Once it waits, it sits out an outage until this instant.
    patient_until: Micros,
    /// An attempt at these instants follows no wake-up, and no time at which it expects to pass.
    polls: Range<Micros>,
    /// An attempt went unanswered, so the store may hold more than this call knows of.
    is_in_doubt: bool,
    wrong_buckets: u32,
    wrong_controls: u32,
    backoff: Backoff,
}

impl Applicant {
    pub fn new(application: Application, id: Text, process: &str, now: Micros) -> Applicant {
        Applicant {
            label: caller(
                &application.plan.guard,
                process,
                application.label.as_deref(),
            ),
            application,
            next_plan: None,
            call: id,
            places: Vec::new(),
            controls: Vec::new(),
            steered: None,
            restraint: Restraint::Free,
            started_at: now,
            progress: Progress::Asking(now),
            arrival: None,
            route: Route::default(),
            own_request: OwnRequest::default(),
            patient_until: 0,
            polls: 0..0,
            is_in_doubt: false,
            wrong_buckets: 0,
            wrong_controls: 0,
            backoff: Backoff::up_to(SECOND),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.application.plan
    }

    pub fn has_copies(&self) -> bool {
        self.application.request_id.is_some()
    }

    pub fn may_wait(&self) -> bool {
        self.plan().waits.iter().any(|wait| *wait > 0)
    }

    fn wait_ends_at(&self, rule: usize) -> Micros {
        self.started_at + self.plan().waits[rule]
    }

    fn longest_wait_ends_at(&self) -> Micros {
        self.started_at + self.plan().longest_wait()
    }

    fn stands_in_line(&self) -> bool {
        self.places.iter().any(|place| place.line != CONTROLS)
    }

    /// The serials of the controls that its latest attempt assumed.
    pub fn assumed(&self) -> &[i64] {
        self.steered.as_ref().map_or(&[], |it| &it.steering.assumed)
    }

    fn owner(&self) -> Text {
        let owner = self.application.owner.as_ref();
        owner.unwrap_or(&self.call).clone()
    }

    /// Has later attempts judged by `plan`. The call keeps its start and its arrival.
    pub fn revise(&mut self, plan: Plan) {
        self.patient_until = self
            .patient_until
            .min(self.started_at + plan.longest_wait());
        self.next_plan = Some(Box::new(plan));
    }

    /// Under other keys or costs it is another request, so what the call has must go first.
    fn take_up_next_plan(&mut self, store_time: Micros) {
        let may_change = self.progress != Progress::Withdrawing;
        let Some(mut plan) = self.next_plan.take_if(|_| may_change) else {
            return;
        };
        for rule in Arc::make_mut(&mut plan.rules) {
            rule.move_to(store_time);
        }
        self.own_request.lend_to(&mut plan);
        let has_nothing = !self.stands_in_line() && !self.is_in_doubt;
        if has_nothing || request_id::ask_the_same(self.plan(), &plan) {
            self.application.plan = *plan;
        } else {
            (self.next_plan, self.progress) = (Some(plan), Progress::Withdrawing);
        }
    }

    /// The step to send next. `store_time` is the gate's guess, by which it chooses buckets.
    pub fn step(&mut self, now: Micros, store_time: Micros) -> Step {
        self.take_up_next_plan(store_time);
        let is_stale = |rule: &KeyedRule| !rule.is_current(store_time);
        // Another bucket is another record, so what the call has in the old one must go first.
        let may_be_in_bucket = |place: &Place| self.has_copies() || place.line.kind == Kind::Claim;
        let rules = &self.plan().rules;
        let leaves_bucket = rules.iter().any(|it| it.is_period() && is_stale(it))
            && (self.is_in_doubt || self.places.iter().any(may_be_in_bucket));
        if leaves_bucket || self.progress == Progress::Withdrawing {
            self.progress = Progress::Withdrawing;
            return self.withdrawal();
        }

        let plan = &mut self.application.plan;
        if plan.rules.iter().any(is_stale) {
            let rules = Arc::make_mut(&mut plan.rules);
            rules.iter_mut().for_each(|rule| rule.move_to(store_time));
        }
        if let Some(id) = &self.application.request_id {
            self.call = request_id::call_id(id, plan, self.application.owner.as_deref());
        }
        if let Some(blank) = plan.unissued().filter(|_| !self.application.is_check) {
            self.progress = Progress::Issuing;
            return own_request::issuing(&self.call, blank);
        }
        self.progress = Progress::Asking(now);
        let mut steered = Steered::new(self.plan(), &self.controls, store_time);
        if steered.is_barred() && self.arrival.is_some() {
            // A waiter is then not degraded, even if the store fails before it can refuse.
            self.restraint = Restraint::Barred;
        }
        steered.steering.regroups = self.must_regroup(&steered, now, store_time);
        let attempt = AdmitStep {
            patience: match steered.steering.is_out_of_reach {
                true => Patience::default(),
                false => Patience::new(&self.plan().waits, now - self.started_at),
            },
            is_poll: self.polls.contains(&now),
            steering: Some(steered.steering.clone()),
            ..self.attempt(steered.rules.clone())
        };
        (self.steered, self.polls) = (Some(steered), 0..0);
        Step::Admit(attempt)
    }

    fn must_regroup(&self, steered: &Steered, now: Micros, store_time: Micros) -> bool {
        let was_barred = |arrival| steered.was_barred(self.plan(), arrival, store_time);
        let is_let_go = self.restraint.is_letting_go(now) || self.arrival.is_some_and(was_barred);
        is_let_go && !steered.is_barred() && now < self.longest_wait_ends_at()
    }

    fn attempt(&self, rules: Arc<[KeyedRule]>) -> AdmitStep {
        AdmitStep {
            call: self.call.clone(),
            owner: self.owner(),
            label: self.label.clone(),
            rules,
            patience: Patience::default(),
            arrival: self.arrival,
            head_start: self.plan().conduct.head_start,
            has_moved: self.route.has_moved,
            count_place: self.application.wants_reports,
            is_poll: false,
            check: self.application.is_check,
            remember: self.has_copies(),
            max_hold: self.plan().longest_hold(),
            steering: None,
        }
    }

    pub fn hear(&mut self, sent: Sent, now: Micros, new_id: impl FnOnce() -> Text) -> Next {
        let is_attempt = matches!(self.progress, Progress::Asking(_));
        if sent.is_in_doubt && self.progress == Progress::Issuing {
            self.own_request.doubt(&self.call, &self.application.plan);
        }
        self.is_in_doubt |= sent.is_in_doubt && is_attempt && !self.application.is_check;
        if matches!(&sent.reply, Err(error) if error.fault == Fault::Crowded) {
            self.wait_for_the_store();
        }
        match (sent.reply, self.progress) {
            (Ok(reply), Progress::Asking(asked_at)) => self.judged(reply, asked_at, sent.at, now),
            (Ok(reply), Progress::Issuing) => self.issued(reply.answer),
            (Ok(_), _) => {
                (self.call, self.is_in_doubt) = (new_id(), false);
                (self.progress, self.places) = (Progress::Asking(now), Vec::new());
                Next::Step
            }
            (Err(error), _) if error.is_transient() && now < self.patient_until => {
                Next::Sleep(self.patient_until.min(now + self.backoff.pause()), None)
            }
            (Err(error), _) => Next::Stop(self.without_store(error)),
        }
    }

    fn issued(&mut self, answer: Answer) -> Next {
        let Answer::Issued { id, number } = answer else {
            return Next::Stop(self.without_store(answer.unexpected()));
        };
        let plan = &mut self.application.plan;
        self.own_request.receive(plan, id, number);
        Next::Step
    }

    /// A crowded store is a line like any other, but no rule has said yet whose wait applies.
    fn wait_for_the_store(&mut self) {
        if self.patient_until == 0 && !self.plan().allows_store_error() {
            self.patient_until = self.longest_wait_ends_at();
        }
    }

    fn judged(&mut self, reply: Reply, asked_at: Micros, sent_at: Micros, now: Micros) -> Next {
        let rules = self.plan().rules.clone();
        let decision = match reply.answer {
            Answer::WrongBucket if self.wrong_buckets < MOST_WRONG_BUCKETS => {
                self.wrong_buckets += 1;
                return Next::Step;
            }
            Answer::WrongBucket => {
                let message = "the store answers too slowly to agree on the current bucket";
                let error = StoreError::new(Fault::Unavailable, message);
                return Next::Stop(self.without_store(error));
            }
            Answer::Controls(current) => return self.learn(current),
            Answer::Denied(denial) => return self.denied(denial, reply.now, asked_at, now),
            Answer::Granted(grant) => {
                let mut granted = self.granted(Some(grant.at));
                granted.is_contended =
                    self.arrival.is_some() && rules.iter().all(|rule| rule.lease().is_some());
                self.steered()
                    .note_charges(&mut granted.plan, grant.at, reply.now);
                match granted.time_left(reply.now) {
                    Some(..MILLISECOND) => return self.lost(LeaseLost::Expired),
                    Some(_) if !self.application.is_check => self.progress = Progress::Holding,
                    _ => {}
                }
                let mut admitted = Admitted::new(granted, self.owner(), grant);
                (admitted.answered_at, admitted.sent_at) = (reply.now, sent_at);
                admitted.judged_rules = self.steered().rules.clone();
                admitted.label = self.application.label.clone();
                Ok(Ok(admitted))
            }
            Answer::Lost(at) => return self.lost(self.granted(Some(at)).cause_of_loss(&reply)),
            Answer::Superseded => return self.lost(LeaseLost::Superseded),
            Answer::Late if self.has_copies() => Err(Error::AlreadyEnded),
            Answer::Upgrade(rule) if rule < rules.len() => {
                let (owner, key) = (self.owner(), rules[rule].key());
                Err(Error::Invalid(invalid!(
                    "owner {owner:?} holds the lock {key:?} shared, which cannot be upgraded to exclusive"
                )))
            }
            answer => return Next::Stop(self.without_store(answer.unexpected())),
        };
        self.places.clear();
        Next::Stop(decision)
    }

    fn steered(&self) -> &Steered {
        self.steered.as_ref().expect("a reply follows an attempt")
    }

    fn learn(&mut self, current: Vec<StoredControl>) -> Next {
        let read = |stored| KnownControl::read(stored).map(Arc::new);
        match current.into_iter().map(read).collect() {
            Ok(controls) => self.controls = controls,
            Err(error) => return Next::Stop(self.without_store(error)),
        }
        self.wrong_controls += 1;
        if self.wrong_controls > MOST_WRONG_CONTROLS {
            let message = "the call's controls change faster than the store answers";
            return Next::Stop(self.without_store(StoreError::new(Fault::Unavailable, message)));
        }
        Next::Steer
    }

    fn denied(
        &mut self,
        denial: Denial,
        store_time: Micros,
        asked_at: Micros,
        now: Micros,
    ) -> Next {
        let steered = self.steered();
        let is_suspended = denial.obstacle.reason == Reason::Suspended;
        if is_suspended && steered.steering.regroups {
            let until = self.restraint.regroup(asked_at, now);
            self.patient_until = self.longest_wait_ends_at();
            return Next::Sleep(until.min(self.wait(&denial, store_time, now)), None);
        }
        let Some(mut objection) = steered.objection(self.plan(), &denial, store_time) else {
            return Next::Stop(self.without_store(Answer::Denied(denial).unexpected()));
        };
        objection.carry(self.own_request.ticket());
        let wait_ends_at = match is_suspended {
            true => self.longest_wait_ends_at(),
            false => self.wait_ends_at(denial.rule),
        };
        if !objection.reason().is_refusal() || asked_at >= wait_ends_at {
            self.places.clear();
            return Next::Stop(Ok(Err(objection)));
        }
        self.restraint = match is_suspended || steered.steering.is_out_of_reach {
            true => Restraint::Barred,
            false => Restraint::Free,
        };
        self.patient_until = wait_ends_at;
        Next::Sleep(self.wait(&denial, store_time, now), Some(objection))
    }

    /// The attempt was a repeat, and the grant that it found is as good as over.
    fn lost(&mut self, cause: LeaseLost) -> Next {
        if self.has_copies() {
            return Next::Stop(Err(Error::LeaseLost(cause)));
        }
        // No caller has heard of that grant, so it can be given back and asked for again.
        self.progress = Progress::Withdrawing;
        Next::Step
    }

    /// Takes up the places that the store gave, and says when to try again unwoken.
    fn wait(&mut self, denial: &Denial, store_time: Micros, now: Micros) -> Micros {
        let rules = self.steered().rules.clone();
        self.places.clear();
        if self.restraint == Restraint::Barred {
            let rank = *self.arrival.get_or_insert(store_time);
            self.places.push(Place {
                line: CONTROLS,
                rank,
            });
        }
        if let Some(standing) = &denial.standing {
            self.arrival = Some(standing.arrival);
            let arrival = standing.arrival - self.plan().conduct.head_start;
            for rule in standing.lines.iter().filter_map(|index| rules.get(*index)) {
                let (line, rank) = (rule.name(), rule.rank(arrival));
                self.places.push(Place { line, rank });
            }
        }
        self.route.follow(denial);

        let alarms = [denial.obstacle.look_again_at, self.steered().next_expiry()];
        let look_again_at = alarms.into_iter().flatten().min();
        let mut delay = look_again_at.map_or(FOREVER, |at| at - store_time);
        for rule in rules.iter() {
            match rule {
                // Each attempt is the ticket's sign of life.
                KeyedRule::Ticket(rule) => {
                    let terms = rule.ticket.terms;
                    delay = delay.min(terms.poison_pill_timeout.min(terms.ttl) / 3);
                }
                KeyedRule::Period(rule) if !rule.pinned && rules[denial.rule].is_period() => {
                    delay = delay.min(rule.bounds.end - store_time);
                }
                _ => {}
            }
        }
        (self.wrong_buckets, self.wrong_controls) = (0, 0);
        let alarm = self.patient_until.min(now + delay.max(1));
        // Another copy that gives up takes this one's place and wake-up with it.
        if self.has_copies() || self.application.wants_reports {
            self.polls = now + WATCH_INTERVAL..alarm;
            return alarm.min(self.polls.start);
        }
        alarm
    }

    fn granted(&self, admitted_at: Option<Micros>) -> Granted {
        // Without a lease there may be no finish, so the clean-up sees to late copies instead.
        let has_lease = self.plan().leases().next().is_some();
        let may_recur = self.has_copies() || (self.is_in_doubt && has_lease);
        Granted::new(
            self.plan().clone(),
            self.call.clone(),
            admitted_at,
            may_recur,
        )
    }

    pub fn without_store(&self, error: StoreError) -> Decision<Admitted> {
        let may_go_ahead = !self.application.is_check && self.restraint != Restraint::Barred;
        if self.plan().allows_store_error() && may_go_ahead {
            let (granted, grant) = (self.granted(None), Grant::default());
            return Ok(Ok(Admitted::new(granted, self.owner(), grant)));
        }
        Err(Error::Store(error))
    }
}
