//! Accepting connections, within limits, and draining them.

use std::convert::Infallible;
use std::future::ready;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::reply::Problem;
use super::routes;
use super::service::Service;

/// For a request's head to arrive, which also ends idle connections.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 32 * 1_024;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// How many connections over the limit are being told so at once, and for how long at most.
const TURNED_AWAY: u32 = 32;
const TURN_AWAY_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn serve_until(listener: TcpListener, service: &Arc<Service>, stop: impl Future) {
    let most_open = service.limits.max_connections + TURNED_AWAY;
    let open = Arc::new(Semaphore::new(most_open as usize));
    tokio::select! {
        _ = stop => {}
        never = accept(listener, service, &open) => match never {},
    }
    tracing::info!("draining");
    service.draining.cancel();
    let all_closed = timeout(DRAIN_TIMEOUT, open.acquire_many(most_open));
    if all_closed.await.is_err() {
        tracing::warn!("some requests did not finish within {DRAIN_TIMEOUT:?}");
    }
}

async fn accept(
    listener: TcpListener,
    service: &Arc<Service>,
    open: &Arc<Semaphore>,
) -> Infallible {
    let limit = Some(service.limits.max_connections as usize);
    loop {
        let place = open.clone().acquire_owned().await;
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                // Usually there is no file descriptor left, until some connection closes.
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let (service, slot) = (service.clone(), service.connections.try_slot(limit));
        tokio::spawn(async move {
            match slot {
                Ok(_) => converse(stream, &service).await,
                Err(_) => turn_away(stream).await,
            }
            drop((slot, place));
        });
    }
}

/// hyper drops a request's future when its client hangs up, which takes a waiter out of its line.
async fn converse(stream: TcpStream, service: &Service) {
    // Without it, replies are only slower.
    let _ = stream.set_nodelay(true);
    let respond = |request| async { Ok::<_, Infallible>(routes::respond(service, request).await) };
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_header_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service_fn(respond))
    );
    // A token of its own, so that connections do not contend for one lock at each poll.
    let draining = service.draining.child_token();
    // A broken connection is the client's business.
    if draining
        .run_until_cancelled(&mut connection)
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

async fn turn_away(stream: TcpStream) {
    let refuse = |_| {
        let detail = "the service has as many connections as --max-connections allows";
        let problem = Problem::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", detail);
        ready(Ok::<_, Infallible>(problem.into_response()))
    };
    let connection = http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service_fn(refuse));
    let _ = timeout(TURN_AWAY_TIMEOUT, connection).await;
}
