//! A permit, for as long as a request and then its response need it.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use http::StatusCode;
use tollgate::{LeaseLost, OnLost, Permit};

type Loss = Pin<Box<dyn Future<Output = LeaseLost> + Send + Sync>>;

#[derive(Clone, Copy)]
enum Ending {
    Success,
    Failure,
    Retry,
}

/// Ends its permit when it is dropped: as a retry, unless it has been told more.
pub(crate) struct Hold {
    permit: Option<Permit>,
    loss: Option<Loss>,
    ending: Ending,
}

impl Hold {
    pub fn new(permit: Permit, on_lost: OnLost) -> Hold {
        let must_stop = on_lost == OnLost::Stop && permit.time_left().is_some();
        let loss = must_stop.then(|| -> Loss {
            let context = permit.context();
            Box::pin(async move { context.lost().await })
        });
        Hold {
            permit: Some(permit),
            loss,
            ending: Ending::Retry,
        }
    }

    pub fn answered(&mut self, status: StatusCode) {
        self.ending = match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Ending::Retry,
            _ if status.as_u16() >= 400 => Ending::Failure,
            _ => Ending::Success,
        };
    }

    pub fn failed(&mut self) {
        self.ending = Ending::Failure;
    }

    /// Ready, once, if the work must stop.
    pub fn poll_lost(&mut self, context: &mut Context<'_>) -> Poll<LeaseLost> {
        let Some(loss) = &mut self.loss else {
            return Poll::Pending;
        };
        let cause = std::task::ready!(loss.as_mut().poll(context));
        self.loss = None;
        self.ending = Ending::Retry;
        Poll::Ready(cause)
    }

    /// Awaits `work`, unless it must stop first.
    pub async fn cover<T>(&mut self, work: impl Future<Output = T>) -> Result<T, LeaseLost> {
        let mut work = pin!(work);
        std::future::poll_fn(|context| match self.poll_lost(context) {
            Poll::Ready(cause) => Poll::Ready(Err(cause)),
            Poll::Pending => work.as_mut().poll(context).map(Ok),
        })
        .await
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Some(permit) = self.permit.take() else {
            return;
        };
        let end = pin!(async {
            match self.ending {
                Ending::Success => permit.succeed().await,
                Ending::Failure => permit.fail().await,
                Ending::Retry => permit.retry().await,
            }
        });
        // Once it has been polled, an ending goes on by itself on the gate's thread.
        let _ = end.poll(&mut Context::from_waker(Waker::noop()));
    }
}
