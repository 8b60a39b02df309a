# frozen_string_literal: true

require "io/wait"
require "tollgate/events"

module Tollgate
  # Waits for the bridge on a descriptor, which serves Timeout, signals and fiber schedulers alike.
  #
  # `Timeout` and Sidekiq raise into a thread at any point. So whatever takes a permit runs `masked`
  # until its `ensure` is in force, and lets them in only while it sleeps or the user's code runs.
  module Waiting
    MASKED = { Object => :never }.freeze
    UNMASKED = { Object => :immediate }.freeze
    # A waiter wakes this often to log what has happened.
    LONGEST_NAP = 1

    class << self
      def masked(&) = Thread.handle_interrupt(MASKED, &)

      def unmasked(&) = Thread.handle_interrupt(UNMASKED, &)

      # Gives the next answer if this is an operation, which any interruption cancels.
      def wait(answer, unmask: false)
        return next_answer(answer, unmask) if answer.is_a?(Native::Operation)

        Events.log unless answer.is_a?(Native::Permit)
        answer
      end

      # Calls a method of the bridge's gate or permit, and gives its data as JSON.
      def ask(native, method, **arguments) = wait(native.ask(Values.encode({ method => arguments })))

      private

      def next_answer(operation, unmask)
        answer = operation
        bell = Bell.borrow
        while (answer = operation.poll(bell.native)).equal?(operation)
          unmask ? unmasked { bell.wait } : bell.wait
          Events.log
        end
        answer
      ensure
        operation.cancel if answer.equal?(operation)
        bell&.give_back
      end
    end

    # What one thread or fiber sleeps on. Each has two descriptors, so a few are kept for reuse.
    class Bell
      MOST_IDLE = 32

      attr_reader :native

      def self.borrow = idle.pop || new

      # A forked child would otherwise take its parent's wake-ups.
      def self.idle
        unless @process == Process.pid
          @idle = []
          @process = Process.pid
        end
        @idle
      end

      def initialize
        @native = Native.bell
        @io = IO.for_fd(@native.descriptor, "r", autoclose: false)
        @home = Bell.idle
      end

      def wait
        @io.wait_readable(LONGEST_NAP)
        @native.silence
      end

      def give_back
        @home.size < MOST_IDLE ? @home.push(self) : @native.close
      end
    end
  end
end
