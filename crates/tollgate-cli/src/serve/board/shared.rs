//! A reading of the store that every tab shares.
//!
//! Nothing is read unless a tab asks. A reading then runs on a thread of its own, and the next does
//! not begin until the store has had a rest. Meanwhile tabs get the last one, and are told its age.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::StatusCode;
use tokio::sync::watch;
use tollgate::Error;

use crate::serve::reply::Problem;

const LEAST_REST: Duration = Duration::from_millis(900);

/// The rest is this many times as long as the reading, if that is longer.
const REST_PER_READING: u32 = 4;

/// A request waits for a reading until it has run for this long.
const PATIENCE: Duration = Duration::from_millis(600);

/// A reading that nobody has asked for in this long would only mislead.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(60);

pub struct Shared<T>(watch::Sender<Progress<T>>);

struct Progress<T> {
    latest: Option<Reading<T>>,
    failure: Option<String>,
    under_way_since: Option<Instant>,
    /// `None` once an operator has acted, which must show soon.
    rests_until: Option<Instant>,
    last_took: Duration,
}

pub struct Reading<T> {
    pub value: Arc<T>,
    began: Instant,
    pub is_whole: bool,
}

impl<T> Reading<T> {
    pub fn age_ms(&self) -> u128 {
        self.began.elapsed().as_millis()
    }
}

impl<T> Default for Shared<T> {
    fn default() -> Shared<T> {
        Shared(watch::Sender::new(Progress {
            latest: None,
            failure: None,
            under_way_since: None,
            rests_until: None,
            last_took: Duration::ZERO,
        }))
    }
}

/// Takes what a reading has so far, which is shown until there is a whole one.
pub type Preview<'a, T> = &'a dyn Fn(T);

impl<T: Send + Sync + 'static> Shared<T> {
    pub fn look_again(&self) {
        self.0.send_modify(|state| state.rests_until = None);
    }

    /// `None` while the first reading has nothing to show. `read` may block.
    pub async fn get(
        &self,
        read: impl FnOnce(Preview<T>) -> Result<T, Error> + Send + 'static,
    ) -> Result<Option<Reading<T>>, Problem> {
        let now = Instant::now();
        if self.0.send_if_modified(|state| state.begin_if_due(now)) {
            let state = self.0.clone();
            let started = std::thread::Builder::new().spawn(move || run(&state, now, read));
            if let Err(error) = started {
                self.0
                    .send_modify(|state| state.end(now, Err(error.to_string())));
            }
        }
        let (mut changes, began) = (self.0.subscribe(), self.0.borrow().under_way_since);
        let ended = changes.wait_for(|state| state.under_way_since.is_none());
        let deadline = began.unwrap_or(now) + PATIENCE;
        drop(tokio::time::timeout_at(deadline.into(), ended).await);

        let state = self.0.borrow();
        if let Some(cause) = &state.failure {
            return Err(Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "store_error",
                cause,
            ));
        }
        Ok(state.latest.as_ref().map(|it| Reading {
            value: it.value.clone(),
            ..*it
        }))
    }
}

fn run<T>(
    state: &watch::Sender<Progress<T>>,
    began: Instant,
    read: impl FnOnce(Preview<T>) -> Result<T, Error>,
) {
    let preview = |value| {
        state.send_modify(|state| {
            if !state.latest.as_ref().is_some_and(|it| it.is_whole) {
                let (value, is_whole) = (Arc::new(value), false);
                state.latest = Some(Reading {
                    value,
                    began,
                    is_whole,
                });
            }
            state.failure = None;
        });
    };
    let result = read(&preview).map_err(|error| error.to_string());
    state.send_modify(|state| state.end(began, result));
}

impl<T> Progress<T> {
    fn begin_if_due(&mut self, now: Instant) -> bool {
        if self.under_way_since.is_some() || self.rests_until.is_some_and(|until| now < until) {
            return false;
        }
        let is_forgotten =
            |it: &mut Reading<T>| self.rests_until.unwrap_or(it.began) + FORGOTTEN_AFTER < now;
        self.latest.take_if(is_forgotten);
        (self.under_way_since, self.rests_until) = (Some(now), Some(now));
        true
    }

    fn end(&mut self, began: Instant, result: Result<T, String>) {
        // One reading may be long only because the service or the store stood still.
        let took = began.elapsed();
        let usual = took.min(std::mem::replace(&mut self.last_took, took));
        // A store that has failed was not kept busy, and its return must show at once.
        let rest = match result {
            Ok(_) => LEAST_REST.max(usual * REST_PER_READING),
            Err(_) => LEAST_REST,
        };
        self.rests_until = self.rests_until.map(|_| Instant::now() + rest);
        (self.under_way_since, self.failure) = (None, result.as_ref().err().cloned());
        if let Ok(value) = result {
            let (value, is_whole) = (Arc::new(value), true);
            self.latest = Some(Reading {
                value,
                began,
                is_whole,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Gives the rest that follows a reading of that length.
    fn rest_after(
        state: &mut Progress<()>,
        took: Duration,
        result: Result<(), String>,
    ) -> Duration {
        let began = Instant::now() - took;
        state.rests_until = None;
        assert!(state.begin_if_due(began));
        assert!(!state.begin_if_due(began + 100 * took), "one is under way");
        let ended = Instant::now();
        state.end(began, result);
        let until = state.rests_until.unwrap();
        assert!(!state.begin_if_due(until - Duration::from_millis(1)));
        until - ended
    }

    #[test]
    fn a_store_rests_longer_after_long_readings_but_not_after_one_or_a_failure() {
        Shared::<()>::default().0.send_modify(|state| {
            assert!(rest_after(state, 20 * SECOND, Ok(())) < 20 * SECOND);
            assert!(rest_after(state, 20 * SECOND, Ok(())) >= 80 * SECOND);
            assert!(rest_after(state, 20 * SECOND, Err("down".into())) < 20 * SECOND);
        });
    }

    #[test]
    fn a_reading_that_nobody_has_asked_for_in_a_while_is_not_shown() {
        Shared::<()>::default().0.send_modify(|state| {
            rest_after(state, SECOND, Ok(()));
            assert!(state.begin_if_due(state.rests_until.unwrap() + FORGOTTEN_AFTER + SECOND));
            assert!(state.latest.is_none());
        });
    }
}
