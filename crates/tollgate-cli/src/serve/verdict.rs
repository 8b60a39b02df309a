//! The JSON of permits, windows and objections.

use serde::Serialize;
use tollgate::{Algorithm, DetachedPermit, Objection, RuleKind};

use super::reply::millis_up;

#[derive(Serialize)]
pub struct Window<'a> {
    key: &'a str,
    every: String,
    algorithm: Algorithm,
    limit: u64,
    remaining: u64,
    reset_after_ms: u64,
}

impl<'a> Window<'a> {
    pub fn list(windows: &'a [tollgate::Window]) -> Vec<Window<'a>> {
        let show = |window: &'a tollgate::Window| Window {
            key: window.key(),
            every: window.every().to_string(),
            algorithm: window.algorithm(),
            limit: window.limit(),
            remaining: window.remaining(),
            reset_after_ms: millis_up(window.reset_after()),
        };
        windows.iter().map(show).collect()
    }
}

#[derive(Serialize)]
pub struct Admitted<'a> {
    verdict: &'static str,
    permit: String,
    ttl_ms: Option<u64>,
    fence: Option<u64>,
    owner: &'a str,
    bucket: Option<&'a str>,
    degraded: bool,
    windows: Vec<Window<'a>>,
}

impl<'a> Admitted<'a> {
    pub fn new(
        permit: &'a DetachedPermit,
        token: String,
        windows: &'a [tollgate::Window],
    ) -> Admitted<'a> {
        Admitted {
            verdict: "admitted",
            permit: token,
            ttl_ms: permit.ttl().map(|ttl| ttl.as_millis() as u64),
            fence: permit.fence(),
            owner: permit.owner(),
            bucket: permit.bucket(),
            degraded: permit.is_degraded(),
            windows: Window::list(windows),
        }
    }
}

#[derive(Serialize)]
pub struct Why<'a> {
    rule: RuleKind,
    key: &'a str,
    holder: Option<&'a str>,
    bucket: Option<&'a str>,
    retry_after_ms: Option<u64>,
    windows: Vec<Window<'a>>,
}

impl<'a> Why<'a> {
    pub fn new(objection: &'a Objection) -> Why<'a> {
        Why {
            rule: objection.rule(),
            key: objection.key(),
            holder: objection.holder(),
            bucket: objection.bucket(),
            retry_after_ms: objection.retry_after().map(millis_up),
            windows: Window::list(objection.windows()),
        }
    }
}
