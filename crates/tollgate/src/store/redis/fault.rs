//! What each of Redis's errors means for a step.

use std::fmt::Display;
use std::io;

use redis::{ErrorKind, RedisError, ServerError};

use super::address::Address;
use crate::base::{Fault, StoreError};

const WRONG_LOGIN: &str = "the user name or password is wrong";

pub(super) fn at(address: &Address, fault: Fault, cause: impl Display) -> StoreError {
    StoreError::new(fault, format!("Redis at {address}: {cause}"))
}

/// A refusal by the server, which it makes before the script has written anything.
pub(super) fn refusal(address: &Address, error: &ServerError) -> StoreError {
    classify(address, error.code(), error.details().unwrap_or_default())
}

fn classify(address: &Address, code: &str, details: &str) -> StoreError {
    let unavailable = |cause: &str| at(address, Fault::Unavailable, cause);
    let unusable = |cause: &str| at(address, Fault::Unusable, cause);
    match code {
        "OOM" => unavailable("its memory is full (maxmemory)"),
        "READONLY" => unavailable("it is a replica, not the primary"),
        "ASK" | "TRYAGAIN" => unavailable("the namespace is being moved to another node"),
        "BUSY" | "CLUSTERDOWN" | "LOADING" | "MASTERDOWN" | "MISCONF" | "MOVED" | "NOREPLICAS"
        | "NOSCRIPT" | "UNBLOCKED" => unavailable(&format!("{code} {details}")),
        "WRONGPASS" => unusable(WRONG_LOGIN),
        "NOAUTH" => unusable("it needs a password"),
        // This one is the script's own.
        "NOTIME" => unusable(&format!(
            "it does not let a script call TIME, which is the clock that tollgate judges by: {details}"
        )),
        "CROSSSLOT" => unusable("it is a Cluster, so its URL must begin with redis+cluster://"),
        _ if details.contains("max number of clients") => at(address, Fault::Crowded, details),
        _ if details.contains("near '#'") => unusable("tollgate needs Redis 7.0 or later"),
        // This error goes on to repeat the arguments, which for HELLO hold the password.
        _ if details.starts_with("unknown command") => {
            let command = details.split(',').next().unwrap_or_default();
            unusable(&format!("{command}; tollgate needs Redis 7.0 or later"))
        }
        _ => unusable(&format!("{code} {details}")),
    }
}

pub(super) fn is_wrong_login(error: &StoreError) -> bool {
    error.to_string().ends_with(WRONG_LOGIN)
}

/// A failure to reach the server, or to agree on TLS with it.
pub(super) fn dialling(address: &Address, error: &io::Error) -> StoreError {
    let failed =
        |fault, cause: &dyn Display| at(address, fault, format!("cannot connect: {cause}"));
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::Other(cause)) => failed(Fault::Unusable, cause),
        Some(cause) => failed(Fault::Unusable, cause),
        None if error.kind() == io::ErrorKind::PermissionDenied
            && matches!(address, Address::Socket { .. }) =>
        {
            failed(Fault::Unusable, error)
        }
        None => failed(Fault::Unavailable, error),
    }
}

/// A full server cannot say so before TLS is agreed, and just hangs up.
pub(super) fn securing(address: &Address, error: &io::Error) -> StoreError {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {
            let cause = "it hung up during the TLS handshake, as it does when it has reached its \
                         max number of clients";
            at(address, Fault::Crowded, cause)
        }
        _ => dialling(address, error),
    }
}

/// The loss of a connection while logging in, before any step was sent.
pub(super) fn handshake(address: &Address, error: &RedisError, may_lack_tls: bool) -> StoreError {
    let with_hint = |fault, cause: &dyn Display| match may_lack_tls {
        true => at(
            address,
            fault,
            format!("{cause}; if it needs TLS, begin its URL with rediss://"),
        ),
        false => at(address, fault, cause),
    };
    match error.kind() {
        ErrorKind::Parse => with_hint(Fault::Unusable, &"what answers there is not Redis"),
        // TLS 1.3 turns a client's certificate away only after the handshake.
        _ if error.to_string().contains("fatal alert") => at(address, Fault::Unusable, error),
        _ => with_hint(Fault::Unavailable, error),
    }
}
