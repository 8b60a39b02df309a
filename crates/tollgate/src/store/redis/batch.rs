//! Steps of one namespace that share a call of the script.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use redis::{Cmd, Value};
use tokio::sync::oneshot;

use super::connection::Connection;
use super::extra_keys::Key;
use super::keys::Keys;
use super::nodes::Lane;
use super::reply::Wanting;
use super::script::{SCRIPTS, Scripts};
use super::script_call::ScriptCall;
use super::{Shared, fault, reply, sharding};
use crate::base::{Fault, StoreError};
use crate::protocol::{Answer, Ending, Reply, Request, Step};

/// These bound how long one call keeps Redis busy. A step has at most three records beside its
/// [rules](Job::rules), so a byte can count a call's records.
pub(super) const MOST_STEPS: usize = 32;
const MOST_RULES: usize = 128;

const REPLICA_PATIENCE_MS: u32 = 1_000;

pub(super) struct Job {
    pub request: Arc<Request>,
    pub reply: oneshot::Sender<Result<Reply, StoreError>>,
}

pub(super) struct Batch {
    pub jobs: Vec<Job>,
    lane: Lane,
    rules: usize,
    /// The keys that the script has asked this batch for. The gate's memory of them is bounded.
    asked_for: Vec<Key>,
    is_sent: bool,
    has_resent_refusals: bool,
}

enum Failure {
    OfAll(StoreError),
    /// Nothing was written, and the other steps may work without the one that is to blame.
    OfOne(StoreError),
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Failure {
        Failure::OfAll(error)
    }
}

/// Whether the step takes something new, as opposed to tending or freeing what is there.
fn grows(step: &Step) -> bool {
    matches!(step, Step::Admit(_) | Step::Issue { .. })
}

/// Whether the reply turns a call away and has no other effect.
fn is_bare_refusal(reply: &Reply) -> bool {
    let Answer::Denied(denial) = &reply.answer else {
        return false;
    };
    denial.obstacle.reason.is_refusal() && denial.standing.is_none() && reply.wakes.is_empty()
}

impl Job {
    /// A pause counts as one.
    fn rules(&self) -> usize {
        let step = &self.request.step;
        let pauses = matches!(step, Step::Finish(it) if matches!(it.ending, Ending::Pause { .. }));
        (step.rules().len() + usize::from(pauses)).max(1)
    }

    fn lane(&self, waits_for_replicas: bool) -> Lane {
        match &self.request.step {
            Step::Admit(admit) if admit.check => Lane::Main,
            Step::SetControl { .. } if waits_for_replicas => Lane::Replicated,
            step if waits_for_replicas && grows(step) => Lane::Replicated,
            _ => Lane::Main,
        }
    }
}

impl Batch {
    pub fn alone(job: Job, waits_for_replicas: bool) -> Batch {
        Batch {
            lane: job.lane(waits_for_replicas),
            rules: job.rules(),
            jobs: vec![job],
            asked_for: Vec::new(),
            is_sent: false,
            has_resent_refusals: false,
        }
    }

    /// Keeps the order of each namespace's steps, but that admissions come last. Like steps are
    /// then side by side, and a call finds the room that a finish makes.
    pub fn split(mut jobs: Vec<Job>, waits_for_replicas: bool) -> Vec<Batch> {
        let lane_of = |job: &Job| job.lane(waits_for_replicas);
        let rank = |job: &Job| {
            (
                lane_of(job) as u8,
                matches!(job.request.step, Step::Admit(_)),
            )
        };
        jobs.sort_by(|a, b| (&a.request.namespace, rank(a)).cmp(&(&b.request.namespace, rank(b))));
        let mut batches: Vec<Batch> = Vec::new();
        for job in jobs {
            let (lane, rules) = (lane_of(&job), job.rules());
            let has_room = |batch: &&mut Batch| {
                batch.lane == lane
                    && batch.jobs[0].request.namespace == job.request.namespace
                    && batch.jobs.len() < MOST_STEPS
                    && batch.rules + rules <= MOST_RULES
            };
            if let Some(batch) = batches.last_mut().filter(has_room) {
                batch.jobs.push(job);
                batch.rules += rules;
            } else {
                batches.push(Batch::alone(job, waits_for_replicas));
            }
        }
        batches
    }

    /// Answers every job, and says whether the server did.
    pub async fn run(mut self, shared: &Arc<Shared>) -> bool {
        loop {
            match self.attempt(shared).await {
                Ok(()) if self.jobs.is_empty() => return self.is_sent,
                Ok(()) => continue,
                Err(Failure::OfOne(_)) if self.jobs.len() > 1 => self.run_singly(shared),
                Err(Failure::OfOne(error) | Failure::OfAll(error)) => {
                    for job in self.jobs {
                        drop(job.reply.send(Err(error.clone())));
                    }
                }
            }
            return false;
        }
    }

    fn run_singly(self, shared: &Arc<Shared>) {
        for job in self.jobs {
            let batch = Batch::alone(job, shared.waits_for_replicas());
            let shared = shared.clone();
            tokio::spawn(async move { batch.run(&shared).await });
        }
    }

    /// Makes one call, which may leave some or all of the jobs for another.
    async fn attempt(&mut self, shared: &Shared) -> Result<(), Failure> {
        let namespace = self.jobs[0].request.namespace.clone();
        let (keys, seemed_single) = (shared.keys(&namespace), shared.topology.seems_single());
        let connection = shared.connection(&keys, self.lane).await?;
        // The gate may have given up on some while the connection was being made.
        self.jobs.retain(|job| !job.reply.is_closed());
        if self.jobs.is_empty() {
            return Ok(());
        }
        let (command, scripts) = self.command(shared, &keys);
        self.is_sent = true;
        let put_off_before = shared.finishes_put_off.load(Relaxed);
        let replies_before = connection.replies();
        let mut sent = pin!(call_script(&connection, &command, scripts));
        let value = tokio::select! {
            biased;
            value = &mut sent => value,
            () = self.jobs[0].reply.closed() => {
                // The gate has timed the step out. Its resend must not meet the same silence.
                if connection.replies() == replies_before {
                    connection.close();
                }
                sent.await
            }
        };
        let value = value.inspect_err(|_| shared.topology.doubt())?;
        if seemed_single && sharding::is_revealed_by(&value) {
            return Ok(Box::pin(shared.follow_shards(&namespace)).await?);
        }
        let may_have_overtaken = shared.finishes_put_off.load(Relaxed) != put_off_before;
        let replies = self.replies_in(value, shared, &connection)?;

        let must_last = |(step, reply): (&Step, &Reply)| {
            let is_grant = matches!(reply.answer, Answer::Granted(_) | Answer::Issued { .. });
            is_grant || matches!(step, Step::SetControl { .. })
        };
        if self.lane == Lane::Replicated && self.steps().zip(&replies).any(must_last) {
            Box::pin(wait_for_replicas(
                &connection,
                shared.nodes.settings.replicas,
            ))
            .await?;
        }
        self.answer(replies, may_have_overtaken);
        Ok(())
    }

    /// A call that has overtaken its own gate's finish must not be refused for what that frees.
    fn answer(&mut self, replies: Vec<Reply>, may_have_overtaken: bool) {
        let resends_refusals = may_have_overtaken && !self.has_resent_refusals;
        let mut refused = Vec::new();
        for (job, reply) in self.jobs.drain(..replies.len()).zip(replies) {
            if resends_refusals && is_bare_refusal(&reply) {
                refused.push(job);
            } else {
                drop(job.reply.send(Ok(reply)));
            }
        }
        self.has_resent_refusals |= !refused.is_empty();
        self.jobs.splice(..0, refused);
    }

    /// The jobs after the first `answered` go again, with these keys.
    fn learn(&mut self, shared: &Shared, keys: Vec<(Key, Key)>, answered: usize) {
        let mut extra_keys = shared.extra_keys.lock();
        for (record, key) in keys {
            self.asked_for.push(key.clone());
            extra_keys.learn(record, key);
        }
        let mut put_off = self.steps().skip(answered);
        if put_off.any(|step| matches!(step, Step::Finish(_))) {
            shared.finishes_put_off.fetch_add(1, Relaxed);
        }
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.jobs.iter().map(|job| &job.request.step)
    }

    fn command(&self, shared: &Shared, keys: &Keys) -> (Cmd, &'static Scripts) {
        let mut call = ScriptCall::new(keys, self.jobs.len());
        for job in &self.jobs {
            call.add(&job.request);
        }
        let known = shared.extra_keys.lock().of(call.records());
        call.declare(known.into_iter().chain(self.asked_for.iter().cloned()));
        let command_of = |scripts: &Scripts| {
            let script = match self.steps().any(grows) {
                true => &scripts.growing,
                false => &scripts.tending,
            };
            // WAIT covers only its own connection's writes, and a resend may have none.
            call.command(&script.hash, self.lane == Lane::Replicated)
        };
        #[cfg(test)]
        if let clock @ crate::base::Clock::Manual(_) = &shared.nodes.attachment.clock {
            let scripts = &*super::script::SCRIPTS_ON_MANUAL_CLOCK;
            let mut command = command_of(scripts);
            command.arg(clock.wall());
            return (command, scripts);
        }
        (command_of(&SCRIPTS), &SCRIPTS)
    }

    /// The replies to the first jobs.
    fn replies_in(
        &mut self,
        value: Value,
        shared: &Shared,
        connection: &Connection,
    ) -> Result<Vec<Reply>, Failure> {
        let garbled = || fault::at(connection.address(), Fault::InDoubt, "its reply is garbled");
        if let Some(wanting) = Wanting::read(&value) {
            let replies = reply::read(&wanting.bytes, self.steps()).ok_or_else(garbled)?;
            self.learn(shared, wanting.keys, replies.len());
            return Ok(replies);
        }
        match value {
            Value::BulkString(bytes) => {
                let replies = reply::read(&bytes, self.steps());
                Ok(replies.filter(|all| !all.is_empty()).ok_or_else(garbled)?)
            }
            Value::ServerError(error) => {
                let refusal = shared.refused(connection, &error);
                if error.code() == "OOM" || !refusal.is_transient() {
                    return Err(Failure::OfOne(refusal));
                }
                Err(Failure::OfAll(refusal))
            }
            value => {
                let read = redis::from_redis_value::<(String, String)>(value);
                let (problem, key) = read.map_err(|_| garbled())?;
                let cause = match problem.as_str() {
                    "newer" => "was written by a newer version of tollgate",
                    _ => "is damaged, or was not written by tollgate",
                };
                let cause = format_args!("the key {key:?} {cause}");
                let error = fault::at(connection.address(), Fault::Unusable, cause);
                Err(Failure::OfOne(error))
            }
        }
    }
}

async fn call_script(
    connection: &Connection,
    command: &Cmd,
    scripts: &Scripts,
) -> Result<Value, StoreError> {
    // The first call goes alone. If it has to load the scripts, later steps must not overtake it.
    let mut has_scripts = connection.has_scripts.lock().await;
    let _first_call = (!std::mem::replace(&mut *has_scripts, true)).then_some(has_scripts);
    match connection.send(command).await? {
        Value::ServerError(error) if error.code() == "NOSCRIPT" => {
            Box::pin(load_and_call(connection, command, scripts)).await
        }
        value => Ok(value),
    }
}

async fn load_and_call(
    connection: &Connection,
    command: &Cmd,
    scripts: &Scripts,
) -> Result<Value, StoreError> {
    // Both at once, or a release that needs the other would be overtaken by the next admission.
    let mut commands = redis::pipe();
    for script in [&scripts.growing, &scripts.tending] {
        commands.cmd("SCRIPT").arg("LOAD").arg(&script.source);
    }
    commands.add_command(command.clone());
    let mut values = connection.send_all(&commands).await?;
    match values.pop() {
        // Then the reason is in the reply to loading it.
        Some(Value::ServerError(error)) if error.code() == "NOSCRIPT" => {
            values.retain(|value| matches!(value, Value::ServerError(_)));
            values.push(Value::ServerError(error));
            Ok(values.swap_remove(0))
        }
        value => Ok(value.unwrap_or(Value::Nil)),
    }
}

async fn wait_for_replicas(connection: &Connection, wanted: u16) -> Result<(), StoreError> {
    let mut wait = redis::cmd("WAIT");
    wait.arg(wanted).arg(REPLICA_PATIENCE_MS);
    let cause = match connection.send(&wait).await? {
        Value::Int(count) if count >= wanted.into() => return Ok(()),
        Value::Int(count) => format!("only {count} of {wanted} replicas confirmed the grant"),
        Value::ServerError(error) => format!("cannot wait for replicas: {error}"),
        _ => "its reply is garbled".to_owned(),
    };
    // Every WAIT queued behind this one would take as long again.
    connection.close();
    Err(fault::at(connection.address(), Fault::InDoubt, cause))
}
