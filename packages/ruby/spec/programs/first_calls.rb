# frozen_string_literal: true

# Two threads make the process's first calls, and take turns wherever Ruby could switch between them.

require "tollgate"

TracePoint.new(:c_call) { Thread.pass }.enable
threads = Array.new(2) do
  Thread.new do
    guard = Tollgate::Gate.new("memory:").guard("g", lock: "k")
    guard.run { guard.run { nil } }
  rescue Tollgate::Refused
    :refused
  end
end
exit threads.map(&:value).all?(:refused)
