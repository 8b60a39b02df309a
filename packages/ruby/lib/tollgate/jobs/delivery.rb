# frozen_string_literal: true

module Tollgate
  module Jobs
    # One arrival of a job at a worker. The bridge decides its fate, and the engine carries that out.
    class Delivery
      # What the job's own code gave or raised, if it ran.
      attr_reader :value, :error

      def initialize(jobs, back_off, arrival)
        @jobs = jobs
        @back_off = back_off
        @arrival = arrival
      end

      # An interruption, as at Sidekiq's shutdown, frees the permit and keeps the ticket's turn.
      def carry_out(read_inputs, &)
        inputs = inputs_from(read_inputs)
        arrival = JSON.generate(@arrival)
        Events.follow_level
        Waiting.masked do
          operation = inputs ? @jobs.deliver(inputs, arrival) : @jobs.reject(why_unreadable, arrival)
          @fate = JSON.parse(see_through(operation, &))
        end
      end

      # One of :done, :skipped, :snoozed, :retry, :failed and :rejected.
      def fate = @fate["fate"].to_sym

      # The bridge does not know how this language's jobs get their tickets.
      def why = @fate["why"]&.sub(/needs a ticket\z/, "\\0; enqueue it through its class, which issues one")

      # For a snooze: when the job is due, in Unix seconds.
      def due = @fate["due"]

      # What a job that is snoozed or rejected is to carry from now on.
      def envelope = @fate["envelope"]

      def silent = @fate["silent"]

      private

      def inputs_from(read_inputs)
        read_inputs.call
      rescue *Ending::FAULTS => e
        @error = e
        # Bad inputs stay bad, but a key may come from a database that is down.
        @arrival[:report] = report_of(e) unless e.is_a?(InvalidInput)
        nil
      end

      def why_unreadable = "#{@error.class}: #{@error.message}".dup.force_encoding("UTF-8").scrub

      def see_through(operation, &)
        answer = Waiting.wait(operation, unmask: true)
        return answer unless answer.is_a?(Native::Permit)

        operation.respond(Values.encode(run(Permit.new(answer), &)))
        Waiting.wait(operation, unmask: true)
      ensure
        operation.cancel if operation.is_a?(Native::Operation)
      end

      def run(permit)
        @value = permit.inside { |_| yield }
        {}
      rescue Exception => e # rubocop:disable Lint/RescueException
        report_of(@error = e)
      end

      def report_of(error)
        raise error if Ending.stops_worker?(error)

        { error: error.class.to_s, back_off: @back_off.call(error), wants_retry: error.is_a?(Retry) }
      end
    end
  end
end
