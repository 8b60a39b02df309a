# frozen_string_literal: true

require "tollgate/results"

module Tollgate
  # Rescue this for all that tollgate raises. It is a module, so that bad input can be an ArgumentError.
  module Error; end

  # A field, input or argument cannot be used. The message names it, and nothing was taken.
  class InvalidInput < ArgumentError
    include Error
  end

  # The store gave no verdict, so the work did not run.
  class StoreError < StandardError
    include Error

    # Whether the cause may pass by itself, as an outage does and a wrong password does not.
    def transient? = @details&.fetch(:transient, false) || false
  end

  # The permit's hold ended before the work did, so another run may have overlapped it.
  class LeaseLost < StandardError
    include Error

    # One of :expired, :revoked, :max_hold, :forked and :superseded.
    def reason = @details&.fetch(:reason)&.to_sym
  end

  # A rule did not pass the call, which took nothing. It has the fields of a {Verdict}.
  class Objection < StandardError
    include Error

    (Verdict.members - %i[verdict message place]).each do |field|
      define_method(field) { (@fields ||= Verdict.build(@details || {}))[field] }
    end
  end

  # Not now. The call may pass later.
  class Refused < Objection; end

  # The call can never pass, and waiting does not help.
  class Rejected < Objection; end

  # The work is not to be run, as when today's has been done. That counts as success.
  class Skipped < Objection; end

  # A {Throttle} has no free slot.
  class CapacityExceeded < Refused; end

  # An actor has used up its budget of a {Throttle} for this minute.
  class BudgetExceeded < Refused; end

  # Raise this in guarded work to end it for another attempt, and not as a failure.
  # Its period stays open, and its ticket keeps its turn.
  class Retry < StandardError; end

  # The job failed without running: it ran out of snoozes, or its guard can never admit it.
  class JobRejected < StandardError
    include Error
  end

  # The queue did not confirm a job, and its ticket could not be cancelled. The job may have arrived.
  # Enqueue it again with that ticket, which cannot run it twice, or cancel the ticket.
  class EnqueueInDoubt < StandardError
    include Error

    attr_reader :ticket

    def initialize(ticket)
      @ticket = ticket
      super("the job may have been enqueued, with the ticket #{ticket}")
    end
  end

  module Native
    # Why the bridge has no answer. The extension raises its `to_error`.
    class Failure
      def self.behind(error)
        failure = error.instance_variable_get(:@failure)
        return failure if failure

        Native.invalid(error.message) if error.is_a?(InvalidInput)
      end

      def to_error
        fields = Record.parse(data)
        error = Tollgate.const_get(fields[:class]).new(fields[:message])
        error.instance_variable_set(:@details, fields[:details])
        error.instance_variable_set(:@failure, self)
        error
      end

      # An error that is sent to another process goes without it.
      def _dump(_depth) = ""

      def self._load(_text) = nil
    end
  end
end
