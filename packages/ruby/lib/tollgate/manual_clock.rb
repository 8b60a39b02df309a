# frozen_string_literal: true

module Tollgate
  # A clock that moves only when it is told to, for a {Gate} in tests.
  # It drives the store, the renewals and every wait.
  class ManualClock
    # @api private
    attr_reader :native

    # It starts at `now`, or at the present.
    def initialize(now = nil)
      @native = Native.clock
      set(now) if now
    end

    # The time that it shows, in UTC.
    def now = Time.at(@native.now).round(6).utc

    # Lets time pass. Leases are renewed and waits end on the way, each at its own instant.
    def advance(by) = move(advance: by)

    # Lets time pass as if the process were frozen, so that leases can be lost.
    def jump(by) = move(jump: by)

    # Changes the date, in either direction, with no time passing.
    def set(now) = move(set: Values.unix_time(now, "now"))

    private

    def move(request) = @native.make_move(Values.encode(request))
  end
end
