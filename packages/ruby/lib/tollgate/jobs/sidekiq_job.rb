# frozen_string_literal: true

module Tollgate
  module Jobs
    # A job in Sidekiq's own format, and what can be done with it.
    class SidekiqJob
      DEFAULT_MAX_RETRIES = 25
      MOST_JITTER_PER_ATTEMPT = 10

      def initialize(job_class, job, options)
        @job_class = job_class
        @job = job
        @options = options
      end

      # Under `perform_inline` it has been made, but has never been in a queue.
      def inline? = @job.key?("created_at") && !@job.key?("enqueued_at")

      def wraps?(active_job_id) = @job.key?("wrapped") && @job["args"].first["job_id"] == active_job_id

      def attempts_spent = @job["retry_count"].is_a?(Integer) ? [@job["retry_count"] + 1, 0].max : 0

      # The most seconds until the job's retry, or nil if there will be none. Sidekiq decides that
      # only after the middleware.
      def back_off(error)
        return unless attempts_spent < max_retries

        own = own_delay(error)
        return if %i[kill discard].include?(own)

        delay = own.respond_to?(:to_i) && own.to_i.positive? ? own.to_i : (attempts_spent**4) + 15
        delay + (MOST_JITTER_PER_ATTEMPT * (attempts_spent + 1))
      end

      # It keeps its jid and its count of retries. Were a client middleware to drop it, as one for
      # unique jobs may, it would be lost, so that is an error for Sidekiq to retry.
      def snooze(delivery)
        carried = { ENVELOPE => delivery.envelope }
        carried = { "args" => [@job["args"].first.merge(carried)] } if @job.key?("wrapped")
        later = { "created_at" => Time.now.to_f, **@job, **carried, "at" => delivery.due }
        ::Sidekiq::Client.push(later) or raise JobRejected, "a client middleware refused its snooze: #{delivery.why}"
      end

      def bury(delivery)
        error = JobRejected.new(delivery.why)
        cause = { "error_class" => error.class.name, "error_message" => error.message, "failed_at" => Time.now.to_f }
        dead = @job.merge(cause, { ENVELOPE => delivery.envelope }.compact)
        ::Sidekiq::DeadSet.new.kill(::Sidekiq.dump_json(dead), notify_failure: false)
        @options[:death_handlers].each { |handler| announce_death(handler, dead, error) }
      end

      private

      def announce_death(handler, dead, error)
        handler.call(dead, error)
      rescue StandardError => e
        # The job is dead, and must not be retried as well.
        Events.say(:error, "a death handler failed: #{e.message.inspect}")
      end

      def max_retries
        setting = @job["retry"].nil? ? @job_class.get_sidekiq_options["retry"] : @job["retry"]
        return setting if setting.is_a?(Integer)

        setting ? @options[:max_retries] || DEFAULT_MAX_RETRIES : 0
      end

      def own_delay(error)
        @job_class.sidekiq_retry_in_block&.call(attempts_spent, error, @job)
      rescue StandardError
        # Sidekiq reports that, and uses its default too.
        nil
      end
    end
  end
end
