//! The right to run.

use magnus::{Error, RModule};
use tollgate_bridge::{self as bridge, web};

use crate::convert::{Reply, checked, give};
use crate::define_class;

#[magnus::wrap(class = "Tollgate::Native::Permit", free_immediately)]
pub struct Permit(pub bridge::Permit);

impl Permit {
    fn fence(&self) -> Result<Option<u64>, Error> {
        checked(|| Ok(self.0.fence()))
    }

    fn is_lost(&self) -> Result<bool, Error> {
        checked(|| Ok(self.0.is_lost()))
    }

    fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    fn begin(&self) -> Result<(), Error> {
        checked(|| self.0.begin())
    }

    fn time_left(&self) -> Result<Option<f64>, Error> {
        checked(|| Ok(self.0.time_left()))
    }

    fn facts(&self) -> Result<String, Error> {
        checked(|| Ok(self.0.facts().to_string()))
    }

    fn conclude(&self, ending: String) -> Reply {
        give(|| self.0.conclude(web::ending_named(&ending)))
    }

    fn ask(&self, request: String) -> Reply {
        give(|| self.0.ask(&request))
    }
}

pub fn define(native: RModule) -> Result<(), Error> {
    define_class!(native, Permit {
        fence / 0, is_lost / 0, has_ended / 0, begin / 0, time_left / 0, facts / 0, conclude / 1,
        ask / 1,
    });
    Ok(())
}
