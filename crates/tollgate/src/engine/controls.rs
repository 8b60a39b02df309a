//! The controls that a gate's calls have met, and how its waiters hear of a change.
//!
//! What it knows is only a guess, which saves a round trip: the store checks it at each attempt.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::lines::Sleeper;
use super::{Answered, Scope};
use crate::admission::{Applicant, Controls};
use crate::base::{Micros, Mutex, Text};
use crate::protocol::{Answer, KeyedRule, KnownControl, Plan, Reply, Step, control_ids};

/// Room for an override on each of 100,000 tenants.
const MOST_KNOWN: usize = 131_072;

/// How many controls one step reads.
pub(crate) const CONTROLS_PER_STEP: usize = 256;

#[derive(Default)]
pub(super) struct KnownControls {
    /// By namespace and id.
    by_id: Mutex<IndexMap<(Text, Text), Arc<KnownControl>, RandomState>>,
    has_any: AtomicBool,
}

/// The controls under which a waiter fell asleep.
pub(super) struct Assumption {
    guard: Text,
    rules: Arc<[KeyedRule]>,
    serials: Vec<i64>,
    /// The store's revision at which they were last seen to be in force.
    checked_at: Option<i64>,
}

impl Assumption {
    pub fn of(applicant: &Applicant) -> Assumption {
        let serials = applicant.assumed().to_vec();
        Assumption {
            guard: applicant.plan().guard.clone(),
            rules: applicant.plan().rules.clone(),
            checked_at: serials.is_empty().then_some(0),
            serials,
        }
    }

    pub fn is_checked_at(&self, revision: i64) -> bool {
        self.checked_at == Some(revision)
    }

    fn ids(&self) -> Vec<Text> {
        control_ids(&self.guard, &self.rules)
    }
}

impl Scope {
    pub(super) fn known_controls(&self, plan: &Plan) -> Controls {
        if !self.controls.has_any.load(Relaxed) {
            return Vec::new();
        }
        let (ids, known) = (
            control_ids(&plan.guard, &plan.rules),
            self.controls.by_id.lock(),
        );
        let find = |id| known.get(&(self.namespace.clone(), id)).cloned();
        ids.into_iter().filter_map(find).collect()
    }

    /// Takes it that of the `ids`, the store would report exactly these.
    pub(super) fn remember_controls(&self, ids: &[Text], current: &Controls) {
        let mut known = self.controls.by_id.lock();
        for id in ids {
            known.swap_remove(&(self.namespace.clone(), id.clone()));
        }
        for control in current {
            if known.len() >= MOST_KNOWN {
                // Serials are times, so this picks one as good as at random.
                known.swap_remove_index(control.serial as usize % MOST_KNOWN);
            }
            known.insert(
                (self.namespace.clone(), control.id.clone()),
                control.clone(),
            );
        }
        self.controls.has_any.store(!known.is_empty(), Relaxed);
    }

    /// Those of the `ids` that are in force or have just ended, and the store's time.
    pub async fn read_controls(&self, ids: &[Text]) -> Answered<(Controls, Micros)> {
        let step = Step::ReadControls { ids: ids.to_vec() };
        let Reply { answer, now, .. } = self.ask(step).await?;
        let Answer::Controls(current) = answer else {
            return Err(answer.unexpected());
        };
        let read = |stored| KnownControl::read(stored).map(Arc::new);
        Ok((current.into_iter().map(read).collect::<Answered<_>>()?, now))
    }

    /// Wakes those of the sleepers whose controls have changed. If that cannot be found out, the
    /// next poll tries again.
    pub(super) async fn wake_if_steered(&self, sleepers: Vec<Arc<Sleeper>>, revision: i64) {
        let mut ids = BTreeSet::new();
        for sleeper in &sleepers {
            ids.extend(sleeper.assumption.lock().iter().flat_map(Assumption::ids));
        }
        let mut serials = HashMap::new();
        for some_ids in Vec::from_iter(ids).chunks(CONTROLS_PER_STEP) {
            let current = match revision {
                0 => Vec::new(),
                _ => match self.read_controls(some_ids).await {
                    Ok((current, _)) => current,
                    Err(_) => return,
                },
            };
            self.remember_controls(some_ids, &current);
            serials.extend(current.iter().map(|it| (it.id.clone(), it.serial)));
        }
        for sleeper in sleepers {
            if let Some(assumption) = &mut *sleeper.assumption.lock() {
                let ids = assumption.ids();
                if ids
                    .iter()
                    .filter_map(|id| serials.get(id))
                    .eq(&assumption.serials)
                {
                    assumption.checked_at = Some(revision);
                } else {
                    sleeper.bell.notify_one();
                }
            }
        }
    }
}
