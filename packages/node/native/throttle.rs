//! The process-local throttle. The package has checked that each count is whole and not negative.

use napi_derive::napi;
use tollgate_bridge as bridge;

use crate::convert::{Checked, checked};

#[napi]
#[derive(Default)]
pub struct Throttle {
    inner: bridge::Throttle,
}

#[napi]
impl Throttle {
    #[napi(constructor)]
    pub fn new() -> Throttle {
        Throttle::default()
    }

    #[napi]
    pub fn slot(&self, limit: Option<f64>) -> Checked<Slot> {
        checked(|| self.inner.slot(cap(limit)).map(Slot::from))
    }

    #[napi]
    pub fn in_flight(&self) -> f64 {
        self.inner.in_flight() as f64
    }

    #[napi]
    pub fn charge(&self, actor: String, budget: f64, at: Option<f64>) -> Checked<bool> {
        checked(|| self.inner.charge(&actor, budget as u64, at))
    }

    #[napi]
    pub fn charged_to(&self, actor: String, at: Option<f64>) -> Checked<f64> {
        checked(|| Ok(self.inner.charged_to(&actor, at)? as f64))
    }

    #[napi]
    pub fn admit(
        &self,
        limit: Option<f64>,
        actor: String,
        budget: f64,
        at: Option<f64>,
    ) -> Checked<Slot> {
        let admit = || self.inner.admit(cap(limit), &actor, budget as u64, at);
        checked(|| admit().map(Slot::from))
    }
}

fn cap(limit: Option<f64>) -> Option<usize> {
    limit.map(|limit| limit as usize)
}

#[napi]
pub struct Slot {
    inner: Option<bridge::Slot>,
}

impl From<bridge::Slot> for Slot {
    fn from(slot: bridge::Slot) -> Slot {
        Slot { inner: Some(slot) }
    }
}

#[napi]
impl Slot {
    #[napi]
    pub fn release(&mut self) {
        self.inner = None;
    }
}
