# frozen_string_literal: true

# Uses its gate as it loads, which Puma does before it forks.

require "tollgate/rack"

guard = Tollgate.gate.guard("g", lock: "k")
guard.run(wait: :forever) { nil }

use Tollgate::Rack::GuardMiddleware, guard, wait: :forever
run(lambda do |_env|
  began = Time.now.to_f
  sleep 0.01
  [200, {}, [JSON.generate([began, Time.now.to_f, Process.pid, Tollgate.current_permit.fence])]]
end)
