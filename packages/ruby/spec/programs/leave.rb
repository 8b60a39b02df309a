# frozen_string_literal: true

# Holds two permits and waits for a third, in three threads, until its input ends or a signal comes.

require "tollgate"

guard = Tollgate::Gate.new.guard("g", once: { key: "{key}", retain: "1h" })
permit = guard.acquire(key: "main")
Thread.new { guard.run(key: "thread") { sleep } }
Thread.new { guard.run(key: "main", wait: :forever) { nil } }
at_exit { puts "lost: #{permit.lost?}" }
begin
  ARGV.empty? ? $stdin.read : guard.run(key: "main", wait: :forever) { nil }
rescue SignalException
  exit
end
