# frozen_string_literal: true

module Tollgate
  # What each kind of exception means for a permit.
  module Ending
    FAULTS = [StandardError, ScriptError, SystemStackError].freeze
    # These lists go by name, since a library may not be loaded.
    TIMEOUTS = %w[Timeout::Error IO::TimeoutError Async::TimeoutError Rack::Timeout::Error].freeze
    STOPS = %w[SignalException SystemExit Async::Stop Puma::ThreadPool::ForceShutdown].freeze
    # An error may be its own distant cause.
    MOST_CAUSES = 16

    def self.of(error)
      is_fault = FAULTS.any? { |kind| error.is_a?(kind) } && !error.is_a?(Retry)
      is_fault && !among?(TIMEOUTS, error) && !stops_worker?(error) ? "failure" : "retry"
    end

    # An exit, a shutdown such as Sidekiq's, or an error that one of them caused.
    def self.stops_worker?(error)
      causes = Enumerator.produce(error) { |each| each&.cause }.first(MOST_CAUSES)
      causes.compact.any? { |each| among?(STOPS, each) }
    end

    def self.among?(names, error) = error.class.ancestors.any? { |kind| names.include?(kind.name) }
  end
end
