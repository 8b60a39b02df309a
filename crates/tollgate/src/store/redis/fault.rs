//! What each of Redis's errors means for a step.

use std::fmt::Display;

use redis::{ErrorKind, RedisError, ServerError};

use super::url::Address;
use crate::base::{Fault, StoreError};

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
        "WRONGPASS" => unusable("the user name or password is wrong"),
        "NOAUTH" => unusable("it needs a password"),
        "CROSSSLOT" => unusable("it is a Cluster, so its URL must begin with redis+cluster://"),
        _ if details.contains("max number of clients") => unavailable(details),
        _ if details.contains("near '#'") => unusable("tollgate needs Redis 7.0 or later"),
        // This error goes on to repeat the arguments, which for HELLO hold the password.
        _ if details.starts_with("unknown command") => {
            let command = details.split(',').next().unwrap_or_default();
            unusable(&format!("{command}; tollgate needs Redis 7.0 or later"))
        }
        _ => unusable(&format!("{code} {details}")),
    }
}

/// A failure to set a connection up, before any step was sent.
pub(super) fn handshake(address: &Address, error: &RedisError) -> StoreError {
    let unusable = |cause| at(address, Fault::Unusable, cause);
    match (error.kind(), error.code()) {
        (_, Some(code)) => classify(address, code, error.detail().unwrap_or_default()),
        (ErrorKind::AuthenticationFailed, _) => unusable("the user name or password is wrong"),
        (ErrorKind::RESP3NotSupported, _) => unusable("tollgate needs Redis 7.0 or later"),
        (ErrorKind::Parse, _) => unusable("what answers there is not Redis"),
        // TLS 1.3 turns a client's certificate away only after the handshake.
        _ if error.to_string().contains("fatal alert") => at(address, Fault::Unusable, error),
        _ => at(address, Fault::Unavailable, error),
    }
}
