//! A request that has to wait, as a value that a host can poll and cancel.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use serde_json::Value;
use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::exit::{ExitStage, UntilExit};
use crate::{Failure, Permit, catching};

/// What the bridge gives a host.
pub enum HostAnswer {
    /// Plain data, with each duration in milliseconds under a name that ends in `_ms`.
    Data(Value),
    /// The right to run.
    Permit(Permit),
    /// The answer is yet to come.
    Pending(Operation),
}

/// An answer, or what to raise.
pub type HostReply = Result<HostAnswer, Failure>;

pub(crate) const NOTHING: HostReply = Ok(HostAnswer::Data(Value::Null));

type Work = Pin<Box<dyn Future<Output = HostReply> + Send>>;

/// A request under way. Dropping it cancels it, as dropping the library's future does.
///
/// Most give one reply. Where a method says so, others come before the last.
pub struct Operation(UntilExit<Running>);

struct Running {
    work: Work,
    host: Option<HostEnd>,
}

struct HostEnd {
    hears: Receiver<HostAnswer>,
    says: Sender<String>,
}

/// How an operation's work speaks with its host on the way.
pub(crate) struct Dialogue {
    pub says: Sender<HostAnswer>,
    hears: Receiver<String>,
}

impl Dialogue {
    /// Gives the host an answer that is not the last, and waits for its [`Operation::respond`].
    pub async fn ask(&mut self, question: HostAnswer) -> String {
        // The host's end lives for as long as this work does.
        let _ = self.says.send(question).await;
        self.hears.recv().await.unwrap_or_default()
    }
}

/// Starts `work`, and gives its reply if it has one at once.
pub(crate) fn start(work: impl Future<Output = HostReply> + Send + 'static) -> HostReply {
    begin(Box::pin(work), None)
}

/// As [`start`], for work that has answers to give before its last.
pub(crate) fn start_dialogue<F>(work: impl FnOnce(Dialogue) -> F) -> HostReply
where
    F: Future<Output = HostReply> + Send + 'static,
{
    let ((says, host_hears), (host_says, hears)) = (mpsc::channel(1), mpsc::channel(1));
    let host = HostEnd {
        hears: host_hears,
        says: host_says,
    };
    begin(Box::pin(work(Dialogue { says, hears })), Some(host))
}

fn begin(mut work: Work, host: Option<HostEnd>) -> HostReply {
    if let Poll::Ready(reply) = poll_work(&mut work, &mut Context::from_waker(Waker::noop())) {
        return reply;
    }
    let running = UntilExit::new(Running { work, host }, Some(ExitStage::Operations));
    Ok(HostAnswer::Pending(Operation(running)))
}

fn poll_work(work: &mut Work, context: &mut Context<'_>) -> Poll<HostReply> {
    let polled = catching(|| Ok(work.as_mut().poll(context)));
    polled.unwrap_or_else(|bug| Poll::Ready(Err(bug)))
}

impl Operation {
    /// Gives the next reply, or has `waker` told when there may be one. It never blocks.
    pub fn poll(&self, waker: &Waker) -> Poll<HostReply> {
        let mut context = Context::from_waker(waker);
        let mut slot = self.0.lock();
        let Some(Running { work, host }) = &mut *slot else {
            return Poll::Ready(Err(Failure::invalid("the request has already ended")));
        };
        if let Poll::Ready(reply) = poll_work(work, &mut context) {
            *slot = None;
            return Poll::Ready(reply);
        }
        match host.as_mut().map(|host| host.hears.poll_recv(&mut context)) {
            Some(Poll::Ready(Some(answer))) => Poll::Ready(Ok(answer)),
            _ => Poll::Pending,
        }
    }

    /// Says how the host's part went, where a method asks for that. Then poll again.
    pub fn respond(&self, json: &str) {
        if let Some(host) = self.0.lock().as_ref().and_then(|it| it.host.as_ref()) {
            // Only the first response to a question counts.
            let _ = host.says.try_send(json.to_owned());
        }
    }

    /// Leaves any line, and gives back a permit that the host has not yet been given.
    pub fn cancel(&self) {
        drop(self.0.take());
    }
}
