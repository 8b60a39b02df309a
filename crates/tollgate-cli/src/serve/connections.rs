//! Accepting connections, within limits, and draining them.

use std::convert::Infallible;
use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::room::STANDING_ROOM;
use super::routes;
use super::service::Service;

const MAX_HEAD_BYTES: usize = 32 * 1_024;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn serve_until(listener: TcpListener, service: &Arc<Service>, stop: impl Future) {
    let most_open = service.limits.max_connections + STANDING_ROOM;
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
    loop {
        let place = open.clone().acquire_owned().await;
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                // Usually there is no file descriptor left, until some connection closes.
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let service = service.clone();
        tokio::spawn(async move {
            converse(stream, peer.ip().to_canonical(), &service).await;
            drop(place);
        });
    }
}

/// hyper drops a request's future when its client hangs up, which takes a waiter out of its line.
async fn converse(stream: TcpStream, from: IpAddr, service: &Service) {
    // Without it, replies are only slower.
    let _ = stream.set_nodelay(true);
    let visit = service.room.enter();
    let respond = |request| async {
        // The body may be still to come, but the client has just been heard from.
        visit.mark_quiet();
        let mut response = routes::respond(service, &visit, from, request).await;
        visit.mark_quiet();
        if !visit.got_seat() {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(CONNECTION, close);
        }
        Ok::<_, Infallible>(response)
    };
    // The visit has the timeout, since hyper's would miss a client that does not read.
    let mut connection = pin!(
        http1::Builder::new()
            .header_read_timeout(None)
            .max_header_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service_fn(respond))
    );
    // A token of its own, so that connections do not contend for one lock at each poll.
    let draining = service.draining.child_token();
    let waits_for_client = tokio::select! {
        biased;
        // A broken connection is the client's business.
        _ = &mut connection => return,
        () = draining.cancelled() => true,
        () = visit.is_over() => false,
    };

    // A request that has arrived whole is answered in any case.
    connection.as_mut().graceful_shutdown();
    poll_fn(|context| match connection.as_mut().poll(context) {
        Poll::Pending if waits_for_client || visit.quiet_for().is_none() => Poll::Pending,
        _ => Poll::Ready(()),
    })
    .await;
}
