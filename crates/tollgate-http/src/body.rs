//! A response body that keeps its request's slot or permit until it ends.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tollgate::Slot;

use crate::permit::RequestPermit;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

pin_project_lite::pin_project! {
    /// The inner service's body, which frees the request's slot or permit when it ends or is
    /// dropped, or else the layer's own answer.
    pub struct GuardedBody<B> {
        #[pin]
        inner: Option<B>,
        own: Option<Bytes>,
        slot: Option<Slot>,
        permit: Option<RequestPermit>,
    }
}

impl<B> GuardedBody<B> {
    pub(crate) fn new(
        inner: B,
        slot: Option<Slot>,
        permit: Option<RequestPermit>,
    ) -> GuardedBody<B> {
        GuardedBody {
            inner: Some(inner),
            own: None,
            slot,
            permit,
        }
    }

    pub(crate) fn own(bytes: Bytes) -> GuardedBody<B> {
        GuardedBody {
            inner: None,
            own: Some(bytes),
            slot: None,
            permit: None,
        }
    }
}

impl<B> Body for GuardedBody<B>
where
    B: Body<Data = Bytes, Error: Into<BoxError>>,
{
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let mut this = self.project();
        let Some(mut inner) = this.inner.as_mut().as_pin_mut() else {
            return Poll::Ready(this.own.take().map(|bytes| Ok(Frame::data(bytes))));
        };
        if let Some(Poll::Ready(cause)) =
            this.permit.as_mut().map(|permit| permit.poll_lost(context))
        {
            this.inner.set(None);
            *this.permit = None;
            return Poll::Ready(Some(Err(cause.into())));
        }
        let frame = ready!(inner.as_mut().poll_frame(context));
        if let (Some(Err(_)), Some(permit)) = (&frame, this.permit.as_mut()) {
            permit.failed();
        }
        if !matches!(frame, Some(Ok(_))) || inner.is_end_stream() {
            *this.slot = None;
            *this.permit = None;
        }
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        let inner = self.inner.as_ref();
        inner.map_or(self.own.is_none(), Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let own = || SizeHint::with_exact(self.own.as_ref().map_or(0, Bytes::len) as u64);
        self.inner.as_ref().map_or_else(own, Body::size_hint)
    }
}

impl<B> fmt::Debug for GuardedBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardedBody").finish_non_exhaustive()
    }
}
