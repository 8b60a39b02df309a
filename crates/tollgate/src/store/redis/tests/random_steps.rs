//! Seeded steps that follow on from each other's answers, in any order a network could give them.

mod rules;
mod runs;
mod steering;

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::format_compact;
use fastrand::Rng;

use crate::base::{DAY, FOREVER, HOUR, MAX_COUNT, MILLISECOND, MINUTE, Micros, SECOND, Text};
use crate::protocol::*;
use crate::rules::PAGE;

/// What a run dwells on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Theme {
    /// A little of everything, on a few keys.
    Mixed,
    /// More holders, waiters and tickets on one key than fit in a record or a page.
    Crowd,
    /// Rates up to the input limits, whose products are beyond a double.
    Extremes,
    /// Guards with fixed settings that seldom wait, which mostly take the fast path.
    Quiet,
    /// `Mixed` or `Quiet`, among controls and histories.
    Steered,
    /// Calls that need several small semaphores.
    Semaphores,
    /// Mostly a `latest`, with other rules beside it.
    Requests,
    /// Mostly a `once`.
    Once,
}

#[derive(Clone)]
struct Call {
    gate: Text,
    admit: AdmitStep,
    charged_at: Micros,
}

pub(super) struct RandomSteps {
    pub now: Micros,
    rng: Rng,
    theme: Theme,
    ids_given: u32,
    calls: Vec<Call>,
    tickets: Vec<TicketRef>,
    pauses: Vec<(Text, Arc<[KeyedRule]>)>,
    sent: Vec<Request>,
    /// In a crowd, the kind of rule that it gathers at. The last two are those of tickets.
    favourite: u8,
    /// The controls that have been set, by id, or `None` if the theme has none.
    controls: Option<BTreeMap<Text, StoredControl>>,
}

impl RandomSteps {
    pub fn new(seed: u64, theme: Theme) -> RandomSteps {
        RandomSteps {
            now: 1_778_855_400 * SECOND,
            rng: Rng::with_seed(seed),
            theme: match theme {
                Theme::Steered => [Theme::Mixed, Theme::Quiet][seed as usize % 2],
                _ => theme,
            },
            controls: (theme == Theme::Steered).then(BTreeMap::new),
            ids_given: 0,
            calls: Vec::new(),
            tickets: Vec::new(),
            pauses: Vec::new(),
            sent: Vec::new(),
            favourite: (seed % 6) as u8,
        }
    }

    /// Moves the clock, and says how many steps share the next instant.
    pub fn next_batch(&mut self) -> usize {
        let leap = match (self.theme, self.rng.u8(..100)) {
            (_, 0) => -self.pick(&[1, SECOND, 3 * MINUTE, HOUR]),
            (Theme::Crowd, 1) => self.pick(&[4 * SECOND, 11 * SECOND, 61 * SECOND]),
            (Theme::Crowd, _) => self.pick(&[0, 1, MILLISECOND, 100 * MILLISECOND]),
            (Theme::Quiet, 2..90) => self.pick(&[0, 1, 50 * MILLISECOND]),
            (Theme::Extremes, 1..20) => self.rng.i64(..).rem_euclid(20 * DAY),
            (_, 1) => self.pick(&[MINUTE, 6 * MINUTE, 2 * DAY]),
            (_, 2..30) => self.rng.i64(0..SECOND),
            _ => self.pick(&[0, 0, 1, 100 * MILLISECOND, 500 * MILLISECOND, SECOND]),
        };
        self.now += leap;
        match self.theme {
            Theme::Quiet => self.pick(&[1, 1, 2, 5, 12, 30]),
            _ => self.pick(&[1, 1, 1, 2, 5, 12]),
        }
    }

    pub fn request(&mut self) -> Request {
        let mut request = self.unsteered_request();
        if let Step::Admit(admit) = &mut request.step {
            self.steer(admit);
        }
        request
    }

    fn unsteered_request(&mut self) -> Request {
        if let Some(request) = self.continue_run() {
            self.sent.push(request.clone());
            return request;
        }
        if !self.sent.is_empty() && self.odds(12) {
            let index = self.recent(self.sent.len());
            return self.sent[index].clone();
        }
        let (gate, step) = self.step();
        let namespace = Text::default();
        self.sent.push(Request {
            namespace,
            gate,
            step,
        });
        self.sent[self.sent.len() - 1].clone()
    }

    pub fn learn(&mut self, step: &Step, answer: &Answer) {
        self.learn_of_controls(step, answer);
        match (step, answer) {
            (Step::Issue { blank, .. }, &Answer::Issued { id, number }) => {
                self.tickets.push(blank.issued_as(id, number));
            }
            (Step::Admit(admit), _) => {
                let mut calls = self.calls.iter_mut();
                match (calls.rfind(|call| call.admit.call == admit.call), answer) {
                    (Some(call), Answer::Granted(grant)) => call.charged_at = grant.at,
                    (Some(call), Answer::Denied(denial)) => {
                        call.admit.arrival = denial.standing.as_ref().map(|at| at.arrival);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn step(&mut self) -> (Text, Step) {
        let gate = Text::from(self.pick(&["a", "a", "b", "c"]));
        if self.controls.is_some() && self.odds(4) {
            return (gate, self.operator_step());
        }
        let is_crowd = self.theme == Theme::Crowd;
        let issues = match self.theme {
            Theme::Crowd if self.favourite >= 4 => self.odds(3),
            Theme::Requests => self.odds(8),
            _ => self.odds(15),
        };
        if issues {
            return (gate, self.issue());
        }
        if self.calls.is_empty() || self.odds(if is_crowd { 2 } else { 4 }) {
            let admit = self.new_call();
            self.calls.push(Call {
                gate: gate.clone(),
                admit: admit.clone(),
                charged_at: self.now,
            });
            return (gate, Step::Admit(admit));
        }
        let index = self.recent(self.calls.len());
        let call = self.calls[index].clone();
        let (id, rules) = (call.admit.call.clone(), call.admit.rules.clone());
        let rule = self.pick(&rules);
        let step = match (self.rng.u8(..20), rule) {
            (0..4, _) => Step::Admit(call.admit),
            (4..6, _) => Step::Renew {
                call: id,
                rules,
                tenure: self.tenure(),
            },
            (6..13, _) => self.finish(id, rules),
            (13..15, rule) => Step::Watch {
                line: rule.name(),
                probe: self.rng.bool().then_some(id),
            },
            (15..18, KeyedRule::Rate(rule)) if self.odds(9) => Step::EndCoolDown {
                receipt: self.id(),
                key: rule.key,
            },
            (15..18, KeyedRule::Rate(rule)) if self.odds(6) => Step::CoolDown {
                key: rule.key,
                length: self.pick(&[0, SECOND]),
            },
            (15..18, KeyedRule::Rate(rule)) => Step::Settle {
                receipt: self.id(),
                rule,
                charged_at: call.charged_at,
                actual: self.count(),
            },
            (15, KeyedRule::Ticket(rule)) => Step::Snooze {
                ticket: rule.ticket,
                delay: self.pick(&[0, 5 * SECOND]),
            },
            (16..18, KeyedRule::Ticket(rule)) => Step::Cancel {
                receipt: self.id(),
                ticket: rule.ticket,
                how: self.pick(&[Cancel::Done, Cancel::Failed, Cancel::Skip, Cancel::Withdraw]),
            },
            (_, rule) => self.operate(&rule, &call.admit.call),
        };
        (call.gate, step)
    }

    fn operate(&mut self, rule: &KeyedRule, call: &Text) -> Step {
        let name = match rule {
            KeyedRule::Period(rule) if self.rng.bool() => rule.marker(),
            KeyedRule::Ticket(rule) if self.odds(5) => rule.ticket.ending(),
            _ => rule.name(),
        };
        let receipt = self.id();
        match self
            .rng
            .u8(..if self.theme == Theme::Crowd { 80 } else { 12 })
        {
            0 => {
                // No key is as this view has it.
                let unseen = || View {
                    limit: -1,
                    digest: "0".into(),
                    ..View::default()
                };
                let seen = self.odds(5).then(unseen).map(Box::new);
                Step::Reset {
                    receipt,
                    name,
                    seen,
                }
            }
            choice @ (1 | 2 | 4 | 5) if name.kind != Kind::ObservedSemaphore => Step::Release {
                receipt,
                name,
                force: self.odds(3),
                holder: (choice > 2).then(|| self.lease_of(call)),
            },
            3 => Step::Ping,
            _ => Step::Inspect {
                name,
                rows: self.pick(&[PAGE, PAGE, PAGE + 5, 5_000]),
            },
        }
    }

    /// Its time is wrong if the call has not been granted, or has been granted twice.
    fn lease_of(&self, call: &Text) -> (Text, i64) {
        let known = self.calls.iter().rfind(|it| it.admit.call == *call);
        (call.clone(), known.map_or(0, |it| it.charged_at))
    }

    fn finish(&mut self, call: Text, rules: Arc<[KeyedRule]>) -> Step {
        let ending = match self.rng.u8(..7) {
            0..2 => Ending::Success,
            2..4 => Ending::Failure,
            4 | 5 => Ending::Retry,
            _ => {
                let (id, max) = (self.id(), self.pick(&[SECOND, MINUTE]));
                self.pauses.push((id.clone(), rules.clone()));
                Ending::Pause { id, max }
            }
        };
        let leaves_receipt = self.odds(3);
        Step::Finish(FinishStep {
            call,
            rules: match leaves_receipt || self.odds(4) {
                true => rules,
                false => runs::leased(&rules),
            },
            ending,
            leaves_receipt,
            is_contended: false,
            tenure: self.odds(4).then(|| self.tenure()),
        })
    }

    fn tenure(&mut self) -> Tenure {
        let (now, max_hold) = (self.now, self.max_hold());
        let taken_by = self.pick(&[now - SECOND, now - 1, now, FOREVER, FOREVER, FOREVER]);
        Tenure { max_hold, taken_by }
    }

    fn max_hold(&mut self) -> Micros {
        self.pick(&[SECOND, MINUTE, FOREVER, FOREVER])
    }

    fn new_call(&mut self) -> AdmitStep {
        let call = self.id();
        let mut rules = self.rules();
        let is_observed = self.controls.is_some() && self.odds(10);
        for rule in &mut rules {
            rule.set_observed(is_observed);
        }
        let guard = self.pick(&["g", "g", "h:é"]).into();
        let waits = Vec::from_iter(rules.iter().map(|_| self.pick(&[0, 1, 2, 2, 2, 2, 2, 2])));
        let is_patient = match self.theme {
            Theme::Quiet => self.odds(4),
            _ => !self.odds(4),
        };
        let is_unissued = |rule: &KeyedRule| rule.ticket().is_some_and(|it| !it.is_issued());
        let check = self.odds(12) || rules.iter().any(is_unissued);
        AdmitStep {
            owner: match self.odds(4) {
                true => self.pick(&["ann", "bob"]).into(),
                false => call.clone(),
            },
            label: format_compact!("gärd {call}"),
            call,
            patience: Patience::new(&waits, if is_patient && !check { 0 } else { FOREVER }),
            rules: rules.into(),
            arrival: None,
            head_start: self.pick(&[0, 0, 0, 1, SECOND, DAY]),
            has_moved: self.odds(3),
            count_place: self.rng.bool(),
            is_poll: false,
            check,
            remember: self.odds(3),
            max_hold: self.max_hold(),
            steering: (!is_observed).then(|| Steering {
                guard,
                ..Steering::default()
            }),
        }
    }

    fn count(&mut self) -> i64 {
        if self.theme != Theme::Extremes {
            return self.rng.i64(0..6);
        }
        let digits = self.rng.u32(1..=18);
        self.rng.i64(0..10_i64.pow(digits)).min(MAX_COUNT)
    }

    fn lease(&mut self) -> LeaseTerms {
        LeaseTerms {
            ttl: match self.theme {
                Theme::Crowd => self.pick(&[10 * SECOND, 10 * SECOND, 10 * SECOND, MINUTE]),
                Theme::Quiet => self.pick(&[3 * SECOND, 10 * SECOND]),
                _ => self.pick(&[SECOND, 3 * SECOND, 10 * SECOND]),
            },
            auto_extend: !self.odds(4),
        }
    }

    fn key(&mut self) -> Text {
        match self.theme {
            Theme::Crowd => "k".into(),
            Theme::Quiet => format_compact!("k{}", self.rng.u8(..8)),
            _ => self.pick(&["k", "{é}:'\"\r\n*"]).into(),
        }
    }

    /// Of uneven lengths, so that ties between ranks are broken by bytes and not by age.
    fn id(&mut self) -> Text {
        self.ids_given += 1;
        format_compact!("{:x}", self.ids_given)
    }

    fn recent(&mut self, length: usize) -> usize {
        let reach = match self.theme {
            Theme::Crowd => self.pick(&[3, 100, length]),
            _ => self.pick(&[1, 3, 12]),
        };
        length - 1 - self.rng.usize(..reach.min(length))
    }

    fn odds(&mut self, one_in: u32) -> bool {
        self.rng.u32(..one_in) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }
}
