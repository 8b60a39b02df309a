//! Random rules, and the tickets that some of them need.

use compact_str::format_compact;

use super::{RandomSteps, Theme};
use crate::base::*;
use crate::protocol::*;

impl RandomSteps {
    pub(super) fn issue(&mut self) -> Step {
        let is_request = match self.theme {
            Theme::Crowd => self.favourite == 5,
            Theme::Requests => true,
            _ => self.odds(3),
        };
        let (key, ttl) = (self.key(), self.pick(&[10 * SECOND, HOUR]));
        let blank = match is_request {
            true => TicketRef::request(key, ttl, self.latest_terms()),
            false => TicketRef::new(key, 0, 0, self.ticket_terms(ttl)),
        };
        let receipt = self.id();
        let mut earlier = self.sent.iter().rev().map(|request| request.step.clone());
        let latest_issue = earlier.find(|step| matches!(step, Step::Issue { .. }));
        match (latest_issue, self.rng.u8(..12)) {
            (Some(Step::Issue { receipt, blank }), 0) if blank.latest.is_some() => {
                Step::Recall { receipt, blank }
            }
            (_, 1) if is_request => Step::Recall { receipt, blank },
            _ => Step::Issue { receipt, blank },
        }
    }

    fn latest_terms(&mut self) -> LatestTerms {
        LatestTerms {
            debounce: self.pick(&[0, 0, 0, SECOND]),
            max_delay: self.pick(&[None, Some(2 * SECOND), Some(MINUTE)]),
            stop_older: self.odds(3),
        }
    }

    fn ticket_terms(&mut self, ttl: Micros) -> TicketTerms {
        let halts = self.odds(if self.theme == Theme::Crowd { 150 } else { 6 });
        let mode = self.pick(&[Mode::Lenient, Mode::Strict, Mode::Strict]);
        TicketTerms {
            poison_pill_timeout: self.pick(&[SECOND, 3 * SECOND + 7, MINUTE]),
            ttl,
            mode: if halts { Mode::Halt } else { mode },
        }
    }

    pub(super) fn rules(&mut self) -> Vec<KeyedRule> {
        let mut rules = Vec::new();
        if !self.pauses.is_empty() && self.odds(10) {
            let index = self.recent(self.pauses.len());
            let (pause, held) = self.pauses[index].clone();
            let lease = self.lease();
            rules.push(KeyedRule::Resume(ResumeRule { pause, lease }));
            let is_taken_again =
                |rule: &&KeyedRule| !matches!(rule, KeyedRule::Resume(_) | KeyedRule::Rate(_));
            rules.extend(held.iter().filter(is_taken_again).cloned());
        } else {
            let counts = match self.theme {
                Theme::Semaphores => [1, 3, 3, 4],
                _ => [1, 1, 2, 4],
            };
            for _ in 0..self.pick(&counts) {
                let rule = self.rule();
                let clashes = |other: &KeyedRule| {
                    let (own, other) = (rule.kind(), other.kind());
                    (own == other && own.is_single()) || (own.has_tickets() && other.has_tickets())
                };
                if !rules.iter().any(clashes) {
                    rules.push(rule);
                }
            }
        }
        rules.sort_by(|a, b| a.order().cmp(&b.order()));
        rules.dedup_by(|a, b| a.order() == b.order());
        rules
    }

    fn rule(&mut self) -> KeyedRule {
        let (theme, is_crowd) = (self.theme, self.theme == Theme::Crowd);
        let kind = match theme {
            Theme::Crowd if !self.odds(20) => self.favourite.min(4),
            Theme::Extremes if !self.odds(5) => 2,
            Theme::Semaphores if !self.odds(8) => 1,
            Theme::Requests if !self.odds(3) => 4,
            Theme::Once if !self.odds(3) => 5,
            Theme::Quiet if !self.odds(10) => self.pick(&[0, 1, 1, 2, 2, 3, 5]),
            _ => self.rng.u8(..6),
        };
        let (mut key, lease) = (self.key(), self.lease());
        if theme == Theme::Quiet && matches!(kind, 1 | 2) {
            key = self.pick(&["k", "k", "k", "l"]).into();
        }
        let is_roomy = is_crowd || (theme == Theme::Quiet && !self.odds(10));
        match kind {
            1 if theme == Theme::Semaphores && !self.odds(20) => {
                KeyedRule::Semaphore(SemaphoreRule {
                    record: Kind::Semaphore,
                    key: self.pick(&["all", "k", "l", "whole:é"]).into(),
                    limit: self.pick(&[2, 2, 3, 4, 6]),
                    weight: self.pick(&[1, 1, 2]),
                    lease,
                })
            }
            1 => KeyedRule::Semaphore(SemaphoreRule {
                record: Kind::Semaphore,
                key,
                limit: match is_roomy {
                    true => self.pick(&[150, 150, 150, 12]),
                    false => self.count(),
                },
                weight: if self.odds(3) { self.count().max(1) } else { 1 },
                lease,
            }),
            2 if theme == Theme::Quiet && !self.odds(40) => KeyedRule::Rate(self.steady_rate(key)),
            2 => KeyedRule::Rate(self.rate(key)),
            3 => {
                let bounds = self.bounds(10 * SECOND, 0);
                KeyedRule::Period(PeriodRule {
                    key,
                    bucket: format_compact!("i{}", bounds.start),
                    bounds,
                    pinned: self.rng.bool(),
                    retain: self.pick(&[SECOND + 1, 20 * SECOND]),
                    lease,
                    calendar: None,
                    due: None,
                })
            }
            4 if !self.tickets.is_empty() => {
                let index = self.recent(self.tickets.len());
                let mut ticket = self.tickets[index].clone();
                if ticket.latest.is_some() && self.odds(15) {
                    ticket = ticket.issued_as(0, 0);
                }
                KeyedRule::Ticket(TicketRule { ticket, lease })
            }
            5 => KeyedRule::Once(OnceRule {
                key,
                retain: self.pick(&[SECOND, 3 * SECOND + 1]),
                lease,
                fingerprint: self.pick(&["", "a", "a", "b"]).into(),
                result: self.result(),
            }),
            _ => KeyedRule::Lock(LockRule {
                key,
                shared: self.odds(3) || (is_crowd && !self.odds(60)),
                lease,
            }),
        }
    }

    fn result(&mut self) -> StoredResult {
        match self.pick(&[0, 0, 1, 5, MAX_RESULT_BYTES, MAX_RESULT_BYTES + 1]) {
            0 if self.rng.bool() => StoredResult::Absent,
            length => StoredResult::of(&vec![self.pick(&[0, 1, 255]); length]),
        }
    }

    fn rate(&mut self, key: Text) -> RateRule {
        let cost = if self.rng.bool() { self.count() } else { 1 };
        let mut windows: Vec<WindowRule> = Vec::new();
        for _ in 0..self.pick(&[1, 1, 3]) {
            let algorithm = self.pick(&[Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced]);
            let span = match self.theme {
                Theme::Extremes => self.pick(&[MILLISECOND, SECOND + 1, 31 * DAY, MAX_LENGTH]),
                _ => self.pick(&[SECOND, 7 * SECOND]),
            };
            let shape = Shape {
                algorithm,
                period: span,
                span,
                limit: self.count() + if self.odds(20) { 0 } else { cost },
                burst: self.count().max(1),
            };
            let is_on_calendar = algorithm == Algorithm::Fixed && span > 2 * SECOND;
            if !windows
                .iter()
                .any(|other| other.shape.shares_usage_with(&shape))
            {
                windows.push(WindowRule {
                    shape: Shape {
                        limit: shape.limit.min(MAX_COUNT),
                        ..shape
                    },
                    cost,
                    bounds: is_on_calendar.then(|| self.bounds(span, SECOND)),
                    calendar: None,
                });
            }
        }
        RateRule {
            record: Kind::Rate,
            key,
            windows,
        }
    }

    fn steady_rate(&mut self, key: Text) -> RateRule {
        let algorithm = self.pick(&[Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced]);
        let cost = self.pick(&[0, 1, 1, 1, 1, 2, 2]);
        let scale = self.pick(&[1, 10]);
        let limits = [(SECOND, 3 * scale), (7 * SECOND, 9 * scale)];
        let window = |(span, limit): (Micros, i64)| WindowRule {
            shape: Shape {
                algorithm,
                period: span,
                span,
                limit,
                burst: scale,
            },
            cost,
            bounds: (algorithm == Algorithm::Fixed && span > 2 * SECOND)
                .then(|| self.bounds(span, SECOND)),
            calendar: None,
        };
        let windows = limits.map(window).into();
        RateRule {
            record: Kind::Rate,
            key,
            windows,
        }
    }

    fn bounds(&self, span: Micros, offset: Micros) -> Bounds {
        let start = self.now - (self.now + offset) % span;
        let end = start + span;
        Bounds { start, end }
    }
}
