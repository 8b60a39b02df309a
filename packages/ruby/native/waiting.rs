//! Operations, and the descriptor on which Ruby waits for them in its own way.

use std::cell::RefCell;
use std::task::{Poll, Waker};

use magnus::typed_data::Obj;
use magnus::value::ReprValue;
use magnus::{Error, RModule, Ruby};
use tollgate_bridge::{self as bridge, exit};

use crate::convert::{Reply, checked, give};
use crate::{define_class, define_functions};

#[magnus::wrap(class = "Tollgate::Native::Operation", free_immediately)]
pub struct Operation(pub bridge::Operation);

impl Operation {
    fn poll(this: Obj<Operation>, bell: &Bell) -> Reply {
        let waker = bell.0.borrow().as_ref().map(|bell| bell.waker(0));
        match this.0.poll(waker.as_ref().unwrap_or(Waker::noop())) {
            Poll::Ready(reply) => give(|| reply),
            Poll::Pending => Ok(this.as_value()),
        }
    }

    fn respond(&self, report: String) {
        self.0.respond(&report);
    }

    fn cancel(&self) -> Result<(), Error> {
        checked(|| {
            self.0.cancel();
            Ok(())
        })
    }
}

/// It is empty once it has been closed.
#[magnus::wrap(class = "Tollgate::Native::Bell", free_immediately)]
struct Bell(RefCell<Option<bridge::Bell>>);

impl Bell {
    fn descriptor(&self) -> Option<i32> {
        self.0.borrow().as_ref().map(bridge::Bell::descriptor)
    }

    fn silence(&self) {
        self.0.borrow().as_ref().map(bridge::Bell::take_rung);
    }

    fn close(&self) {
        self.0.take();
    }
}

fn bell(ruby: &Ruby) -> Result<Bell, Error> {
    let bell = bridge::Bell::new().map_err(|error| {
        let message = format!("cannot wait for the store: {error}");
        Error::new(ruby.exception_io_error(), message)
    })?;
    Ok(Bell(RefCell::new(Some(bell))))
}

fn give_everything_back() {
    exit::give_everything_back();
}

pub fn define(native: RModule) -> Result<(), Error> {
    define_class!(native, Operation { poll / 1, respond / 1, cancel / 0 });
    define_class!(native, Bell { descriptor / 0, silence / 0, close / 0 });
    define_functions!(native, { bell / 0, give_everything_back / 0 });
    Ok(())
}
