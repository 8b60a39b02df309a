//! An engine and one namespace, and what a fork means for them.
//!
//! A forked child has copies of the engine's sockets and mutexes, but not its thread. A mutex may
//! be locked for good and the sockets are the parent's, so the child neither uses nor drops them.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Context;

use tokio::sync::oneshot;

use super::{Answered, Engine};
use crate::base::{Fault, StoreError, Text};

#[derive(Clone)]
pub(crate) struct Scope {
    pub engine: Arc<Engine>,
    pub namespace: Text,
}

impl Scope {
    pub fn new(engine: Arc<Engine>, namespace: Text) -> Scope {
        Scope { engine, namespace }
    }

    /// The same namespace on this process's own engine, if the store allows it one.
    pub fn here(&self) -> Scope {
        let mut engine = &self.engine;
        while !engine.origin.is_here()
            && let Some(child) = engine.child.get_or_init(|| engine.for_child())
        {
            engine = child;
        }
        Scope::new(engine.clone(), self.namespace.clone())
    }

    /// Starts `task` at once, and runs it to its end even if the caller stops waiting.
    pub fn run<T: Send + 'static, F>(
        &self,
        task: F,
    ) -> impl Future<Output = Answered<T>> + use<T, F>
    where
        F: Future<Output = Answered<T>> + Send + 'static,
    {
        let (send, receive) = oneshot::channel();
        let prepared = self.prepare().map(|()| {
            let (task, unflushed) = (Box::pin(task), self.executor.unflushed());
            let others_have_passed = self.executor.let_others_pass();
            let task = async move {
                let value = task.await;
                others_have_passed.await;
                drop((send.send(value), unflushed));
            };
            self.executor.start(task);
            self.clone()
        });
        async move { prepared?.receive(receive).await? }
    }

    /// Waits for a task's value, unless the task has been left behind in the parent of a fork.
    pub(super) async fn receive<T>(&self, mut from: oneshot::Receiver<T>) -> Answered<T> {
        let stopped = |_| StoreError::new(Fault::InDoubt, "the gate's task has stopped");
        let poll = |context: &mut Context| {
            self.prepare()?;
            Pin::new(&mut from).poll(context).map_err(stopped)
        };
        std::future::poll_fn(poll).await
    }
}

impl std::ops::Deref for Scope {
    type Target = Arc<Engine>;

    fn deref(&self) -> &Arc<Engine> {
        &self.engine
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if !self.origin.is_here() {
            std::mem::forget(self.engine.clone());
        }
    }
}
