//! A body whose start has been read already.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use crate::body::BoxError;

/// The body of a request or a response that has been through an
/// [`IdempotencyLayer`](crate::IdempotencyLayer).
pub struct BufferedBody<B> {
    read: VecDeque<Result<Frame<Bytes>, BoxError>>,
    unread: Option<Pin<Box<B>>>,
}

impl<B> BufferedBody<B> {
    pub(crate) fn unread(body: B) -> BufferedBody<B> {
        BufferedBody {
            read: VecDeque::new(),
            unread: Some(Box::pin(body)),
        }
    }

    pub(crate) fn own(bytes: Bytes) -> BufferedBody<B> {
        BufferedBody {
            read: [Ok(Frame::data(bytes))].into(),
            unread: None,
        }
    }

    fn chunks(&self) -> impl Iterator<Item = &Bytes> {
        self.read.iter().flatten().filter_map(Frame::data_ref)
    }

    /// What has been read, or `None` if the body broke off.
    pub(crate) fn bytes(&self) -> Option<Vec<u8>> {
        let is_whole = self.read.iter().all(Result::is_ok);
        is_whole.then(|| self.chunks().flatten().copied().collect())
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> BufferedBody<B> {
    /// Reads to the end, or until it has more than `most` bytes.
    pub(crate) async fn read(body: B, most: usize) -> BufferedBody<B> {
        let (mut body, mut length) = (BufferedBody::unread(body), 0);
        while let Some(unread) = body.unread.as_mut().filter(|_| length <= most) {
            let frame = poll_fn(|context| unread.as_mut().poll_frame(context)).await;
            match &frame {
                Some(Ok(frame)) => length += frame.data_ref().map_or(0, Bytes::len),
                _ => body.unread = None,
            }
            body.read.extend(frame.map(|it| it.map_err(Into::into)));
        }
        body
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Body for BufferedBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match (self.read.pop_front(), &mut self.unread) {
            (None, Some(unread)) => unread.as_mut().poll_frame(context).map_err(Into::into),
            (frame, _) => Poll::Ready(frame),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.read.is_empty() && self.unread.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let is_data = |frame: &Result<Frame<_>, _>| frame.as_ref().is_ok_and(Frame::is_data);
        // With a length, a server would send no trailers, and could hide that the body broke off.
        if !self.read.iter().all(is_data) {
            return SizeHint::new();
        }
        let read = self.chunks().map(Bytes::len).sum::<usize>() as u64;
        match self
            .unread
            .as_ref()
            .map_or(Some(0), |it| it.size_hint().exact())
        {
            Some(unread) => SizeHint::with_exact(read + unread),
            None => SizeHint::new(),
        }
    }
}

impl<B> fmt::Debug for BufferedBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferedBody").finish_non_exhaustive()
    }
}
