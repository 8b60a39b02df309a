//! The JSON of a permit.

use serde::Serialize;
use tollgate::{DetachedPermit, Objection, Window};

#[derive(Serialize)]
pub struct Admitted<'a> {
    verdict: &'static str,
    permit: String,
    ttl_ms: Option<u64>,
    fence: Option<u64>,
    owner: &'a str,
    bucket: Option<&'a str>,
    degraded: bool,
    windows: Vec<Window>,
    #[serde(skip_serializing_if = "Option::is_none")]
    would_refuse: Option<&'a Objection>,
}

impl<'a> Admitted<'a> {
    pub fn new(permit: &'a DetachedPermit, token: String) -> Admitted<'a> {
        Admitted {
            verdict: "admitted",
            permit: token,
            ttl_ms: permit.ttl().map(|ttl| ttl.as_millis() as u64),
            fence: permit.fence(),
            owner: permit.owner(),
            bucket: permit.bucket(),
            degraded: permit.is_degraded(),
            windows: permit.windows(),
            would_refuse: permit.would_refuse(),
        }
    }
}
