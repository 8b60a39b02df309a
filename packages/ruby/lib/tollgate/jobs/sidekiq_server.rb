# frozen_string_literal: true

require "tollgate/jobs/sidekiq_job"

module Tollgate
  module Jobs
    # Sidekiq's server middleware, which carries out each job's fate.
    class SidekiqServer
      # Sidekiq 7 hands its configuration to middleware that has this.
      attr_accessor :config

      def call(worker, fields, _queue, &)
        job = SidekiqJob.new(worker.class, fields, config || ::Sidekiq.options)
        dispatcher = Jobs.dispatcher_of(worker.class) or return offering(job, &)
        return dispatcher.run_here(fields["args"], fields[ENVELOPE], &) if job.inline?

        arrival = { envelope: fields[ENVELOPE], attempts_spent: job.attempts_spent, id: fields["jid"]&.to_s }
        read_inputs = -> { dispatcher.inputs_in(fields["args"]) }
        meet(dispatcher.deliver(read_inputs, back_off: job.method(:back_off), **arrival, &), job)
      end

      private

      # For a guarded ActiveJob inside it, whose errors Sidekiq retries and counts.
      def offering(job)
        outer = Thread.current[:tollgate_sidekiq_job]
        Thread.current[:tollgate_sidekiq_job] = job
        yield
      ensure
        Thread.current[:tollgate_sidekiq_job] = outer
      end

      def meet(delivery, job)
        case delivery.fate
        when :done then delivery.value
        when :snoozed then job.snooze(delivery)
        when :rejected then job.bury(delivery)
        when :retry, :failed then raise delivery.error || JobRejected.new(delivery.why)
        end
      end
    end
  end
end
