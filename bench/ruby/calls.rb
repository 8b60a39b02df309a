# frozen_string_literal: true

# Both sides of the Ruby rows, with the arguments, input and output of ../python/calls.py.

require "redis"
require "securerandom"
require "tollgate"

LIMIT = 1_000_000_000
SLOTS = 100
TTL = 60

row, url = ARGV
Tollgate.configure { |config| config.store = row == "share" ? "memory:" : url }
REDIS = Redis.new(url:)

# Each is one round trip, which is the least that a gem for it could take.
UNLOCK, CHARGE, TAKE_SLOT = [<<~UNLOCK, <<~CHARGE, <<~TAKE_SLOT].map { |script| REDIS.script(:load, script) }
  if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end
  return 0
UNLOCK
  local used = redis.call('INCR', KEYS[1])
  if used == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end
  return used
CHARGE
  local now = redis.call('TIME')[1]
  redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
  if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
  redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[3])
  return redis.call('EXPIRE', KEYS[1], ARGV[2])
TAKE_SLOT

class Locked
  include Tollgate::Lockable
  with_lock { |inputs| "order:#{inputs[:number]}" }
end

class Mixed < Locked
  with_period(every: :day) { |inputs| "bill:#{inputs[:number]}" }
  with_rate_limit(limits: { second: LIMIT, minute: LIMIT, hour: LIMIT }) { "stripe" }
  with_semaphore(limit: SLOTS) { "stripe" }
end

def locked(number)
  owner = SecureRandom.hex
  REDIS.set("order:#{number}", owner, nx: true, ex: TTL) or raise "refused"
  begin
    yield owner
  ensure
    REDIS.evalsha(UNLOCK, ["order:#{number}"], [owner])
  end
end

def stacked(number)
  REDIS.set("bill:#{number}", 1, nx: true, ex: 172_800) or raise "refused"
  [1, 60, 3600].each do |seconds|
    raise "refused" if REDIS.evalsha(CHARGE, ["stripe:#{seconds}:#{Time.now.to_i / seconds}"], [seconds]) > LIMIT
  end
  locked(number) do |owner|
    raise "refused" if REDIS.evalsha(TAKE_SLOT, ["slots"], [SLOTS, TTL, owner]).zero?

    REDIS.zrem("slots", owner)
  end
end

on_redis = Tollgate::Gate.new(url).guard("bench", lock: "order:{number}")
ours, peer = {
  "mix" => [->(number) { Mixed.guarded(number:) { nil } }, ->(number) { stacked(number) }],
  "lock" => [->(number) { Locked.guarded(number:) { nil } }, ->(number) { locked(number) { nil } }],
  "share" => [->(number) { Locked.guarded(number:) { nil } }, ->(number) { on_redis.run(number:) { nil } }]
}.fetch(row)
number = 0
$stdout.sync = true
$stdin.each_line do |line|
  name, calls = line.split
  side = name == "ours" ? ours : peer
  began = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  calls.to_i.times { side.call(number += 1) }
  puts (Process.clock_gettime(Process::CLOCK_MONOTONIC) - began) * 1e6 / calls.to_i
end
