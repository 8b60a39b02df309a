# frozen_string_literal: true

module Tollgate
  # Caps the work in flight in this process, and what each actor may start in a minute.
  #
  # It needs no store, and refuses rather than waits. Limits are arguments, so they can change at any
  # call. A forked child starts with nothing in flight and nothing charged.
  class Throttle
    # What {#with_capacity} gives instead of running its block.
    CAPACITY_EXCEEDED = :capacity_exceeded

    def initialize
      @by_process = { Process.pid => Native.throttle }
    end

    # Gives the block's value if fewer than `limit` are in flight, or else {CAPACITY_EXCEEDED}.
    # Nil is no cap, and 0 refuses everything.
    def with_capacity(limit, &)
      Waiting.masked do
        slot = native.slot(cap(limit))
        slot ? hold(slot, &) : CAPACITY_EXCEEDED
      end
    end

    # How many slots are taken.
    def in_flight = native.in_flight

    # Charges one to `actor`, or gives false if it has used up `limit` in this minute.
    def charge(actor, limit:, now: nil) = native.charge(name_of(actor), Values.whole_number(limit, "limit"), time(now))

    # What `actor` has been charged in this minute.
    def charged_to(actor, now: nil) = native.charged_to(name_of(actor), time(now))

    # Takes one of `capacity` slots, charges one of `actor`'s `budget` and runs the block, or else
    # raises {CapacityExceeded} or {BudgetExceeded}. A refused call holds no slot and is charged nothing.
    def admit(actor, capacity:, budget:, now: nil, &work)
      raise InvalidInput, "admit needs a block" unless work

      budget = Values.whole_number(budget, "budget")
      Waiting.masked { hold(native.admit(cap(capacity), name_of(actor), budget, time(now)), &work) }
    end

    private

    # The slots of the parent's other threads would never be freed in a child.
    def native = (@by_process[Process.pid] ||= Native.throttle)

    def hold(slot)
      Waiting.unmasked { |_| yield }
    ensure
      slot.release
    end

    def cap(limit) = limit.nil? ? nil : Values.whole_number(limit, "the limit of slots")

    # Any bytes will do, as from a request. The first character keeps the two forms apart.
    def name_of(actor)
      name = actor.to_s
      name.ascii_only? ? name : "\u00ff#{name.unpack1("H*")}"
    end

    def time(now) = now && Values.unix_time(now, "now")
  end
end
