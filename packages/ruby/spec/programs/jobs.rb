# frozen_string_literal: true

# The job classes, for the specs that enqueue them and the Sidekiq processes that run them.

require "active_job"
require "sidekiq"
require "tollgate"

Redis.silence_deprecations = true
Sidekiq.logger.level = :error
Sidekiq.options[:poll_interval_average] = 0.2
ActiveJob::Base.queue_adapter = :sidekiq
Sidekiq.death_handlers << ->(_job, error) { record("deaths", error.class.name) }
ActiveJob::Base.logger = Logger.new(nil)

if Sidekiq.server?
  require "sidekiq/scheduled"
  # It would sleep for up to five seconds first.
  Sidekiq::Scheduled::Poller.prepend(Module.new { def initial_wait; end })
  # Sidekiq's own back-off has up to ten seconds of jitter.
  require "sidekiq/job_retry"
  Sidekiq::JobRetry.prepend(Module.new { def rand(_) = 0 })
end

def record(list, value) = Sidekiq.redis { |redis| redis.rpush(list, JSON.generate(value)) }

def recorded(list) = Sidekiq.redis { |redis| redis.lrange(list, 0, -1) }.map { |value| JSON.parse(value) }

# What a job does is named by its argument, in both engines.
module Steps
  def perform(line, step) # rubocop:disable Metrics
    permit = Tollgate.current_permit
    record("runs", step)
    is_first = recorded("runs").count(step) == 1
    raise IOError, "its own error" if step == "doomed" || (step == "flaky" && is_first)
    raise Exception, "fatal" if step == "fatal" # rubocop:disable Lint/RaiseException
    raise Tollgate::Retry if step == "again" && recorded("runs").count(step) < 3
    raise Timeout::Error if step == "timeout"
    raise KeyError if step == "discarded"
    raise "left to the adapter" if step == "adapter" && is_first

    return retry_job(wait: 0.1) if step == "polling" && is_first

    LockedWorker.perform_inline({ "order" => { "id" => 1 } }) if step == "inline"
    sleep if step == "slow" && is_first
    later({ paused: permit.pause("1h") }, line, "approve") if step == "ask"
  end
end

class Base
  include Sidekiq::Worker
  include Tollgate::Lockable
  with_job_policy snooze: 0.01, max_snoozes: 2
end

class OrderedWorker < Base
  include Steps
  sidekiq_options retry: 1
  sidekiq_retry_in { 1 }
  with_ordered_lock { |inputs| inputs[:line] }
  with_guard_options history: 9

  def later(tollgate, *arguments) = self.class.set(tollgate:).perform_async(*arguments)
end

class LockedWorker < Base
  with_lock { |inputs| "order:#{inputs[:order].fetch("id")}" }

  def perform(data) = record("runs", data)
end

class OrderedJob < ActiveJob::Base
  include Tollgate::Lockable
  include Steps
  retry_on IOError, wait: 1, attempts: 2
  discard_on KeyError
  discard_on(Tollgate::JobRejected) { |_, error| record("rejected", error.message) }
  with_job_policy snooze: 0.01
  with_ordered_lock { |inputs| inputs[:line] }
  after_perform { |job| record("after", [job.executions, job.locale, Tollgate.current_permit.lost?]) }

  def later(tollgate, *arguments) = self.class.set(tollgate:).perform_later(*arguments)
end

# Its key depends on a database, which is down for the worker's first look.
class LookingWorker < OrderedWorker
  with_ordered_lock { |inputs| first_look?("worker") ? raise(IOError) : inputs[:line] }
end

class SlowLookingWorker < LookingWorker
  sidekiq_retry_in { 3600 }
end

# In a worker, its key's block raises the error that its step names.
class KeylessWorker < OrderedWorker
  sidekiq_options retry: 0
  with_ordered_lock { |inputs| Sidekiq.server? ? raise(Object.const_get(inputs[:step])) : inputs[:line] }
end

class LookingJob < OrderedJob
  rescue_from(Errno::EHOSTDOWN) { |error| record("retried", [error.class.name, executions]) && retry_job(wait: 1) }
  with_ordered_lock { |inputs| first_look?("key") ? raise(Errno::EHOSTDOWN) : inputs[:line] }
end

def first_look?(name) = Sidekiq.server? && Sidekiq.redis { |redis| redis.sadd?("looked", name) }

# An argument that is found in that database.
Record = Struct.new(:name)
class RecordSerializer < ActiveJob::Serializers::ObjectSerializer
  def serialize(record) = super("name" => record.name)

  def deserialize(data) = data["name"] == "gone" || first_look?("job") ? raise(IOError) : data["name"]

  def klass = Record
end
ActiveJob::Serializers.add_serializers(RecordSerializer)

# Its one retry is refused for a while.
class ForeverJob < ActiveJob::Base
  include Tollgate::Lockable
  with_rate_limit(limit: 1, period: 3, algorithm: :sliding) { "slow" }

  def perform = record("runs", "forever") && raise(IOError)
end

ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper.sidekiq_retry_in { 1 }
ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper.sidekiq_options retry: 1
I18n.available_locales = %i[en fr]

# Sidekiq loses the jobs of a process that is killed, so they are enqueued again from a record.
class LedgerWorker < Base
  with_ordered_lock(halt: true, lease_ttl: 6, poison_pill_timeout: 2) { |inputs| "account:#{inputs[:account]}" }
  with_job_policy snooze: 1, on_silent: lambda { |ticket|
    set(tollgate: { ticket: }).perform_async(*JSON.parse(Sidekiq.redis { |redis| redis.hget("entries", ticket) }))
  }

  def perform(account, number)
    record("ledger:#{account}", number)
    return unless Sidekiq.redis { |redis| redis.srem?("fatal", "#{account}:#{number}") }

    record("doomed", Process.pid)
    sleep
  end
end

# The version "stale" runs until a newer request stops it. A snooze that counted would be fatal.
module Indexing
  def self.included(job)
    job.with_latest(debounce: 0.5, stop_older: true, lease_ttl: 6) { job.name }
    job.with_job_policy(snooze: 0.01, max_snoozes: 0, wait_in_place: 0)
  end

  def perform(version)
    record(self.class.name, version)
    return unless version == "stale"

    sleep 0.05 until Tollgate.current_permit.lost?
    raise IOError, "stopped"
  end
end

class IndexWorker < Base
  include Indexing
end

class IndexJob < ActiveJob::Base
  include Tollgate::Lockable
  include Indexing
end
