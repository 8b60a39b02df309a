# frozen_string_literal: true

require "tollgate/guard"
require "tollgate/manual_clock"
require "tollgate/operator_methods"

module Tollgate
  # Judges calls against one store and namespace. Make one, and share it.
  #
  # It serves any number of threads and fibers, and goes on working after a fork. It connects when it
  # is first used. A duration is seconds, an ActiveSupport duration or text such as "5m".
  class Gate
    include OperatorMethods

    # Unlike nil, which is what an unset environment variable gives.
    LEFT_OUT = Object.new.freeze
    private_constant :LEFT_OUT

    # @api private
    attr_reader :native

    # @param store "memory:", "sqlite:PATH", "redis://…" or "postgres://…". If it is left out, the gate
    #   finds its store and policy as the `tollgate` command does. Nil is an error.
    # @param namespace Keeps these keys apart from others in the store. The default is "tollgate".
    # @param policy A policy file, whose guards and named limits the gate then has.
    # @param store_timeout How long the store may take to answer. The default is 2 s.
    # @param clock For tests. The store is then in memory, whatever the policy says.
    def initialize(store = LEFT_OUT, namespace: LEFT_OUT, policy: LEFT_OUT, store_timeout: nil, clock: nil)
      raise Values.wrong_type("clock", "a ManualClock", clock) unless clock.nil? || clock.is_a?(ManualClock)

      given = { store:, namespace:, policy:, store_timeout: }.reject { |_, value| LEFT_OUT.equal?(value) }
      @native = Native.gate(Values.encode(given), clock&.native)
      Events.log
    end

    # The namespace that the gate's keys are in.
    def namespace = @native.namespace

    # Gives a gate with the same connection, guards and named limits, but keys of its own.
    def scoped(name)
      dup.tap { |scope| scope.native = @native.scoped(Values.text(name, "a scope's name")) }
    end

    # Makes a guard from the policy file's fields, as in `lock: "order:{order_id}"`.
    # With no fields, gives the guard of this name: the policy's, or the last one that was made.
    def guard(name, **fields)
      name = Values.text(name, "a guard's name")
      native = @native.guard(name, fields.empty? ? nil : Values.encode(fields))
      Events.log
      Guard.new(self, name, native)
    end

    # Registers a limit for guards to name, as in `limits: "3/s"`. Its name is its key.
    # Registering a name again changes it for later calls, and keeps what has been used.
    def register_rate_limit(name, **fields)
      @native.register_rate_limit(Values.text(name, "a rate limit's name"), Values.encode(fields))
    end

    # Registers a semaphore for guards to name, as in `limit: 5`. Its name is its key.
    # Registering a name again changes it for later calls, and evicts nobody.
    def register_semaphore(name, **fields)
      @native.register_semaphore(Values.text(name, "a semaphore's name"), Values.encode(fields))
    end

    # Gives a guard with no inputs that takes up a paused run: its locks and slots again, and no more.
    def resume(paused)
      paused = Values.text(paused, "paused")
      Guard.new(self, Tollgate.read_paused(paused).guard, @native.resume(paused))
    end

    # Checks that the store answers.
    def ping = ask(:ping)

    # Waits until the store has heard of every interrupted call. The gate can still be used.
    # An ordinary exit does this, but `exit!` does not.
    def close = ask(:close)

    # Refuses every call that names the rate key for a while, as after an upstream 429.
    def cool_down(key, length) = ask(:cool_down, key:, length:)

    # Says when a ticket will be back, so that it is not passed over. False if it has ended.
    def snooze(ticket, delay) = ask_for(:snooze, ticket:, delay:)

    # Gives the line that a ticket was issued in, if the store has it.
    def line(ticket) = Line.read(ask(:line, ticket:))

    # Ends a ticket without running it or failing the chain. False if it had ended.
    def cancel(ticket) = ask_for(:cancel, ticket:)

    # Ends a ticket as failed, without running it. False if it had ended.
    def cancel_as_failed(ticket) = ask_for(:cancel_as_failed, ticket:)

    # Ends a paused run as a failure. False if it had ended.
    def cancel_paused(paused) = ask_for(:cancel_paused, paused:)

    def inspect = "#<#{self.class} namespace=#{namespace.inspect}>"

    protected

    attr_writer :native
  end
end
