# frozen_string_literal: true

require "tollgate/ending"
require "tollgate/values"
require "tollgate/waiting"

module Tollgate
  # The right to run. Its leases are renewed for as long as it lasts, by a thread that needs no
  # interpreter. One from {Guard#acquire} is yours to end, and is a retry if it is only collected.
  class Permit
    LEFT_EARLY = "a guarded block was left by return, break, throw or a timeout, which is a retry and not " \
                 "a success; use next to leave it early"
    private_constant :LEFT_EARLY

    # @api private
    attr_reader :native

    # The permits whose work this fiber is inside, the innermost last.
    # @api private
    def self.running = (Thread.current[:tollgate_permits] ||= [])

    # @api private
    def initialize(native, guard = nil)
      @native = native
      @guard = guard
    end

    # The fencing token of the guard's first lock, which rises with each grant of its key.
    # Have the guarded resource refuse a write whose token is lower than one that it has seen.
    def fence = @native.fence

    # The fencing token of the guard's lock on `key`.
    def fence_of(key) = ask(:fence_of, key:)&.to_i

    # Whether the hold has ended early. Ask before each step that must not overlap.
    def lost?
      Events.log
      @native.is_lost
    end

    # The seconds until somebody else may be admitted, unless the lease is renewed.
    def time_left = @native.time_left

    # What to give a nested call as its `owner:`, so that it may enter these locks.
    def owner = fact(:owner)

    # The name of the period's bucket, such as "2026-05-15".
    def bucket = fact(:bucket)

    # Every window of the guard, as it stood just after admission.
    def windows = Record.convert(fact(:windows), [Window])

    # Whether the store gave no verdict and the guard allowed the call anyway.
    def degraded? = fact(:degraded)

    # Whether it takes up a paused run.
    def resumed? = fact(:resumed)

    # The refusal that an observed rule would have given, had it been enforced.
    def would_refuse = Record.convert(fact(:would_refuse), Verdict)

    # Gives the run a note of 1 to 1,024 bytes, for its guard's history.
    def note=(note)
      ask(:set_note, note:)
    end

    # Gives the run an exit code, for its guard's history.
    def exit_code=(code)
      ask(:set_exit_code, code:)
    end

    # Gives the run's success a result of up to 64 KiB, which a once hands to later skips.
    def result=(result)
      ask(:set_result, result: Values.binary(result, "result"))
    end

    # Corrects the cost that was charged to the rate limit on `key`, up or down, once.
    def settle(key, actual) = ask(:settle, key:, actual:)

    # Ends in success: the period or once is marked done, and the line advances.
    def succeed = Finish.read(ask(:succeed))

    # Ends in failure: the period stays open, and the ticket fails.
    def fail = Finish.read(ask(:fail))

    # Ends for another attempt: the period stays open, and the ticket keeps its turn.
    def retry = Finish.read(ask(:retry))

    # Frees the locks and slots, and keeps the bucket and the turn for up to `max`.
    # Any process can give the result to {Gate#resume}.
    def pause(max) = JSON.parse(ask(:pause, max:))

    # Runs the block and ends the permit with it, as {Guard#run} does.
    def run(&work)
      raise InvalidInput, "run needs a block" unless work

      @native.begin
      Waiting.masked { cover(&work) }
    end

    def inspect = "#<#{self.class} owner=#{owner.inspect} fence=#{fence.inspect} bucket=#{bucket.inspect}>"

    # As {#run}, for a caller that has masked interrupts.
    # @api private
    def cover
      ending = nil
      inside { yield(self).tap { ending = "success" } }
    rescue Exception => e # rubocop:disable Lint/RescueException
      ending ||= Ending.of(e)
      raise
    ensure
      # On Ruby 3.1 a timeout gets here with no exception, just as `return` does.
      conclude(ending || "retry")
      warn_of_leaving_early unless ending
    end

    # Runs the user's code, for a caller that has masked interrupts.
    # @api private
    def inside(&)
      running = Permit.running.push(self)
      Waiting.unmasked(&)
    ensure
      running&.pop
    end

    # Ends it unless it has ended. The ending goes ahead even if the wait for it is interrupted.
    # @api private
    def conclude(ending)
      @had_ended = @native.has_ended
      # An exit waits for the threads that it kills, and only its own flush has a time limit.
      return conclude_later(ending) unless Thread.main.alive?

      Waiting.wait(@native.conclude(ending), unmask: true)
    end

    # Ends it unless it has ended, without waiting for the store or hearing of a loss.
    # @api private
    def conclude_later(ending)
      finishing = @native.conclude(ending)
      finishing.cancel if finishing.is_a?(Native::Operation)
    rescue LeaseLost
      nil
    end

    private

    def fact(name) = Record.parse(@native.facts)[name]

    def ask(...) = Waiting.ask(@native, ...)

    def warn_of_leaving_early
      Events.say(:warn, LEFT_EARLY) if @guard&.records_success && !@had_ended && Thread.current.status == "run"
    end
  end
end
