//! What a handler may know and do about its permit.

use std::mem;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tollgate::{Context, Error, Paused, Permit, StoreError};

tokio::task_local! {
    pub(crate) static CURRENT: Run;
}

/// The guarded job that is running. It has a [`Context`]'s methods, and cloning is cheap.
///
/// The engine's attempts decide whether an error is retried, so [`Context::retry`] does nothing.
#[derive(Debug, Clone)]
pub struct Run {
    context: Context,
    hold: Arc<Mutex<PermitState>>,
    attempt: u32,
    is_resumed: bool,
}

#[derive(Debug)]
pub(crate) enum PermitState {
    Permit(Permit),
    Paused(Paused),
    /// The store did not confirm its pause.
    Unheard(StoreError),
    /// The job has ended, or its pause is under way or has failed.
    Nothing,
}

/// Why a job did not pause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PauseError {
    /// The job had already paused or ended.
    #[error("the job cannot pause, because it has already paused or ended")]
    NotRunning,
    /// See [`Permit::pause`].
    #[error("the job could not pause: {0}")]
    Gate(#[from] Error),
}

impl Run {
    pub(crate) fn new(permit: Permit, attempt: u32, is_resumed: bool) -> Run {
        Run {
            context: permit.context(),
            hold: Arc::new(Mutex::new(PermitState::Permit(permit))),
            attempt,
            is_resumed,
        }
    }

    /// The job whose handler is calling. `None` outside one, and in a task that it has spawned.
    pub fn current() -> Option<Run> {
        CURRENT.try_with(Run::clone).ok()
    }

    /// Which attempt this is, from 1. Snoozes are not attempts.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Whether this job takes up a paused run.
    pub fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    /// Frees the job's locks and slots, and keeps its bucket and its turn for up to `max`.
    ///
    /// Enqueue the job that resumes it, or save the value for whoever will, and then return `Ok`.
    /// If the handler returns an error instead, or this is cancelled, the job's retry starts over
    /// once `max` has passed.
    pub async fn pause(&self, max: Duration) -> Result<Paused, PauseError> {
        let permit = self.take_permit().ok_or(PauseError::NotRunning)?;
        let paused = permit.pause(max).await;
        *self.hold.lock() = match &paused {
            Ok(paused) => PermitState::Paused(paused.clone()),
            Err(Error::Store(error)) => PermitState::Unheard(error.clone()),
            Err(_) => PermitState::Nothing,
        };
        Ok(paused?)
    }

    fn take_permit(&self) -> Option<Permit> {
        let mut hold = self.hold.lock();
        match mem::replace(&mut *hold, PermitState::Nothing) {
            PermitState::Permit(permit) => Some(permit),
            other => {
                *hold = other;
                None
            }
        }
    }

    pub(crate) fn end(&self) -> PermitState {
        mem::replace(&mut *self.hold.lock(), PermitState::Nothing)
    }
}

impl Deref for Run {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

/// Frees the permit of a cancelled delivery, even if the handler has kept a clone of its run.
pub(crate) struct EndOnDrop(pub Run);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}
