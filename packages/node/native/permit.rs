//! The right to run.

use napi_derive::napi;
use tollgate_bridge::{self as bridge, web};

use crate::convert::{Checked, Reply, checked, give};

#[napi]
pub struct Permit {
    inner: bridge::Permit,
}

impl From<bridge::Permit> for Permit {
    fn from(inner: bridge::Permit) -> Permit {
        Permit { inner }
    }
}

#[napi]
impl Permit {
    /// A fence is below 2^53.
    #[napi(catch_unwind)]
    pub fn fence(&self) -> Option<f64> {
        self.inner.fence().map(|fence| fence as f64)
    }

    #[napi(catch_unwind)]
    pub fn is_lost(&self) -> bool {
        self.inner.is_lost()
    }

    #[napi(catch_unwind)]
    pub fn time_left(&self) -> Option<f64> {
        self.inner.time_left()
    }

    #[napi(catch_unwind)]
    pub fn facts(&self) -> String {
        self.inner.facts().to_string()
    }

    #[napi]
    pub fn begin(&self) -> Checked<()> {
        checked(|| self.inner.begin())
    }

    #[napi]
    pub fn watch(&self) -> Reply {
        give(|| self.inner.watch())
    }

    #[napi]
    pub fn conclude(&self, ending: String) -> Reply {
        give(|| self.inner.conclude(web::ending_named(&ending)))
    }

    #[napi]
    pub fn ask(&self, request: String) -> Reply {
        give(|| self.inner.ask(&request))
    }
}
