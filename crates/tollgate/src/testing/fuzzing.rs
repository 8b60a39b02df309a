//! The fuzzer's way in to the rules. Only a build with `--cfg fuzzing` has it.

use std::time::Duration;

use super::answers::show;
use crate::base::{FOREVER, Micros, SECOND};
use crate::guard::NamedLimits;
use crate::protocol::{
    AdmitStep, Cancel, Ending, FinishStep, KeyedRule, Kind, Name, Patience, Request, RunStep, Step,
    Tenure,
};
use crate::rules::{self, Record, Row, Set, State};
use crate::{
    Algorithm, Every, Guard, Latest, Lock, Once, OrderedLock, Period, RateLimit, Semaphore,
};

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
    rules.iter_mut().for_each(|rule| rule.move_to(NOW));
    rules
}

fn step_on(rule: &KeyedRule, choice: u8) -> Step {
    let (call, receipt, name) = ("call".into(), "receipt".into(), rule.name());
    let rules = [rule.clone()].into();
    let tenure = Tenure {
        max_hold: SECOND,
        taken_by: NOW,
    };
    match (choice % 10, rule.clone()) {
        (0, _) => Step::Renew {
            call,
            rules,
            tenure,
        },
        (1, _) => Step::Finish(FinishStep {
            call,
            rules,
            ending: [Ending::Success, Ending::Failure, Ending::Retry][usize::from(choice % 3)]
                .clone(),
            leaves_receipt: false,
            is_contended: false,
            tenure: (choice > 127).then_some(tenure),
        }),
        (2, _) => Step::Watch {
            line: name,
            probe: Some(call),
        },
        (3, _) => Step::Inspect {
            name,
            rows: usize::from(choice).max(crate::rules::PAGE),
        },
        (4, _) => Step::Release {
            receipt,
            name,
            force: choice > 127,
            holder: (choice % 2 == 0).then_some((call, 0)),
        },
        (5, KeyedRule::Rate(rule)) => Step::Settle {
            receipt,
            rule,
            charged_at: NOW - SECOND / 2,
            actual: 9,
        },
        (5, KeyedRule::Ticket(rule)) => Step::Issue {
            receipt,
            blank: rule.ticket,
        },
        (6, KeyedRule::Ticket(rule)) => Step::Cancel {
            receipt,
            ticket: rule.ticket,
            how: Cancel::Failed,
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
            check: choice > 200,
            remember: false,
            max_hold: FOREVER,
            steering: (choice > 100).then(Default::default),
        }),
    }
}

/// The steps that are about controls, histories and observed rules.
fn step_beside_the_rules(choice: u8) -> Step {
    let (receipt, id, seen_at) = (
        "receipt".into(),
        "k:key".into(),
        [0, NOW][usize::from(choice > 127)],
    );
    let inspect = |kind: Kind| Step::Inspect {
        name: kind.of("k"),
        rows: crate::rules::PAGE,
    };
    match choice % 9 {
        0 => Step::SetControl {
            receipt,
            id,
            terms: Vec::new(),
            length: (choice % 2 == 0).then_some(SECOND),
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
            end: vec![1; usize::from(choice % 2)],
            is_success: choice > 127,
            alive_for: SECOND,
            keep: 2,
            is_default: choice > 63,
            life: SECOND,
        })),
        5 => Step::ReadHistory {
            name: "k".into(),
            with_runs: true,
        },
        6 => inspect(Kind::ObservedRate),
        7 => inspect(Kind::ObservedSemaphore),
        _ => inspect(Kind::RateRefusals),
    }
}

/// Carries out the step that the first two bytes choose, over state that is the rest.
pub fn step_over(data: &[u8]) {
    static RULES: std::sync::LazyLock<Vec<KeyedRule>> =
        std::sync::LazyLock::new(one_rule_of_each_kind);
    let mut state = Garbage(data);
    let (subject, choice) = (usize::from(state.byte()), state.byte());
    let request = Request {
        namespace: "fuzz".into(),
        gate: "g".into(),
        step: match subject {
            ..192 => step_on(&RULES[subject % RULES.len()], choice),
            _ => step_beside_the_rules(choice),
        },
    };
    if let Ok(applied) = rules::apply(&mut state, &request, NOW) {
        show(&request.step, applied.reply.answer, NOW);
    }
}
