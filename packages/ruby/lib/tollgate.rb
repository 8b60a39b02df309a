# frozen_string_literal: true

require "json"
require "tollgate/native"
require "tollgate/errors"
require "tollgate/events"
require "tollgate/gate"
require "tollgate/configuration"
require "tollgate/lockable"
require "tollgate/throttle"

# Answers "may this work run now?", for a thread, a worker or a fleet.
#
# A guard combines locks, semaphores, rate limits, once-per-period and strict ordering. A gate admits
# a call of it all or nothing, in memory or on SQLite, Redis or PostgreSQL. Declare a guard with the
# macros of {Lockable}, or from the policy file's fields with {Gate#guard}.
module Tollgate
  VERSION = Native::VERSION.freeze

  autoload :Rack, "tollgate/rack"

  @configuration = Configuration.new

  class << self
    # Sets up the gate of every {Lockable} class. Without a store it finds one as the command does.
    def configure
      yield @configuration
      # Sidekiq 7 takes its middleware at the first job, when a guarded class may not have loaded.
      require "tollgate/sidekiq" if defined?(::Sidekiq::Client)
      nil
    end

    # The gate that {configure} has set up.
    def gate = @configuration.gate

    # Gets the gate's events: warnings such as a lost lease, and at debug each verdict.
    def logger = Events.logger

    def logger=(logger)
      Events.logger = logger
    end

    # The permit of the innermost guarded block, job or request that is running in this fiber.
    def current_permit
      Permit.running.last or raise InvalidInput, "there is no permit outside a guarded block, job or request"
    end

    # Checks a ticket, and gives what it says of itself.
    def read_ticket(ticket) = TicketFields.read(Native.read_ticket(Values.text(ticket, "ticket")))

    # Checks a paused run, and gives what it says of itself.
    def read_paused(paused) = PausedFields.read(Native.read_paused(Values.text(paused, "paused")))
  end

  # A finalizer runs once every thread has ended. At `at_exit`, others could still be working.
  @lasts_until_exit = Object.new
  ObjectSpace.define_finalizer(@lasts_until_exit, proc do
    Native.give_everything_back
    Events.log
  end)

  private_constant :Native, :Events, :Values, :Waiting, :Ending, :Call, :Record, :Declaration, :ClassGuard, :Jobs,
                   :OperatorMethods
end
