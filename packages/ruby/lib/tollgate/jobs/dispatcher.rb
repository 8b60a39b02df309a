# frozen_string_literal: true

require "tollgate/jobs/arguments"
require "tollgate/jobs/delivery"

module Tollgate
  # The half of a job engine's integration that is the same for each.
  module Jobs
    # The name under which a job carries its ticket and its count of snoozes.
    ENVELOPE = "tollgate"

    # Loads what a Lockable class needs if it is a job.
    def self.integrate(job_class)
      require "tollgate/sidekiq" if defined?(::Sidekiq::Client)
      return unless job_class.respond_to?(:perform_later)

      require "tollgate/active_job"
      job_class.include(ActiveJob)
    end

    # Whether a test has told Sidekiq to keep its jobs out of Redis, and so from its middleware.
    def self.sidekiq_faked? = defined?(::Sidekiq::Testing) && ::Sidekiq::Testing.enabled?

    # The dispatcher of a job class that has declared a guard.
    def self.dispatcher_of(job_class)
      return unless job_class.is_a?(Lockable::ClassMethods)

      declaration = job_class.tollgate_declaration
      declaration.dispatcher unless declaration.empty?
    end

    # The jobs of one class.
    class Dispatcher
      attr_reader :guard

      def initialize(job_class, guard, on_silent: nil, **policy)
        @job_class = job_class
        @guard = guard
        @on_silent = on_silent && Values.callable(on_silent, "on_silent")
        policy[:max_snoozes] = nil if [:infinity, Float::INFINITY].include?(policy[:max_snoozes])
        @native = guard.native.jobs(Values.encode(policy))
      end

      # Issues the job's ticket if it needs one, and yields its envelope for the block to push it with.
      # The ticket is cancelled if the block raises, or gives nil or false.
      #
      # `given` may have the job's `ticket`, or the `paused` run that it is to take up.
      def enqueue(arguments, given, delay, &)
        raise Values.wrong_type(ENVELOPE, "a hash with a ticket or a paused run", given) unless given.is_a?(Hash)

        inputs = inputs_in(arguments)
        @guard.native.check_inputs(inputs)
        options = Values.encode({ **given, delay: [delay, 0].max })
        Waiting.masked { push(@native.enqueue(inputs, options), &) }
      end

      # Asks the gate, and runs the block if the job may run. `read_inputs` is a lambda that gives its inputs.
      # `back_off` gives the seconds until the engine retries an error, or nil if it will not.
      def deliver(read_inputs, back_off:, **arrival, &work)
        delivery = Delivery.new(@native, back_off, arrival)
        delivery.carry_out(read_inputs, &work)
        delivery.silent.each { |ticket| report_silent(ticket) }
        delivery
      end

      # Runs a job that has no queue to go back to, so that a refusal is raised. A skip gives nil.
      def run_here(arguments, envelope)
        has_started = false
        call_for(arguments, envelope).run_in_turn do |_permit|
          has_started = true
          yield
        end
      rescue Skipped
        raise if has_started
      end

      def inputs_in(arguments) = @guard.pick(Arguments.named(@job_class, arguments))

      private

      def call_for(arguments, envelope)
        ticket, paused = envelope.to_h.transform_keys(&:to_s).values_at("ticket", "paused")
        return Call.new(@guard.gate.resume(paused), [], {}) if paused

        Call.new(@guard, inputs_in(arguments), { ticket: })
      end

      def push(enqueueing)
        envelope = JSON.parse(Waiting.wait(enqueueing, unmask: true))
        result = Waiting.unmasked { yield envelope }
        report(enqueueing, result ? nil : "it was not enqueued")
        result
      rescue StandardError => e
        outcome = report(enqueueing, e.class.to_s) if envelope && !result
        raise outcome&.fetch("in_doubt") ? EnqueueInDoubt.new(outcome["ticket"]) : e
      ensure
        enqueueing.cancel if enqueueing.is_a?(Native::Operation)
      end

      def report(enqueueing, error)
        enqueueing.respond(JSON.generate({ error: }))
        JSON.parse(Waiting.wait(enqueueing, unmask: true))
      end

      def report_silent(ticket)
        @on_silent&.call(ticket)
      rescue StandardError => e
        # This job has done nothing wrong, and must still be put back.
        Events.say(:error, "on_silent of #{@job_class} failed: #{e.message.inspect}")
      end
    end
  end
end
