//! `tollgate serve`: the policy's guards over HTTP, and the dashboard.
//!
//! The service keeps no state. A permit travels with its client as a token.

mod access;
mod ask;
mod board;
mod calls;
mod connections;
mod controls;
mod guard_gauges;
mod limits;
mod operator;
mod pages;
mod permits;
mod readings;
mod reply;
mod request;
mod room;
mod routes;
mod service;
mod tickets;
mod verdict;
mod waiters;
mod waiting_request;

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::signal::unix::{SignalKind, signal};

use crate::report::Failure;
use crate::settings::Settings;
use crate::{output, warnings};
use access::Access;
use limits::Limits;
use service::Service;

const EXAMPLES: &str = "\
Examples:
  Serve the policy's guards and the dashboard to this machine:
    tollgate serve --config policy.toml

  Serve a fleet:
    tollgate serve --listen 0.0.0.0:7411 --token-file token --operator-token-file operator-token

SIGHUP reloads the policy. SIGTERM finishes the requests in progress and exits.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// HOST:PORT, or a port on 127.0.0.1. Beyond loopback, both tokens are needed
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7411", value_parser = address)]
    listen: SocketAddr,

    #[command(flatten)]
    secrets: access::Secrets,

    #[command(flatten)]
    limits: Limits,
}

/// One request's panic must not fail all later ones.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    let text = text.strip_prefix("http://").unwrap_or(text);
    let text = text.trim_end_matches('/');
    if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().map(|mut found| found.next());
    found
        .map_err(|error| format!("{error}; write it as 127.0.0.1:7411"))?
        .ok_or_else(|| "the name has no address".to_owned())
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    let access = Access::new(&args.secrets, args.listen.ip())?;
    let limits = args.limits.within_file_limit()?;
    // Programs read the address from the first line.
    let service = warnings::hold_back_during(|| Service::new(settings, access, limits));
    let service = Arc::new(service?);
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::INFO)
        .with_target(false)
        .log_internal_errors(false)
        .init();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
        .map_err(|error| Failure::io("cannot start the service's threads", &error))?;
    runtime.block_on(serve(service, &args))?;
    Ok(0)
}

async fn serve(service: Arc<Service>, args: &Args) -> Result<(), Failure> {
    let catch = |kind| signal(kind).map_err(|error| Failure::io("cannot catch signals", &error));
    let mut hangup = catch(SignalKind::hangup())?;
    let mut terminate = catch(SignalKind::terminate())?;
    let mut interrupt = catch(SignalKind::interrupt())?;

    let address = args.listen;
    let cannot_listen = |error| Failure::io(format!("cannot listen on {address}"), &error);
    let listener = tokio::net::TcpListener::bind(address).await;
    let listener = listener.map_err(cannot_listen)?;
    let bound = listener.local_addr().map_err(cannot_listen)?;
    output::say(&format!("listening on http://{bound}"));
    for warning in warnings::take_held_back() {
        tracing::warn!("{warning}");
    }
    let (most, asked) = (service.limits.max_connections, args.limits.max_connections);
    if most < asked {
        tracing::warn!("ulimit -n leaves room for {most} connections, not {asked}");
    }

    // The gate logs the error. The service starts anyway, and says 503 until the store is back.
    let gate = service.gate.clone();
    tokio::spawn(async move { gate.ping().await });

    let stop = async {
        loop {
            tokio::select! {
                _ = hangup.recv() => service.reload(),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
    };
    connections::serve_until(listener, &service, stop).await;
    if let Err(error) = service.gate.clone().close().await {
        tracing::warn!(%error, "stopped early");
    }
    Ok(())
}
