//! The `Idempotency-Key` header as a layer.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body::Body;
use tollgate::{Error, Gate, InvalidInput, LeaseLost, Permit};
use tower_layer::Layer;
use tower_service::Service;

use crate::adapter::{Ending, Idempotency};
use crate::body::BoxError;
use crate::{BufferedBody, ErrorResponse, NoKey, RequestKey};

type CallerOf = dyn Fn(&Parts) -> Result<String, NoKey> + Send + Sync;

/// Marks a request that has its permit. A second layer would wait for that, and store its refusal.
#[derive(Clone)]
struct Admitted;

/// Runs a request that has an `Idempotency-Key` once, and answers its repeats with the same response.
///
/// It stores every response but a 429 or a 503. The handler runs to its end on a task of its own,
/// even if its client hangs up, so the layer needs a tokio runtime. It is not exactly-once: if the
/// process dies before the response is stored, a repeat runs again.
#[derive(Clone)]
#[must_use]
pub struct IdempotencyLayer {
    idempotency: Idempotency,
    caller: Arc<CallerOf>,
}

impl IdempotencyLayer {
    /// Replays each response for `retain`, to the same `caller` alone, such as an account's id.
    pub fn new(
        gate: &Gate,
        caller: impl RequestKey<Key: Display>,
        retain: Duration,
    ) -> Result<IdempotencyLayer, InvalidInput> {
        Ok(IdempotencyLayer {
            idempotency: Idempotency::new(gate, retain)?,
            caller: Arc::new(move |request| Ok(caller.key(request)?.to_string())),
        })
    }

    /// How long a duplicate waits for the first request's response, before it gets a 409. The
    /// default is 30 s.
    pub fn wait(mut self, wait: Duration) -> IdempotencyLayer {
        self.idempotency.wait = wait;
        self
    }

    /// Whether a request with no key gets a 400. GET and other safe methods never need one.
    pub fn required(mut self, required: bool) -> IdempotencyLayer {
        self.idempotency.required = required;
        self
    }

    /// The largest body of a request that has a key, past which it gets a 413. The default is 1 MiB.
    pub fn max_body(mut self, bytes: usize) -> IdempotencyLayer {
        self.idempotency.max_body = bytes;
        self
    }

    /// Gives no permit for a request that has no key. The error is the layer's own answer.
    async fn admit<In: Body<Data = Bytes, Error: Into<BoxError>>>(
        &self,
        head: &mut Parts,
        body: In,
    ) -> Result<(Option<Permit>, BufferedBody<In>), Box<Response<Bytes>>> {
        if head.extensions.get::<Admitted>().is_some() {
            return Ok((None, BufferedBody::unread(body)));
        }
        let Some(key) = self.idempotency.key_of(head)? else {
            return Ok((None, BufferedBody::unread(body)));
        };
        let caller =
            (self.caller)(head).map_err(|no_key| ErrorResponse::from(no_key).into_http())?;
        let body = BufferedBody::read(body, self.idempotency.max_body).await;
        let bytes = body.bytes().ok_or_else(|| {
            let detail = "the request's body broke off";
            ErrorResponse::new(StatusCode::BAD_REQUEST, "invalid", detail).into_http()
        })?;
        let permit = self.idempotency.admit(&caller, &key, head, &bytes).await?;
        head.extensions.insert(Admitted);
        Ok((Some(permit), body))
    }
}

impl fmt::Debug for IdempotencyLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IdempotencyLayer")
            .field(&self.idempotency)
            .finish_non_exhaustive()
    }
}

impl<S> Layer<S> for IdempotencyLayer {
    type Service = IdempotencyService<S>;

    fn layer(&self, inner: S) -> IdempotencyService<S> {
        let layer = self.clone();
        IdempotencyService { inner, layer }
    }
}

/// A service behind an [`IdempotencyLayer`].
#[derive(Debug, Clone)]
pub struct IdempotencyService<S> {
    inner: S,
    layer: IdempotencyLayer,
}

impl<S, In, Out> Service<Request<In>> for IdempotencyService<S>
where
    S: Service<Request<BufferedBody<In>>, Response = Response<Out>, Future: Send, Error: Send>,
    S: Clone + Send + 'static,
    In: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<BufferedBody<Out>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    /// The inner service is readied after admission, so that waiters do not use up its capacity.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (layer, mut inner) = (self.layer.clone(), self.inner.clone());
        Box::pin(async move {
            let (mut head, body) = request.into_parts();
            let (permit, body) = match layer.admit(&mut head, body).await {
                Ok(admitted) => admitted,
                Err(answer) => return Ok(answer.map(BufferedBody::own)),
            };
            let serve = async move {
                poll_fn(|context| inner.poll_ready(context)).await?;
                inner.call(Request::from_parts(head, body)).await
            };
            let Some(permit) = permit else {
                return Ok(serve.await?.map(BufferedBody::unread));
            };
            // A handler that was dropped with its client may already have charged the card.
            let served = tokio::spawn(serve_and_keep(serve, permit)).await;
            served.unwrap_or_else(|error| match error.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                Err(_) => {
                    let stopped = ErrorResponse::from(<Error>::LeaseLost(LeaseLost::Revoked));
                    Ok(stopped.into_http().map(BufferedBody::own))
                }
            })
        })
    }
}

/// Without a response the permit is only dropped, which leaves the key open.
async fn serve_and_keep<Out: Body<Data = Bytes, Error: Into<BoxError>>, E>(
    serve: impl Future<Output = Result<Response<Out>, E>>,
    permit: Permit,
) -> Result<Response<BufferedBody<Out>>, E> {
    let (head, body) = serve.await?.into_parts();
    let body = BufferedBody::read(body, Idempotency::LARGEST_RESPONSE).await;
    let ending = Idempotency::keep(&permit, head.status, &head.headers, body.bytes().as_deref());
    if ending == Ending::Success {
        // The client should not wait out an outage for a payment that has been made.
        permit.succeed_in_background();
    }
    Ok(Response::from_parts(head, body))
}
