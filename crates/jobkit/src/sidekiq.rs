//! rusty-sidekiq, in a namespace so that every key of ours is shown to follow it.

use std::sync::Arc;

use async_trait::async_trait;
use redis::FromRedisValue;
use serde_json::{Value, json};
use sidekiq::{Processor, ProcessorConfig, RedisConnectionManager, RedisPool, Worker};
use tollgate::{Gate, Guard, Paused, Ticket};
use tollgate_sidekiq::{EnqueueError, Guarded, JobPolicy, Run, Sidekiq};

use crate::{Handler, Job, Queue, Workers};

struct Apply(Handler);

#[async_trait]
impl Worker<Job> for Apply {
    async fn perform(&self, job: Job) -> sidekiq::Result<()> {
        Ok((self.0)(job, Run::current().unwrap()).await?)
    }
}

struct OnSidekiq {
    guarded: Guarded<Apply, Job>,
    redis: RedisPool,
}

pub async fn open(url: &str, gate: &Gate, guard: Guard<Job>, policy: JobPolicy) -> Arc<dyn Queue> {
    let pool = bb8::Pool::builder()
        // Each idle worker keeps a connection.
        .max_size(32)
        .test_on_check_out(false)
        .connection_customizer(sidekiq::with_custom_namespace("app".into()));
    let redis = pool.build(RedisConnectionManager::new(url).unwrap()).await;
    let redis = redis.unwrap();
    let guarded = Sidekiq::new(gate, &redis).guard(&guard).policy(policy);
    Arc::new(OnSidekiq { guarded, redis })
}

impl OnSidekiq {
    async fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let mut request = redis::Cmd::new();
        request.arg(Vec::from_iter(command.split(' ')));
        let mut connection = self.redis.get().await.unwrap();
        let reply = request.query_async(connection.unnamespaced_borrow_mut());
        reply.await.unwrap()
    }

    async fn field_of_each(&self, command: &str, field: &str) -> Vec<String> {
        let read = |record: &String| {
            let record: Value = serde_json::from_str(record).unwrap();
            record[field].as_str().unwrap().to_owned()
        };
        let records: Vec<String> = self.ask(command).await;
        records.iter().map(read).collect()
    }
}

#[async_trait]
impl Queue for OnSidekiq {
    async fn enqueue(&self, job: Job, attempts: usize) -> Result<Option<Ticket>, EnqueueError> {
        let opts = sidekiq::opts().retry(attempts - 1);
        self.guarded.with_opts(opts).enqueue(&job).await
    }

    async fn enqueue_with_ticket(&self, job: Job, ticket: &Ticket) {
        let pushed = self.guarded.enqueue_with_ticket(&job, ticket);
        pushed.await.unwrap();
    }

    async fn resume(&self, job: Job, paused: &Paused) {
        self.guarded.resume(&job, paused).await.unwrap();
    }

    async fn push_bare(&self, job: Job, envelope: Option<Value>) {
        let args = match envelope {
            Some(envelope) => json!([job, { "tollgate": envelope }]),
            None => json!([job]),
        };
        let pushed = sidekiq::opts().perform_async(&self.redis, Apply::class_name(), args);
        pushed.await.unwrap();
    }

    async fn work(&self, concurrency: usize, handler: Handler) -> Workers {
        let mut processor = Processor::new(self.redis.clone(), vec!["default".into()])
            .with_config(ProcessorConfig::default().num_workers(concurrency));
        self.guarded.register(&mut processor, Apply(handler)).await;
        let stop = processor.get_cancellation_token();
        tokio::spawn(processor.run());
        Workers(Box::new(move || stop.cancel()))
    }

    async fn backlog(&self) -> usize {
        let mut counts = redis::pipe();
        counts.atomic().llen("app:queue:default");
        counts.zcard("app:schedule").zcard("app:retry");
        let mut connection = self.redis.get().await.unwrap();
        let counts = counts.query_async::<Vec<usize>>(connection.unnamespaced_borrow_mut());
        counts.await.unwrap().iter().sum()
    }

    async fn dead(&self) -> Vec<String> {
        let all = "ZRANGE app:dead 0 -1";
        self.field_of_each(all, "error_message").await
    }

    async fn skipped(&self) -> Vec<String> {
        let all = "LRANGE app:tollgate:skipped 0 -1";
        self.field_of_each(all, "reason").await
    }

    async fn cut_back_off(&self) {
        let zero_every_score = "ZUNIONSTORE app:retry 1 app:retry WEIGHTS 0";
        self.ask::<usize>(zero_every_score).await;
    }
}
