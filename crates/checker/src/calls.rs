//! A history sorted into calls, and the calls into those that share a key.

use std::collections::BTreeMap;

use crate::call::{Call, Releases};
use crate::controls::Controls;
use crate::disturbances::Disturbances;
use crate::{Entry, Event, Id, Rule, Terms, Time, Timing};

pub(crate) struct Calls<'a> {
    by_id: BTreeMap<Id, Call<'a>>,
    by_client: BTreeMap<u32, Disturbances>,
    pub controls: Controls<'a>,
}

/// The calls that share something, in the order of calling, each with its terms there.
pub(crate) type Groups<'a, K, T> = BTreeMap<K, Vec<(&'a Call<'a>, T)>>;

impl<'a> Calls<'a> {
    pub fn new(history: &'a [Entry], terms: Terms) -> Calls<'a> {
        let mut calls = BTreeMap::<Id, Call>::new();
        let mut crashes = BTreeMap::new();
        let mut releases = Releases::new();
        for Entry { at, event } in history {
            match event {
                Event::Called { call, .. }
                | Event::Waiting { call, .. }
                | Event::StoreFailed { call }
                | Event::Admitted { call, .. }
                | Event::Denied { call, .. }
                | Event::Replayed { call, .. }
                | Event::GaveUp { call }
                | Event::Holds { call, .. }
                | Event::Lost { call, .. }
                | Event::Asking { call, .. }
                | Event::Answered { call, .. }
                | Event::Settling { call, .. }
                | Event::Ending { call, .. }
                | Event::Finished { call, .. } => calls.entry(*call).or_default().note(*at, event),
                Event::Crashed { client } => drop(crashes.insert(*client, *at)),
                Event::Released { key, asked_at } => {
                    releases.entry(key).or_default().push(*asked_at..=*at);
                }
                _ => {}
            }
        }
        let mut by_client = BTreeMap::new();
        for call in calls.values_mut() {
            let client = call.client;
            let of_client = by_client
                .entry(client)
                .or_insert_with(|| Disturbances::of(client, history, terms));
            call.note_releases(&releases);
            call.bound(of_client, crashes.get(&client).copied(), terms);
        }
        Calls {
            by_id: calls,
            by_client,
            controls: Controls::new(history, terms),
        }
    }

    /// What struck the call's client.
    pub fn disturbances(&self, call: &Call) -> &Disturbances {
        &self.by_client[&call.client]
    }

    pub fn get(&self, id: Id) -> &Call<'a> {
        &self.by_id[&id]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Call<'a>> {
        self.by_id.values()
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

    /// The calls of each once, with its `retain` and their fingerprints.
    pub fn by_once(&'a self) -> Groups<'a, &'a str, (Time, Option<u8>)> {
        self.group(|_, rule| match rule {
            Rule::Once {
                key,
                retain,
                fingerprint,
            } => Some((key.as_str(), (*retain, *fingerprint))),
            _ => None,
        })
    }

    /// The calls of each latest, with their tickets.
    pub fn by_latest(&'a self) -> Groups<'a, &'a str, (Option<&'a str>, Timing)> {
        self.group(|_, rule| match rule {
            Rule::Latest {
                key,
                ticket,
                timing,
            } => Some((key.as_str(), (ticket.as_deref(), *timing))),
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
