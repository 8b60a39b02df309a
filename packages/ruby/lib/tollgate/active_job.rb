# frozen_string_literal: true

require "active_job"
require "tollgate"

module Tollgate
  module Jobs
    # Guards an ActiveJob that is {Lockable}.
    #
    # It wraps `perform_now`, so that the permit covers every callback, such as a transaction's commit,
    # and so that it sees what `retry_on` and `discard_on` make of an error.
    module ActiveJob
      # These stand for what ActiveJob has made of an attempt, until the gate has been told of it.
      class Discarded < StandardError; end
      class Requeued < Retry; end
      # They run a job as it is enqueued, so it has no queue to go back to.
      IMMEDIATE_ADAPTERS = /::(Inline|Test)Adapter\z/

      # The ticket that the job was enqueued with.
      def tollgate_ticket = @tollgate_envelope&.fetch("ticket", nil)

      def serialize
        data = super
        # A snooze is outside the callbacks that would have set these.
        data.merge!({ "locale" => locale, "timezone" => timezone }.compact) if @tollgate_is_delivered
        data.merge({ ENVELOPE => @tollgate_envelope }.compact)
      end

      def deserialize(data)
        super
        @tollgate_envelope = data[ENVELOPE]
        @tollgate_is_delivered = true
      end

      def enqueue(options = {})
        dispatcher = Jobs.dispatcher_of(self.class) or return super
        delay = tollgate_delay(options)
        given = options[:tollgate]
        @tollgate_envelope = given.transform_keys(&:to_s) if given
        # A retry or a snooze has its ticket already.
        queued = if @tollgate_is_delivered || tollgate_immediate?
                   super
                 else
                   dispatcher.enqueue(arguments, given || {}, delay) { |its| (@tollgate_envelope = its) && super }
                 end
        queued.tap { @tollgate_back_off = delay if queued }
      end

      def perform_now
        dispatcher = Jobs.dispatcher_of(self.class) or return super
        @tollgate_error = @tollgate_back_off = nil
        work = -> { tollgate_judge(super()) }
        return tollgate_run_here(dispatcher, work) if !@tollgate_is_delivered || tollgate_immediate?

        tollgate_meet(tollgate_deliver(dispatcher, work))
      end

      def rescue_with_handler(error)
        @tollgate_error = error
        super
      end

      private

      def tollgate_immediate? = self.class.queue_adapter.class.name&.match?(IMMEDIATE_ADAPTERS) || Jobs.sidekiq_faked?

      def tollgate_judge(value)
        @tollgate_value = value
        raise Requeued if @tollgate_back_off
        raise Discarded if @tollgate_error

        value
      end

      # The job that Sidekiq sees, if that is the adapter.
      def tollgate_wrapper = Thread.current[:tollgate_sidekiq_job]&.then { |job| job if job.wraps?(job_id) }

      def tollgate_delay(options)
        due = options[:wait_until] || (Time.now + options[:wait].to_f if options[:wait]) || scheduled_at
        due ? [due.to_f - Time.now.to_f, 0].max : 0
      end

      def tollgate_arguments
        deserialize_arguments_if_needed
        arguments
      end

      # An error counts as an execution and goes to the job's handlers, as it would in `perform_now`.
      def tollgate_delivered_inputs(dispatcher)
        dispatcher.inputs_in(tollgate_arguments)
      rescue InvalidInput
        raise
      rescue StandardError => e
        self.executions = executions.to_i + 1
        rescue_with_handler(e) ? tollgate_judge(e) : raise
      end

      def tollgate_run_here(dispatcher, work)
        dispatcher.run_here(tollgate_arguments, @tollgate_envelope, &work)
      rescue Discarded, Requeued
        @tollgate_value
      end

      def tollgate_deliver(dispatcher, work)
        wrapper = tollgate_wrapper
        back_off = ->(error) { @tollgate_back_off || (wrapper&.back_off(error) unless error.is_a?(Discarded)) }
        arrival = { envelope: @tollgate_envelope, attempts_spent: executions.to_i, id: job_id.to_s }
        dispatcher.deliver(-> { tollgate_delivered_inputs(dispatcher) }, back_off:, **arrival, &work)
      end

      def tollgate_meet(delivery)
        case delivery.fate
        when :done then delivery.value
        when :snoozed then tollgate_snooze(delivery)
        when :rejected then tollgate_reject(delivery)
        when :retry, :failed then tollgate_handled?(delivery.error) ? @tollgate_value : raise(delivery.error)
        end
      end

      def tollgate_handled?(error) = error.is_a?(Discarded) || error.is_a?(Requeued)

      def tollgate_snooze(delivery)
        # `retry_on` has put it back already.
        return if @tollgate_back_off
        return tollgate_wrapper.snooze(delivery) if tollgate_wrapper

        @tollgate_envelope = delivery.envelope
        queued = enqueue(wait_until: Time.at(delivery.due))
        queued or raise JobRejected, "a callback refused its snooze: #{delivery.why}"
      end

      def tollgate_reject(delivery)
        error = JobRejected.new(delivery.why)
        rescue_with_handler(error) or raise error
      end
    end
  end
end
