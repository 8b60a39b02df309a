//! The process-local throttle as a layer.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::request::Parts;
use http::{Request, Response, StatusCode};
use tollgate::{CapacityExceeded, Slot, Throttle, Throttled};
use tower_layer::Layer;
use tower_service::Service;

use crate::refusal::{Allowance, ErrorResponse};
use crate::{GuardedBody, RequestKey};

/// Longer actors are refused, or a minute's worth of them could fill the memory.
const LONGEST_ACTOR: usize = 1_024;

/// Caps the requests in flight in this process, and what each key may start in a minute.
///
/// A key over its budget gets a 429. A request that finds no slot gets a 503 and is charged
/// nothing. Every route and clone of one layer shares its [`Throttle`].
#[must_use]
pub struct ThrottleLayer<K> {
    key: Arc<K>,
    throttle: Arc<Throttle>,
    per_minute: Option<u64>,
    at_once: Option<usize>,
}

impl<K: RequestKey<Key: AsRef<str>>> ThrottleLayer<K> {
    /// A layer that has no limits yet.
    pub fn new(key: K) -> ThrottleLayer<K> {
        ThrottleLayer {
            key: Arc::new(key),
            throttle: Arc::default(),
            per_minute: None,
            at_once: None,
        }
    }

    /// How many requests each key may start in a Unix minute. 0 refuses everything.
    pub fn per_minute(mut self, budget: u64) -> Self {
        self.per_minute = Some(budget);
        self
    }

    /// How many requests may be in flight, of all keys together. 0 refuses everything.
    pub fn at_once(mut self, limit: usize) -> Self {
        self.at_once = Some(limit);
        self
    }

    /// Counts in a throttle that other code uses too.
    pub fn throttle(mut self, throttle: Arc<Throttle>) -> Self {
        self.throttle = throttle;
        self
    }

    fn admit(&self, request: &Parts) -> Result<(Slot, Option<Allowance>), ErrorResponse> {
        let Some(budget) = self.per_minute else {
            return Ok((self.throttle.try_slot(self.at_once).map_err(full)?, None));
        };
        let key = self.key.key(request)?;
        let actor = key.as_ref();
        if actor.len() > LONGEST_ACTOR {
            let detail = "the request's key is longer than 1,024 bytes";
            return Err(ErrorResponse::new(
                StatusCode::BAD_REQUEST,
                "invalid",
                detail,
            ));
        }
        let now = SystemTime::now();
        let second = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let allowance = |remaining| Allowance {
            limit: budget,
            remaining,
            reset_after: Duration::from_secs(60 - second % 60),
        };
        match self.throttle.admit_at(self.at_once, actor, budget, now) {
            Ok(slot) => {
                let charged = self.throttle.charged_to_at(actor, now);
                Ok((slot, Some(allowance(budget.saturating_sub(charged)))))
            }
            Err(refusal) => Err(refusal.into()),
        }
    }
}

fn full(exceeded: CapacityExceeded) -> ErrorResponse {
    Throttled::from(exceeded).into()
}

impl<K> Clone for ThrottleLayer<K> {
    fn clone(&self) -> Self {
        ThrottleLayer {
            key: self.key.clone(),
            throttle: self.throttle.clone(),
            ..*self
        }
    }
}

impl<K> fmt::Debug for ThrottleLayer<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThrottleLayer")
            .field("per_minute", &self.per_minute)
            .field("at_once", &self.at_once)
            .finish_non_exhaustive()
    }
}

impl<S, K> Layer<S> for ThrottleLayer<K> {
    type Service = ThrottleService<S, K>;

    fn layer(&self, inner: S) -> ThrottleService<S, K> {
        let layer = Arc::new(self.clone());
        ThrottleService { inner, layer }
    }
}

/// A service behind a [`ThrottleLayer`].
pub struct ThrottleService<S, K> {
    inner: S,
    /// In an `Arc` of its own, because axum clones the service for each request.
    layer: Arc<ThrottleLayer<K>>,
}

impl<S: Clone, K> Clone for ThrottleService<S, K> {
    fn clone(&self) -> Self {
        ThrottleService {
            inner: self.inner.clone(),
            layer: self.layer.clone(),
        }
    }
}

impl<S, K> fmt::Debug for ThrottleService<S, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ThrottleService").field(&self.layer).finish()
    }
}

impl<S, K, In, Out> Service<Request<In>> for ThrottleService<S, K>
where
    S: Service<Request<In>, Response = Response<Out>>,
    K: RequestKey<Key: AsRef<str>>,
{
    type Response = Response<GuardedBody<Out>>;
    type Error = S::Error;
    type Future = ThrottleFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (head, body) = request.into_parts();
        let verdict = self.layer.admit(&head);
        let serve = || self.inner.call(Request::from_parts(head, body));
        ThrottleFuture {
            inner: verdict.is_ok().then(serve),
            verdict: Some(verdict),
        }
    }
}

pin_project_lite::pin_project! {
    /// The response of a [`ThrottleService`]. Cancelling it frees the slot.
    #[derive(Debug)]
    pub struct ThrottleFuture<F> {
        #[pin]
        inner: Option<F>,
        verdict: Option<Result<(Slot, Option<Allowance>), ErrorResponse>>,
    }
}

impl<F, B, E> Future for ThrottleFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
{
    type Output = Result<Response<GuardedBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let result = match this.inner.as_pin_mut() {
            Some(inner) => Some(ready!(inner.poll(context))),
            None => None,
        };
        Poll::Ready(match (this.verdict.take(), result) {
            (Some(Ok((slot, allowance))), Some(result)) => result.map(|mut response| {
                if let Some(allowance) = allowance {
                    allowance.add_to(&mut response);
                }
                response.map(|body| GuardedBody::new(body, Some(slot), None))
            }),
            (Some(Err(refusal)), _) => Ok(refusal.into_guarded()),
            _ => panic!("a ThrottleFuture was polled after it had finished"),
        })
    }
}
