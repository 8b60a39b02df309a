//! The fuzzer's way in to the rules. Only a build with `--cfg fuzzing` has it.

use std::time::Duration;

use super::answers::show;
use crate::base::{FOREVER, Micros, SECOND};
use crate::guard::NamedLimits;
use crate::protocol::{
    AdmitStep, Cancel, Ending, FinishStep, KeyedRule, Kind, Name, Patience, RateRule, Request,
    RunStep, Step, Tenure,
};
use crate::rules::{self, PAGE, Record, Row, Set, State};
use crate::{
    Algorithm, Every, Guard, Latest, Lock, Once, OrderedLock, Period, RateLimit, Semaphore,
};

#[cfg(any(feature = "postgres", feature = "redis"))]
pub use crate::store::accepts_certificate;
#[cfg(feature = "postgres")]
pub use crate::store::postgres::find_password;

/// Small, so that the fuzzer's short numbers fall on both sides of it.
const NOW: Micros = 4_000;

/// Answers each read with the next piece of the input: a length, then that many bytes.
struct Garbage<'a>(&'a [u8]);

impl Garbage<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// Each choice has a byte of its own, so that none rules out another.
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[usize::from(self.byte()) % options.len()].clone()
    }

    fn flag(&mut self) -> bool {
        self.pick(&[false, true])
    }

    fn piece(&mut self) -> Option<Vec<u8>> {
        let length = usize::from(self.byte());
        Some(self.0.split_off(..length)?.to_vec()).filter(|piece| !piece.is_empty())
    }

    fn any_row(&mut self) -> Option<Row> {
        Some(Row {
            value: self.piece()?,
            id: if self.byte() == 0 { "call" } else { "other" }.into(),
            rank: NOW + Micros::from(self.byte().cast_signed()),
        })
    }
}

impl State for Garbage<'_> {
    fn record(&mut self, _: &Name) -> Option<Record> {
        let (value, keep_until) = (self.piece()?, FOREVER);
        Some(Record { value, keep_until })
    }

    fn row(&mut self, _: &Name, _: Set, _: &str) -> Option<Row> {
        self.any_row()
    }

    fn first_rows(&mut self, _: &Name, _: Set, limit: usize) -> Vec<Row> {
        (0..limit).map_while(|_| self.any_row()).collect()
    }

    fn next_fence(&mut self, _: &Name, now: Micros) -> i64 {
        now
    }

    fn put_record(&mut self, _: &Name, _: Record) {}
    fn remove_record(&mut self, _: &Name) {}
    fn put_row(&mut self, _: &Name, _: Set, _: Row) {}
    fn remove_row(&mut self, _: &Name, _: Set, _: &str) {}
    fn clear_rows(&mut self, _: &Name, _: Set) {}
}

fn one_rule_of_each_kind() -> Vec<KeyedRule> {
    let rate = |algorithm| RateLimit::new(5, Every::Second).algorithm(algorithm);
    let guard = Guard::builder("fuzz")
        .with_ordered_lock(OrderedLock::new(), |()| "k")
        .with_once(Once::new(Duration::from_secs(1)), |()| "k")
        .with_period(Period::new(Every::Day), |()| "k")
        .with_rate_limit(rate(Algorithm::Fixed), |()| "fixed")
        .with_rate_limit(rate(Algorithm::Sliding), |()| "sliding")
        .with_rate_limit(rate(Algorithm::Paced), |()| "paced")
        .with_lock(Lock::new(), |()| "alone")
        .with_lock(Lock::shared(), |()| "shared")
        .with_semaphore(Semaphore::new(3), |()| "k");
    let plan = guard
        .build()
        .unwrap()
        .plan(&(), &NamedLimits::default())
        .unwrap();
    let mut rules = plan.rules.to_vec();
    rules.push(plan.after_pause("pause".into()).rules[0].clone());
    let latest = Latest::new().max_delay(Duration::from_secs(1));
    let guard = Guard::builder("fuzz").with_latest(latest, |()| "k").build();
    let mut request = guard.unwrap().plan_ticket(&()).unwrap();
    request.ticket = request.ticket.issued_as(1, 1);
    rules.push(KeyedRule::Ticket(request));
    rules.extend(Vec::from_iter(rules.iter().flat_map(when_observed)));
    rules.iter_mut().for_each(|rule| rule.move_to(NOW));
    rules
}

/// The same rule on each record that observing keeps. A rate counts the refusals of either kind.
fn when_observed(rule: &KeyedRule) -> Vec<KeyedRule> {
    match rule {
        KeyedRule::Rate(rate) => {
            let records = [
                Kind::ObservedRate,
                Kind::RateRefusals,
                Kind::SemaphoreRefusals,
            ];
            let kept_in = |record| {
                KeyedRule::Rate(RateRule {
                    record,
                    ..rate.clone()
                })
            };
            records.map(kept_in).into()
        }
        KeyedRule::Semaphore(_) => {
            let mut observed = rule.clone();
            observed.set_observed(true);
            vec![observed]
        }
        _ => Vec::new(),
    }
}

fn step_on(rule: &KeyedRule, input: &mut Garbage) -> Step {
    let (call, receipt, name) = ("call".into(), "receipt".into(), rule.name());
    let rules = [rule.clone()].into();
    let tenure = Tenure {
        max_hold: SECOND,
        taken_by: NOW,
    };
    let pause = Ending::Pause {
        id: "pause".into(),
        max: SECOND,
    };
    match (input.byte() % 13, rule.clone()) {
        (0, _) => Step::Renew {
            call,
            rules,
            tenure,
        },
        (1, _) => Step::Finish(FinishStep {
            call,
            rules,
            ending: input.pick(&[Ending::Success, Ending::Failure, Ending::Retry, pause]),
            leaves_receipt: input.flag(),
            is_contended: false,
            tenure: input.flag().then_some(tenure),
        }),
        (2, _) => Step::Watch {
            line: name,
            probe: Some(call),
        },
        (3, _) => Step::Inspect {
            name,
            rows: input.pick(&[PAGE, 2 * PAGE]),
        },
        (4, _) => Step::Release {
            receipt,
            name,
            force: input.flag(),
            holder: input.flag().then_some((call, 0)),
        },
        (5, _) => Step::Reset {
            receipt,
            name,
            seen: input.flag().then(Box::default),
        },
        (6, KeyedRule::Rate(rule)) => Step::Settle {
            receipt,
            rule,
            charged_at: NOW - SECOND / 2,
            actual: input.pick(&[0, 9]),
        },
        (7, KeyedRule::Rate(rule)) => Step::CoolDown {
            key: rule.key,
            length: SECOND,
        },
        (8, KeyedRule::Rate(rule)) => Step::EndCoolDown {
            receipt,
            key: rule.key,
        },
        (6, KeyedRule::Ticket(rule)) => Step::Issue {
            receipt,
            blank: rule.ticket,
        },
        (7, KeyedRule::Ticket(rule)) => Step::Cancel {
            receipt,
            ticket: rule.ticket,
            how: input.pick(&[Cancel::Done, Cancel::Failed, Cancel::Skip, Cancel::Withdraw]),
        },
        (8, KeyedRule::Ticket(rule)) => Step::Snooze {
            ticket: rule.ticket,
            delay: SECOND,
        },
        (9, KeyedRule::Ticket(rule)) if rule.ticket.latest.is_some() => Step::Recall {
            receipt,
            blank: rule.ticket,
        },
        _ => Step::Admit(AdmitStep {
            owner: "call".into(),
            label: "fuzz".into(),
            call,
            rules,
            patience: Patience::new(&[SECOND], 0),
            arrival: None,
            head_start: SECOND,
            has_moved: false,
            count_place: true,
            is_poll: false,
            check: input.flag(),
            remember: input.flag(),
            max_hold: FOREVER,
            steering: input.flag().then(Default::default),
        }),
    }
}

/// The steps that are about controls and histories.
fn step_beside_the_rules(input: &mut Garbage) -> Step {
    let (receipt, id) = ("receipt".into(), "k:key".into());
    let seen_at = input.pick(&[0, NOW, FOREVER]);
    match input.byte() % 6 {
        0 => Step::SetControl {
            receipt,
            id,
            terms: Vec::new(),
            length: input.flag().then_some(SECOND),
            seen_at,
        },
        1 => Step::LiftControl {
            receipt,
            id,
            seen_at,
        },
        2 => Step::ReadControls { ids: vec![id] },
        3 => Step::WatchControls,
        4 => Step::NoteRun(Box::new(RunStep {
            name: "k".into(),
            id: "call".into(),
            started_at: NOW,
            start: Vec::new(),
            end: input.pick(&[Vec::new(), vec![1]]),
            is_success: input.flag(),
            alive_for: SECOND,
            keep: 2,
            is_default: input.flag(),
            life: SECOND,
        })),
        _ => Step::ReadHistory {
            name: "k".into(),
            with_runs: true,
        },
    }
}

/// Carries out the step that the first bytes choose, over state that is the rest.
pub fn step_over(data: &[u8]) {
    static RULES: std::sync::LazyLock<Vec<KeyedRule>> =
        std::sync::LazyLock::new(one_rule_of_each_kind);
    let mut input = Garbage(data);
    let request = Request {
        namespace: "fuzz".into(),
        gate: "g".into(),
        step: match usize::from(input.byte()) {
            subject @ ..192 => step_on(&RULES[subject % RULES.len()], &mut input),
            _ => step_beside_the_rules(&mut input),
        },
    };
    if let Ok(applied) = rules::apply(&mut input, &request, NOW) {
        show(&request.step, applied.reply.answer, NOW);
    }
}
