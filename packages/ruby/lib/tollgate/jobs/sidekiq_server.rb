# frozen_string_literal: true

require "tollgate/jobs/sidekiq_retries"

module Tollgate
  module Jobs
    # Sidekiq's server middleware, which carries out each job's fate.
    class SidekiqServer
      # Sidekiq 7 hands its configuration to middleware that has this.
      attr_accessor :config

      def call(worker, job, _queue, &)
        back_off = SidekiqRetries.new(worker.class, job, config || ::Sidekiq.options)
        dispatcher = Jobs.dispatcher_of(worker.class) or return offering(back_off, job, &)
        # It has no queue to go back to under `perform_inline`.
        return dispatcher.run_here(job["args"], job[ENVELOPE], &) if inline?(job)

        arrival = { envelope: job[ENVELOPE], attempts_spent: back_off.attempts_spent, id: job["jid"]&.to_s }
        meet(dispatcher.deliver(-> { job["args"] }, back_off:, **arrival, &), job)
      end

      private

      def inline?(job) = !job.key?("enqueued_at") && !::Sidekiq.server?

      # An ActiveJob needs to know whether Sidekiq will retry an error that it lets out.
      def offering(back_off, job)
        outer = Thread.current[:tollgate_adapter_back_off]
        Thread.current[:tollgate_adapter_back_off] = (back_off if job.key?("wrapped"))
        yield
      ensure
        Thread.current[:tollgate_adapter_back_off] = outer
      end

      def meet(delivery, job)
        case delivery.fate
        when :done then delivery.value
        when :snoozed then snooze(job, delivery)
        when :rejected then bury(job, JobRejected.new(delivery.why))
        when :retry, :failed then raise delivery.error || JobRejected.new(delivery.why)
        end
      end

      # It keeps its jid and its count of retries. Were a client middleware to drop it, as one for
      # unique jobs may, it would be lost, so that is an error for Sidekiq to retry.
      def snooze(job, delivery)
        later = { "created_at" => Time.now.to_f, **job, "at" => delivery.due, ENVELOPE => delivery.envelope }
        ::Sidekiq::Client.push(later) or raise JobRejected, "a client middleware refused its snooze: #{delivery.why}"
      end

      def bury(job, error)
        cause = { "error_class" => error.class.name, "error_message" => error.message, "failed_at" => Time.now.to_f }
        ::Sidekiq::DeadSet.new.kill(::Sidekiq.dump_json(job.merge(cause)), ex: error)
      end
    end
  end
end
