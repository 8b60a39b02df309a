//! Random guards, as the checker is told of them and as the library is.

use fastrand::Rng;
use tollgate_checker::{Algorithm, Lease, Mode, Rate, Rule, Time};

use super::api::{
    self, Guard, GuardBuilder, Latest, Lock, OnLost, Once, OrderedLock, Period, RateLimit,
    Semaphore,
};
use super::{LONGEST_TTL, Mix, POISON_PILL_TIMEOUT, SECOND, duration, mode_of};

pub const GUARD: &str = "mixed";
pub const RATE_LIMIT: u64 = 5;
pub const RATE_SPAN: Time = 2 * SECOND;

const RATES: [(&str, Algorithm); 3] = [
    ("fixed", Algorithm::Fixed),
    ("sliding", Algorithm::Sliding),
    ("paced", Algorithm::Paced { burst: 3 }),
];

/// None is a calendar's period, so each bucket's name is its number.
const PERIODS: [Time; 2] = [2 * SECOND, 7 * SECOND];

/// A key that is skipped for a while after each success, and keys that never run again.
const BRIEF_RETAIN: Time = 3 * SECOND;
const LONG_RETAIN: Time = 86_400 * SECOND;

/// Calls move on to a new key of the second sort this often.
const EVENT_SPAN: Time = 4 * SECOND;

/// Most calls have none. The others pass some of those who wait, or all.
const HEAD_STARTS: [Time; 6] = [0, 0, 0, 0, SECOND, 60 * SECOND];

/// One call's guard.
#[derive(Clone)]
pub struct Draft {
    pub rules: Vec<Rule>,
    pub lease: Lease,
    pub head_start: Time,
    on_lost: OnLost,
    /// A history and observed rules, which must change nothing that the checker sees.
    has_side_steps: bool,
}

pub fn lock(index: u32, shared: bool) -> Rule {
    let key = format!("lock{index}");
    Rule::Lock { key, shared }
}

pub fn semaphore(index: u32, limit: u64, weight: u64) -> Rule {
    let key = format!("slots{index}");
    Rule::Semaphore { key, limit, weight }
}

pub fn rates(cost: u64) -> [Rule; 3] {
    RATES.map(|(key, algorithm)| {
        Rule::Rate(Rate {
            key: key.into(),
            algorithm,
            limit: RATE_LIMIT,
            span: RATE_SPAN,
            cost,
        })
    })
}

fn once(now: Time, has_fingerprint: bool, rng: &mut Rng) -> Rule {
    let (key, retain) = match rng.u8(0..3) {
        0 => ("spaced".to_owned(), BRIEF_RETAIN),
        _ => (format!("event{}", now / EVENT_SPAN), LONG_RETAIN),
    };
    let fingerprint = [None, Some(1), Some(1), Some(2)][rng.usize(..4)];
    Rule::Once {
        key,
        retain,
        fingerprint: fingerprint.filter(|_| has_fingerprint),
    }
}

impl Draft {
    pub fn of(rules: Vec<Rule>) -> Draft {
        Draft {
            rules,
            lease: Lease {
                ttl: LONGEST_TTL,
                is_renewable: true,
                max_hold: None,
            },
            head_start: 0,
            on_lost: OnLost::Stop,
            has_side_steps: false,
        }
    }

    /// Adds to `rules` at random. Keys come in any order, which must not deadlock.
    pub fn random(mut rules: Vec<Rule>, mix: Mix, now: Time, rng: &mut Rng) -> Draft {
        let has_latest = rules.iter().any(|rule| matches!(rule, Rule::Latest { .. }));
        if !has_latest && rng.u8(0..6) == 0 {
            // A mismatch would fail a ticket, and so most of what follows in its line.
            let has_ticket = rules.iter().any(|rule| matches!(rule, Rule::Ticket { .. }));
            rules.push(once(now, !has_ticket, rng));
        }
        let extra = rng.usize(usize::from(rules.is_empty())..=3);
        for _ in 0..extra {
            let rule = match rng.u8(0..10) {
                0..4 => lock(rng.u32(..mix.keys), rng.u8(0..4) == 0),
                4..7 => semaphore(rng.u32(..mix.keys), rng.u64(3..=4), rng.u64(1..=3)),
                7..9 => rates(rng.u64(1..=3))[rng.usize(..RATES.len())].clone(),
                _ => {
                    let span = PERIODS[rng.usize(..PERIODS.len())];
                    let key = format!("every{}", span / SECOND);
                    Rule::Period { key, span }
                }
            };
            if !rules.iter().any(|other| slot(other) == slot(&rule)) {
                rules.push(rule);
            }
        }
        let has_lock = rules.iter().any(|rule| matches!(rule, Rule::Lock { .. }));
        let has_lease = rules.iter().any(|rule| !matches!(rule, Rule::Rate(_)));
        let ttl = [LONGEST_TTL / 6, LONGEST_TTL / 3, LONGEST_TTL][rng.usize(..3)];
        let lease = Lease {
            ttl,
            // Only locks are told not to extend.
            is_renewable: !has_lock || rng.u8(0..10) > 0,
            max_hold: (has_lease && rng.u8(0..6) == 0).then(|| rng.i64(ttl / 10..ttl * 3 / 2)),
        };
        Draft {
            rules,
            lease,
            head_start: HEAD_STARTS[rng.usize(..HEAD_STARTS.len())],
            on_lost: [OnLost::Stop, OnLost::Continue][rng.usize(..2)],
            has_side_steps: rng.u8(0..10) == 0,
        }
    }

    pub fn has_once(&self) -> bool {
        self.rules.iter().any(|it| matches!(it, Rule::Once { .. }))
    }

    pub fn has_period(&self) -> bool {
        let mut rules = self.rules.iter();
        rules.any(|rule| matches!(rule, Rule::Period { .. }))
    }

    pub fn fingerprint(&self) -> Option<u8> {
        self.rules.iter().find_map(|rule| match rule {
            Rule::Once { fingerprint, .. } => *fingerprint,
            _ => None,
        })
    }

    pub fn with_prefix(mut self, prefix: &str) -> Draft {
        for rule in &mut self.rules {
            let (Rule::Lock { key, .. }
            | Rule::Semaphore { key, .. }
            | Rule::Rate(Rate { key, .. })
            | Rule::Period { key, .. }
            | Rule::Once { key, .. }
            | Rule::Latest { key, .. }
            | Rule::Ticket { line: key, .. }) = rule;
            *key = format!("{prefix}-{key}");
        }
        self
    }

    pub fn build(&self) -> Guard {
        let mut builder = Guard::builder(GUARD)
            .on_lost(self.on_lost)
            .priority(duration(self.head_start));
        if self.has_side_steps {
            let slot = Semaphore::new(1).ttl(duration(self.lease.ttl));
            let rate = RateLimit::new(1, duration(RATE_SPAN));
            builder = builder
                .history(5)
                .with_semaphore(slot.observe(true), |()| "slots0")
                .with_rate_limit(rate.observe(true), |()| "fixed");
        }
        if let Some(max_hold) = self.lease.max_hold {
            builder = builder.max_hold(duration(max_hold));
        }
        let add = |builder, rule: &Rule| self.add(builder, rule.clone());
        let builder = self.rules.iter().fold(builder, add);
        builder.build().expect("the guard is valid")
    }

    fn add(&self, builder: GuardBuilder<()>, rule: Rule) -> GuardBuilder<()> {
        let ttl = duration(self.lease.ttl);
        match rule {
            Rule::Lock { key, shared } => {
                let lock = if shared { Lock::shared() } else { Lock::new() };
                let lock = lock.ttl(ttl).auto_extend(self.lease.is_renewable);
                builder.with_lock(lock, move |()| key.clone())
            }
            Rule::Semaphore { key, limit, weight } => {
                let semaphore = Semaphore::new(limit).weight(weight).ttl(ttl);
                builder.with_semaphore(semaphore, move |()| key.clone())
            }
            Rule::Rate(rate) => {
                let limit = RateLimit::new(rate.limit, duration(rate.span)).cost(rate.cost);
                let limit = match rate.algorithm {
                    Algorithm::Fixed => limit,
                    Algorithm::Sliding => limit.algorithm(api::Algorithm::Sliding),
                    Algorithm::Paced { burst } => {
                        limit.algorithm(api::Algorithm::Paced).burst(burst)
                    }
                };
                builder.with_rate_limit(limit, move |()| rate.key.clone())
            }
            Rule::Period { key, span } => {
                let period = Period::new(duration(span)).lease_ttl(ttl);
                builder.with_period(period, move |()| key.clone())
            }
            Rule::Once { key, retain, .. } => {
                let once = Once::new(duration(retain)).lease_ttl(ttl);
                builder.with_once(once, move |()| key.clone())
            }
            Rule::Latest { key, timing, .. } => {
                let mut latest = Latest::new().debounce(duration(timing.debounce));
                if let Some(max_delay) = timing.max_delay {
                    latest = latest.max_delay(duration(max_delay));
                }
                let latest = latest.stop_older(timing.stop_older).lease_ttl(ttl);
                builder.with_latest(latest, move |()| key.clone())
            }
            Rule::Ticket { line, .. } => {
                let ordered = OrderedLock::new()
                    .poison_pill_timeout(duration(POISON_PILL_TIMEOUT))
                    .strict(mode_of(&line) != Mode::Lenient)
                    .halt(mode_of(&line) == Mode::Halt)
                    .lease_ttl(ttl);
                builder.with_ordered_lock(ordered, move |()| line.clone())
            }
        }
    }
}

/// What a guard may have only one of.
fn slot(rule: &Rule) -> &str {
    match rule {
        Rule::Lock { key, .. } | Rule::Semaphore { key, .. } => key,
        Rule::Rate(rate) => &rate.key,
        Rule::Period { .. } => "period",
        Rule::Once { .. } => "once",
        Rule::Ticket { .. } | Rule::Latest { .. } => "ticket",
    }
}
