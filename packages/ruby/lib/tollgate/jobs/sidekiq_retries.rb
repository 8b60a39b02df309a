# frozen_string_literal: true

module Tollgate
  module Jobs
    # Foretells what Sidekiq does with a job's error, which it decides only after the middleware.
    class SidekiqRetries
      DEFAULT_MAX_RETRIES = 25
      MOST_JITTER_PER_ATTEMPT = 10

      def initialize(job_class, job, options)
        @job_class = job_class
        @job = job
        @options = options
      end

      def attempts_spent = @job["retry_count"].is_a?(Integer) ? [@job["retry_count"] + 1, 0].max : 0

      # The most seconds until the job's retry, or nil if there will be none.
      def call(error)
        return unless attempts_spent < max_retries

        own = own_delay(error)
        return if %i[kill discard].include?(own)

        delay = own.respond_to?(:to_i) && own.to_i.positive? ? own.to_i : (attempts_spent**4) + 15
        delay + (MOST_JITTER_PER_ATTEMPT * (attempts_spent + 1))
      end

      private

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
