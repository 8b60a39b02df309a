//! A permit, for as long as a request and then its response need it.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use http::StatusCode;
use tollgate::{LeaseLost, Permit};

use crate::adapter::Ending;

type Loss = Pin<Box<dyn Future<Output = Result<Infallible, LeaseLost>> + Send + Sync>>;

/// Ends its permit when it is dropped: as a retry, unless it has been told more.
pub(crate) struct RequestPermit {
    permit: Option<Permit>,
    loss: Option<Loss>,
    end: fn(Permit),
}

impl RequestPermit {
    pub fn new(permit: Permit) -> RequestPermit {
        let loss = permit.time_left().map(|_| -> Loss {
            let context = permit.context();
            Box::pin(async move { context.cover(std::future::pending()).await })
        });
        RequestPermit {
            permit: Some(permit),
            loss,
            end: drop,
        }
    }

    pub fn answered(&mut self, status: StatusCode) {
        self.end = match Ending::from(status) {
            Ending::Success => Permit::succeed_in_background,
            Ending::Retry => drop,
            Ending::Failure => Permit::fail_in_background,
        };
    }

    pub fn failed(&mut self) {
        self.end = Permit::fail_in_background;
    }

    /// Ready, once, if the body must be cut short.
    pub fn poll_lost(&mut self, context: &mut Context<'_>) -> Poll<LeaseLost> {
        let Some(loss) = &mut self.loss else {
            return Poll::Pending;
        };
        let Err(cause) = std::task::ready!(loss.as_mut().poll(context));
        (self.loss, self.end) = (None, drop);
        Poll::Ready(cause)
    }
}

impl Drop for RequestPermit {
    fn drop(&mut self) {
        if let Some(permit) = self.permit.take() {
            (self.end)(permit);
        }
    }
}
