//! A history sorted into calls, with what can be known of each.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::disturbances::Disturbances;
use crate::{Entry, Event, How, Id, Rule, Terms, Time};

#[derive(Default)]
pub(crate) struct Call<'a> {
    pub id: Id,
    pub client: u32,
    pub rules: &'a [Rule],
    pub parent: Option<Id>,
    pub resumes: Option<Id>,
    pub must_pass: bool,
    pub called_at: Time,

    pub admitted_at: Option<Time>,
    pub denial: Option<Denial<'a>>,
    pub gave_up: bool,
    pub fences: &'a [(String, u64)],
    pub bucket: Option<i64>,
    remaining: &'a [(String, u64)],

    promised_until: Option<Time>,
    pub settled: Option<(&'a str, u64)>,
    pub ending: Option<(Time, How)>,
    /// When the store had confirmed the ending.
    pub recorded_at: Option<Time>,
    was_lost: bool,

    pub has_crashed: bool,
    last_event_at: Time,
    /// One of its admissions may have taken effect unheard, or more than once.
    pub is_in_doubt: bool,
    /// No admission of its reaches the store after this.
    pub silent_from: Time,
    /// It neither holds nor awaits anything after this.
    pub gone_by: Time,
}

#[derive(Clone, Copy)]
pub(crate) struct Denial<'a> {
    pub at: Time,
    pub reason: &'a str,
    pub key: &'a str,
}

impl<'a> Call<'a> {
    pub fn owner(&self) -> Id {
        self.parent.unwrap_or(self.id)
    }

    /// The time for which its holder had the permit's word that it held.
    pub fn valid(&self) -> Option<Range<Time>> {
        let ending_at = self.ending.map_or(Time::MAX, |(at, _)| at);
        let valid = self.admitted_at?..self.promised_until?.min(ending_at);
        (!valid.is_empty()).then_some(valid)
    }

    /// The latest instant at which the store is known to have had it as a holder, or yet to.
    pub fn last_known_hold(&self) -> Option<Time> {
        self.admitted_at?;
        Some(self.valid().map_or(self.called_at, |valid| valid.end - 1))
    }

    /// An ending that the store confirmed while the lease held, and so carried out in full.
    pub fn certain_ending(&self) -> Option<(Time, How)> {
        let (recorded_at, (_, how)) = (self.recorded_at?, self.ending?);
        (!self.was_lost && recorded_at <= self.promised_until?).then_some((recorded_at, how))
    }

    /// When it began to end in this way.
    pub fn began(&self, wanted: How) -> Option<Time> {
        let (at, how) = self.ending?;
        (how == wanted).then_some(at)
    }

    pub fn denied_at(&self, reason: &str) -> Option<Time> {
        let denial = self.denial?;
        (denial.reason == reason).then_some(denial.at)
    }

    pub fn fence(&self, key: &str) -> Option<u64> {
        Some(self.fences.iter().find(|(of, _)| of == key)?.1)
    }

    /// What the permit said was left of a rate key.
    pub fn remaining(&self, key: &str) -> Option<u64> {
        Some(self.remaining.iter().find(|(of, _)| of == key)?.1)
    }

    fn answered_at(&self) -> Option<Time> {
        self.admitted_at.or(self.denial.map(|denial| denial.at))
    }

    fn note(&mut self, at: Time, event: &'a Event) {
        self.last_event_at = at;
        match event {
            Event::Called {
                call,
                client,
                rules,
                parent,
                resumes,
                must_pass,
            } => {
                (self.id, self.client, self.rules) = (*call, *client, rules);
                (self.parent, self.resumes) = (*parent, *resumes);
                (self.must_pass, self.called_at) = (*must_pass, at);
            }
            Event::Admitted {
                fences,
                bucket,
                remaining,
                ..
            } => {
                self.admitted_at = Some(at);
                (self.fences, self.bucket, self.remaining) = (fences, *bucket, remaining);
            }
            Event::Denied {
                reason,
                key,
                bucket,
                ..
            } => {
                self.denial = Some(Denial { at, reason, key });
                self.bucket = *bucket;
            }
            Event::GaveUp { .. } => self.gave_up = true,
            Event::Holds { until, .. } => {
                self.promised_until = self.promised_until.max(Some(*until));
            }
            Event::Settling { key, actual, .. } => self.settled = Some((key, *actual)),
            Event::Ending { how, .. } => self.ending = Some((at, *how)),
            Event::Finished {
                is_recorded,
                was_lost,
                ..
            } => {
                self.recorded_at = is_recorded.then_some(at);
                self.was_lost = *was_lost;
            }
            _ => {}
        }
    }

    fn bound(&mut self, disturbances: &Disturbances, crashed_at: Option<Time>, terms: Terms) {
        let closed_at = self.recorded_at.or(self.denial.map(|denial| denial.at));
        self.has_crashed = crashed_at.is_some();
        if closed_at.is_none() && !self.gave_up && self.ending.is_none() {
            self.last_event_at = crashed_at.unwrap_or(Time::MAX / 2);
        }
        let asked_until = self.answered_at().unwrap_or(self.last_event_at);
        self.is_in_doubt = self.answered_at().is_none()
            || asked_until - self.called_at >= terms.store_timeout * 9 / 10
            || disturbances.touch(self.called_at, asked_until);
        self.silent_from = if self.is_in_doubt {
            disturbances.end_of_calm(self.called_at, asked_until, terms.store_timeout)
        } else {
            asked_until
        };
        let expired_by = disturbances.end_of_calm(self.called_at, self.last_event_at, terms.linger);
        // A recorded ending takes back all that any sending took or may yet take, unless it is lost.
        let has_ended_for_good =
            self.recorded_at.is_some() && !disturbances.may_lose_writes(self.called_at, expired_by);
        self.gone_by = match closed_at {
            Some(at) if has_ended_for_good || !self.is_in_doubt => at,
            _ => expired_by,
        };
    }
}

pub(crate) struct Calls<'a>(BTreeMap<Id, Call<'a>>);

/// The calls that share something, in the order of calling, each with its terms there.
pub(crate) type Groups<'a, K, T> = BTreeMap<K, Vec<(&'a Call<'a>, T)>>;

impl<'a> Calls<'a> {
    pub fn new(history: &'a [Entry], terms: Terms) -> Calls<'a> {
        let mut calls = BTreeMap::<Id, Call>::new();
        let mut crashes = BTreeMap::new();
        for Entry { at, event } in history {
            match event {
                Event::Called { call, .. }
                | Event::Admitted { call, .. }
                | Event::Denied { call, .. }
                | Event::GaveUp { call }
                | Event::Holds { call, .. }
                | Event::Settling { call, .. }
                | Event::Ending { call, .. }
                | Event::Finished { call, .. } => calls.entry(*call).or_default().note(*at, event),
                Event::Crashed { client } => drop(crashes.insert(*client, *at)),
                _ => {}
            }
        }
        let mut disturbances = BTreeMap::new();
        for call in calls.values_mut() {
            let client = call.client;
            let of_client = disturbances
                .entry(client)
                .or_insert_with(|| Disturbances::of(client, history));
            call.bound(of_client, crashes.get(&client).copied(), terms);
        }
        Calls(calls)
    }

    pub fn get(&self, id: Id) -> &Call<'a> {
        &self.0[&id]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Call<'a>> {
        self.0.values()
    }

    /// Groups the calls by what `pick` finds in their rules.
    pub fn group<K: Ord, T>(
        &'a self,
        pick: impl Fn(&'a Call, &'a Rule) -> Option<(K, T)>,
    ) -> Groups<'a, K, T> {
        let mut groups = Groups::new();
        for call in self.iter() {
            for (key, terms) in call.rules.iter().filter_map(|rule| pick(call, rule)) {
                groups.entry(key).or_default().push((call, terms));
            }
        }
        for group in groups.values_mut() {
            group.sort_by_key(|(call, _)| call.called_at);
        }
        groups
    }

    /// The calls of each lock, and whether they share it.
    pub fn by_lock(&'a self) -> Groups<'a, &'a str, bool> {
        self.group(|_, rule| match rule {
            Rule::Lock { key, shared } => Some((key.as_str(), *shared)),
            _ => None,
        })
    }

    /// The calls of each semaphore, with their weights and limits.
    pub fn by_semaphore(&'a self) -> Groups<'a, &'a str, (u64, u64)> {
        self.group(|_, rule| match rule {
            Rule::Semaphore { key, limit, weight } => Some((key.as_str(), (*weight, *limit))),
            _ => None,
        })
    }

    /// The calls that were told of each period's bucket, with the period's length.
    pub fn by_bucket(&'a self) -> Groups<'a, (&'a str, i64), Time> {
        self.group(|call, rule| match rule {
            Rule::Period { key, span } => Some(((key.as_str(), call.bucket?), *span)),
            _ => None,
        })
    }

    pub fn by_ticket(&'a self) -> Groups<'a, &'a str, ()> {
        self.group(|_, rule| match rule {
            Rule::Ticket { ticket, .. } => Some((ticket.as_str(), ())),
            _ => None,
        })
    }

    /// The resumes of each paused call.
    pub fn by_pause(&'a self) -> Groups<'a, Id, ()> {
        let mut groups = Groups::new();
        for call in self.iter() {
            if let Some(paused) = call.resumes {
                groups.entry(paused).or_default().push((call, ()));
            }
        }
        groups
    }
}
