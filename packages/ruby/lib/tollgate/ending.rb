# frozen_string_literal: true

module Tollgate
  # What each kind of exception means for a permit.
  module Ending
    FAULTS = [StandardError, ScriptError, SystemStackError].freeze
    # What other libraries raise into work to stop it. They go by name, since they may not be loaded.
    INTERRUPTIONS = %w[
      Timeout::Error IO::TimeoutError Async::TimeoutError Rack::Timeout::Error Puma::ThreadPool::ForceShutdown
    ].freeze
    # An error may be its own distant cause.
    MOST_CAUSES = 16

    def self.of(error)
      is_interruption = error.class.ancestors.any? { |kind| INTERRUPTIONS.include?(kind.name) }
      is_interruption || error.is_a?(Retry) || !fault?(error) ? "retry" : "failure"
    end

    # False for an exit, for a signal such as Sidekiq's shutdown, and for an error that a signal caused.
    def self.fault?(error)
      causes = Enumerator.produce(error) { |each| each&.cause }.first(MOST_CAUSES)
      FAULTS.any? { |kind| error.is_a?(kind) } && causes.none?(SignalException)
    end
  end
end
