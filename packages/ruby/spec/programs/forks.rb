# frozen_string_literal: true

# Forks before a gate's first use, under a permit, and while another thread waits.

require "tollgate"

def in_child(&)
  raise "the child failed" unless Process.wait2(fork(&)).last.success?
end

guard = Tollgate::Gate.new.guard("g", lock: "{key}")
throttle = Tollgate::Throttle.new
in_child { guard.run(key: "k") { nil } }
# Each gives its permit back as it exits.
20.times { |key| in_child { @permit = guard.acquire(key:) } }

permit = guard.acquire(key: "k")
has_begun = Queue.new
waiter = Thread.new do
  throttle.with_capacity(1) { guard.run(key: "k", wait: :forever, on_wait: has_begun.method(:push)) { :ran } }
end
has_begun.pop
in_child do
  # This drops what the other thread had, which must stay the parent's.
  GC.start
  guard.run(key: "other") { in_child { guard.run(key: "third") { nil } } }
  exit permit.lost? && guard.check(key: "k").reason == :lock_held && throttle.in_flight.zero?
end
exit permit.succeed.lease_lost.nil? && waiter.value == :ran
