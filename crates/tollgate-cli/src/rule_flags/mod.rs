//! The rules that `run` and `check` take as flags, and the guard that they add up to.

mod adjust;
mod call;
mod latest;
mod named;
pub mod values;

use std::time::Duration;

use clap::ArgMatches;
use tollgate::{
    Algorithm, Guard, GuardBuilder, Latest, Lock, OnLost, OrderedLock, Policy, Rule, RuleKind,
    Ticket, parse,
};

use crate::report::Failure;
use crate::{settings, warnings};
pub use call::FlaggedCall;
pub use latest::LatestFlags;
use values::Keyed;

/// How many runs are kept for a run that has a period, unless a flag or its guard says.
const DEFAULT_HISTORY: u64 = 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Rules")]
pub struct RuleFlags {
    /// Be the only holder of KEY
    #[arg(long, value_name = "KEY", value_parser = values::key)]
    lock: Vec<String>,

    /// Hold KEY beside other shared holders
    #[arg(long, value_name = "KEY", value_parser = values::key)]
    shared_lock: Vec<String>,

    /// Take a slot, of which KEY has LIMIT, or of a semaphore that the policy file names
    #[arg(long, value_name = "KEY=LIMIT|NAME", value_parser = values::semaphore)]
    semaphore: Vec<Keyed>,

    /// How many of the semaphore's slots to take [default: 1]
    #[arg(long, value_name = "N", value_parser = parse::count, allow_negative_numbers = true)]
    weight: Option<u64>,

    /// Keep to a rate such as api=3/s,100/min, or to a limit that the policy file names
    #[arg(long, value_name = "KEY=RATE|NAME", value_parser = values::rate)]
    rate: Vec<Keyed>,

    /// What to charge the rate limit [default: 1]
    #[arg(long, value_name = "N", value_parser = parse::count, allow_negative_numbers = true)]
    cost: Option<u64>,

    /// How the rate is metered: fixed, sliding or paced [default: fixed]
    #[arg(long, value_name = "NAME")]
    algorithm: Option<Algorithm>,

    /// How much of a paced rate may pass at once [default: 1]
    #[arg(long, value_name = "N", value_parser = parse::count, allow_negative_numbers = true)]
    burst: Option<u64>,

    /// Only try --rate and --semaphore out: say what they would refuse, and refuse nothing
    #[arg(long)]
    observe: bool,

    /// Succeed once each minute, hour, day, week, month, year or duration
    #[arg(long, value_name = "KEY=EVERY", value_parser = values::period)]
    period: Option<Keyed>,

    /// Run for the period that holds this date, such as 2026-05-15 [default: now]
    #[arg(long, value_name = "DATE")]
    period_at: Option<String>,

    /// The time zone of periods and rate windows, such as Europe/Paris [default: UTC]
    #[arg(long)]
    zone: Option<String>,

    /// After a success, skip KEY for this long, as in KEY=30d
    #[arg(long, value_name = "KEY=RETAIN", value_parser = values::once)]
    once: Option<Keyed>,

    #[command(flatten)]
    latest: LatestFlags,

    /// Run after all earlier tickets of this one's line, or as this request of a latest
    #[arg(long)]
    ticket: Option<Ticket>,

    /// Be served as if this call had come this much earlier, by up to a day
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    #[arg(allow_negative_numbers = true)]
    priority: Option<Duration>,

    /// Take the rules of a guard in the policy file
    #[arg(long, value_name = "NAME")]
    guard: Option<String>,

    /// Fill in {NAME} in the guard
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::input, requires = "guard")]
    input: Vec<(String, String)>,

    /// How long each lease outlives a holder that has died [default: 60s, or 6s with --stop-older]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    #[arg(allow_negative_numbers = true, help_heading = "Leases")]
    ttl: Option<Duration>,

    /// Do not renew locks and slots, so that they end at the ttl
    #[arg(long, help_heading = "Leases")]
    no_auto_extend: bool,

    /// Give the leases up after this long, in case the command hangs
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    #[arg(allow_negative_numbers = true, help_heading = "Leases")]
    max_hold: Option<Duration>,

    /// What happens to the command when a lease is lost [default: stop]
    #[arg(
        long,
        value_name = "ACTION",
        ignore_case = true,
        help_heading = "Leases"
    )]
    on_lost: Option<LostAction>,

    /// Enter the locks of this holder again; a nested run passes $TOLLGATE_OWNER
    #[arg(long, value_name = "ID", help_heading = "Leases")]
    owner: Option<String>,

    /// A name for this run, which status and history show
    #[arg(long, value_name = "TEXT", help_heading = "History")]
    label: Option<String>,

    /// Keep the last N runs, up to 1,000 [default: 20 with a period, else 0]
    #[arg(long, value_name = "N", value_parser = parse::count)]
    #[arg(allow_negative_numbers = true, help_heading = "History")]
    history: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LostAction {
    Stop,
    Continue,
}

impl RuleFlags {
    /// `name` is the guard's, unless the flags name one.
    pub fn call(
        self,
        name: &str,
        policy: &Policy,
        matches: &ArgMatches,
    ) -> Result<FlaggedCall, Failure> {
        let name = self.guard.as_deref().unwrap_or(name);
        warnings::include_rules_of(name);
        let mut builder = Guard::builder(name);
        let mut rules = Vec::new();
        let (mut max_hold, mut history) = (self.max_hold, self.history);
        if let Some(name) = &self.guard {
            let guard = settings::guard(policy, name)?;
            rules = guard
                .rules_for(&values::collect_inputs(&self.input)?)
                .map_err(|error| Failure::usage(format!("guard {name:?}: {error}")))?;
            builder = builder
                .on_lost(guard.on_lost())
                .on_store_error(guard.on_store_error())
                .priority(guard.priority());
            max_hold = max_hold.or(guard.max_hold());
            history = history.or(guard.history());
        }
        self.add_rules(&mut rules, matches)?;
        named::look_up(&mut rules, policy)?;
        self.adjust(&mut rules)?;
        self.warn_of_idle_lease_settings(&rules, max_hold);
        for (key, rule) in &rules {
            if matches!(rule, Rule::NamedRateLimit(_)) {
                warnings::include_rules_of(key);
            }
        }

        if let Some(max_hold) = max_hold {
            builder = builder.max_hold(max_hold);
        }
        if let Some(head_start) = self.priority {
            builder = builder.priority(head_start);
        }
        if let Some(runs) = history {
            builder = builder.history(runs);
        }
        let is_period = |(_, rule): &Keyed| rule.kind() == RuleKind::Period;
        if rules.iter().any(is_period) {
            builder = builder.default_history(DEFAULT_HISTORY);
        }
        if self.guard.is_none() {
            builder = builder.undeclared();
        }
        builder = match self.on_lost {
            Some(LostAction::Stop) => builder.on_lost(OnLost::Stop),
            Some(LostAction::Continue) => builder.on_lost(OnLost::Continue),
            None => builder,
        };
        Ok(FlaggedCall {
            guard: rules.iter().cloned().fold(builder, declare).build()?,
            rules,
            ticket: self.ticket,
            owner: self.owner,
            label: self.label,
        })
    }

    fn add_rules(&self, rules: &mut Vec<Keyed>, matches: &ArgMatches) -> Result<(), Failure> {
        rules.extend(self.locks_as_typed(matches));
        rules.extend(self.limits()?);
        let singles = [self.period.clone(), self.once.clone(), self.latest.rule()];
        for (key, single) in singles.into_iter().flatten() {
            rules.retain(|(_, rule)| rule.kind() != single.kind());
            rules.push((key, single));
        }
        if let Some(ticket) = &self.ticket {
            self.add_rule_of(ticket, rules)?;
        }
        if rules.is_empty() {
            return Err(Failure::usage(
                "give at least one rule: --lock, --shared-lock, --semaphore, --rate, --period, \
                 --once, --latest, --ticket or --guard",
            ));
        }
        Ok(())
    }

    /// A ticket brings its key and its settings.
    fn add_rule_of(&self, ticket: &Ticket, rules: &mut Vec<Keyed>) -> Result<(), Failure> {
        if let Some(flag) = self.latest.first_setting() {
            return Err(Failure::usage(format!(
                "a ticket keeps the settings that it was issued with, so give {flag} to tollgate ticket"
            )));
        }
        let its_rule = Latest::of(ticket).map_or(OrderedLock::new().into(), Rule::from);
        match rules.iter_mut().find(|(_, rule)| rule.kind().has_tickets()) {
            None => rules.push((ticket.key().to_owned(), its_rule)),
            Some((_, rule)) if self.latest.rule().is_some() && ticket.rule() == rule.kind() => {
                *rule = its_rule;
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// The semaphores and rates that the flags give. A guard's own are never observed by a flag.
    fn limits(&self) -> Result<Vec<Keyed>, Failure> {
        let mut limits = [&self.semaphore[..], &self.rate].concat();
        if !self.observe {
            return Ok(limits);
        }
        if limits.is_empty() {
            return Err(Failure::usage(
                "--observe needs a --rate or --semaphore to apply to; \
                 for a guard's own, set observe = true in the policy file",
            ));
        }
        for (_, rule) in &mut limits {
            *rule = observed(rule.clone());
        }
        Ok(limits)
    }

    /// Both kinds of lock in the order of the command line, since the first gives the fence.
    fn locks_as_typed(&self, matches: &ArgMatches) -> impl Iterator<Item = Keyed> + use<> {
        let mut locks = Vec::new();
        let flags = [
            ("lock", &self.lock, Lock::new()),
            ("shared_lock", &self.shared_lock, Lock::shared()),
        ];
        for (flag, keys, lock) in flags {
            for (position, key) in matches.indices_of(flag).into_iter().flatten().zip(keys) {
                locks.push((position, (key.clone(), Rule::Lock(lock.clone()))));
            }
        }
        locks.sort_by_key(|(position, _)| *position);
        locks.into_iter().map(|(_, lock)| lock)
    }
}

fn declare(builder: GuardBuilder<()>, (key, rule): Keyed) -> GuardBuilder<()> {
    builder.with_rule(rule, move |()| key.clone())
}

fn observed(rule: Rule) -> Rule {
    match rule {
        Rule::Semaphore(rule) => rule.observe(true).into(),
        Rule::NamedSemaphore(rule) => rule.observe(true).into(),
        Rule::RateLimit(rule) => rule.observe(true).into(),
        Rule::NamedRateLimit(rule) => rule.observe(true).into(),
        other => other,
    }
}

fn lease_ttl(rule: &Rule) -> Option<Duration> {
    match rule {
        Rule::Lock(rule) => Some(rule.get_ttl()),
        Rule::Semaphore(rule) => Some(rule.get_ttl()),
        Rule::Period(rule) => Some(rule.get_lease_ttl()),
        Rule::OrderedLock(rule) => Some(rule.get_lease_ttl()),
        Rule::Once(rule) => Some(rule.get_lease_ttl()),
        Rule::Latest(rule) => Some(rule.get_lease_ttl()),
        _ => None,
    }
}
