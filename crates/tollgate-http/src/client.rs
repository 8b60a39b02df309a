//! A guard around outgoing requests.

use std::fmt;
use std::time::Duration;

use http::Extensions;
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Middleware, Next};
use tollgate::{Admission, Error, Gate, Guard, Objection};

use crate::GuardedBody;
use crate::cool_down::CoolDowns;
use crate::permit::RequestPermit;

/// A `reqwest-middleware` that waits for a guard before each request, and holds the permit until
/// the response's body has been read or dropped.
///
/// An upstream 429, or a 503 with a `Retry-After`, cools down each rate key of the guard, for every
/// process on the store, and is then returned like any response. A guard with no rate limit is
/// given one on `retry-after:<key>` for each of its keys, which cools only for a `Retry-After`.
///
/// The permit's [`Context`](tollgate::Context) is among the
/// response's extensions, to settle a cost with.
///
/// A suspended request waits like any other. One that is not admitted gives an error in which
/// [`NotSent::of`] finds the cause. One whose lease is lost may have been sent, so its error
/// downcasts to [`LeaseLost`](tollgate::LeaseLost).
///
/// Cancelling a request leaves its line or frees its permit.
#[must_use]
pub struct GuardMiddleware<I> {
    gate: Gate,
    guard: Guard<I>,
    input: Box<dyn Fn(&Request) -> I + Send + Sync>,
    wait: Option<Duration>,
    cool_downs: CoolDowns,
    frees_at_headers: bool,
}

/// Why a [`GuardMiddleware`] did not send a request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum NotSent {
    /// The guard says that the work is not to be run.
    Skipped(Objection),
    /// The gate did not admit the request.
    Gate(Error),
}

impl NotSent {
    /// The cause, if `error` is a [`GuardMiddleware`]'s own and says that nothing was sent.
    pub fn of(error: &reqwest_middleware::Error) -> Option<&NotSent> {
        match error {
            reqwest_middleware::Error::Middleware(error) => error.downcast_ref(),
            reqwest_middleware::Error::Reqwest(_) => None,
        }
    }

    /// How long a rate limit's or a control's refusal lasts, as [`Objection::retry_after`] says.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            NotSent::Gate(error) => error.retry_after(),
            NotSent::Skipped(_) => None,
        }
    }
}

impl<I> GuardMiddleware<I> {
    /// Calls `guard` with the input that `input` takes from each request.
    pub fn new(
        gate: &Gate,
        guard: &Guard<I>,
        input: impl Fn(&Request) -> I + Send + Sync + 'static,
    ) -> GuardMiddleware<I> {
        GuardMiddleware {
            gate: gate.clone(),
            guard: guard.clone(),
            frees_at_headers: false,
            input: Box::new(input),
            wait: Some(Duration::MAX),
            cool_downs: CoolDowns::default(),
        }
    }

    /// How long a request may wait, in place of its rules' own waits. The default is for ever.
    ///
    /// `None` keeps the rules' own, so as to wait for a rate but not for a month's budget.
    pub fn wait(mut self, wait: impl Into<Option<Duration>>) -> Self {
        self.wait = wait.into();
        self
    }

    /// The cool-down after a 429 that has no readable `Retry-After`. The default is 1 s.
    pub fn default_cool_down(mut self, length: Duration) -> Self {
        self.cool_downs.default = length;
        self
    }

    /// The longest cool-down that a server can ask for. The default is an hour.
    pub fn max_cool_down(mut self, length: Duration) -> Self {
        self.cool_downs.max = length;
        self
    }

    /// Ends the permit when the response's headers arrive, rather than when its body has been read.
    ///
    /// Use it where responses are collected before any is read, as by `join_all`, which otherwise
    /// hangs once there are more of them than a semaphore has slots.
    pub fn free_at_headers(mut self, free: bool) -> Self {
        self.frees_at_headers = free;
        self
    }
}

#[async_trait::async_trait]
impl<I: Send + 'static> Middleware for GuardMiddleware<I> {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let not_sent = reqwest_middleware::Error::middleware::<NotSent>;
        let input = (self.input)(&request);
        let (mut call, cooling) = self.cool_downs.call(&self.gate, &self.guard, &input);
        if let Some(wait) = self.wait {
            call = call.wait(wait);
        }
        let permit = match call.acquire().await {
            Ok(Admission::Admitted(permit)) => permit,
            Ok(Admission::Skipped(objection)) => return Err(not_sent(NotSent::Skipped(objection))),
            Err(error) => return Err(not_sent(NotSent::Gate(error))),
        };
        let context = permit.context();
        let mut permit = RequestPermit::new(permit);
        let sent = context.cover(next.run(request, extensions)).await;
        let mut response = sent.map_err(reqwest_middleware::Error::middleware)??;
        permit.answered(response.status());
        let (status, headers) = (response.status(), response.headers());
        cooling.heed(&context, status, headers).await;
        response.extensions_mut().insert(context);
        match self.frees_at_headers {
            true => Ok(response),
            false => Ok(held_until_read(response, permit)),
        }
    }
}

fn held_until_read(response: Response, permit: RequestPermit) -> Response {
    // The URL survives the conversions only as an extension, which only a builder can make.
    let mut carrier = http::Response::builder().url(response.url().clone());
    let url = carrier.extensions_mut().map(std::mem::take);
    let mut response = http::Response::<Body>::from(response);
    response.extensions_mut().extend(url.unwrap_or_default());
    let guarded = |body| Body::wrap(GuardedBody::new(body, None, Some(permit)));
    response.map(guarded).into()
}

impl<I> fmt::Debug for GuardMiddleware<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardMiddleware")
            .field("guard", &self.guard.name())
            .field("wait", &self.wait)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for NotSent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            NotSent::Skipped(objection) => write!(f, "skipped: {objection}"),
            NotSent::Gate(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for NotSent {}
