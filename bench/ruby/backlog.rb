# frozen_string_literal: true

# As ../python/backlog.py, on Sidekiq. The peer is a counter that puts a job back at the end of its queue.

require "sidekiq"
require "tollgate"

PER_SECOND = 10

url = ENV["REDIS_URL"] ||= ARGV.first
Redis.silence_deprecations = true
Sidekiq.logger.level = :error
Sidekiq.options[:poll_interval_average] = 1
Tollgate.configure { |config| config.store = url }

class Ours
  include Sidekiq::Worker
  include Tollgate::Lockable
  with_rate_limit(limit: PER_SECOND, period: :second) { |inputs| inputs[:tenant] }
  with_job_policy max_snoozes: nil

  def perform(tenant) = Sidekiq.redis { |redis| redis.incr("ran:#{tenant}") }
end

class Peer
  include Sidekiq::Worker

  def perform(tenant)
    used = Sidekiq.redis { |redis| redis.incr("used:#{tenant}:#{Time.now.to_i}") }
    used > PER_SECOND ? Peer.perform_async(tenant) : Sidekiq.redis { |redis| redis.incr("ran:#{tenant}") }
  end
end

def seconds_until_it_runs(tenant)
  began = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  sleep 0.005 until Sidekiq.redis { |redis| redis.exists?("ran:#{tenant}") }
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - began
end

unless Sidekiq.server?
  worker = Object.const_get(ARGV[1].capitalize)
  worker.perform_bulk(Array.new(ARGV[2].to_i, ["busy"]) << ["first"])
  sidekiq = spawn("sidekiq", "--require", File.expand_path(__FILE__), "--concurrency", "8", out: File::NULL)
  begin
    seconds_until_it_runs("busy")
    puts seconds_until_it_runs("first")
    %w[second third].each do |tenant|
      worker.perform_async(tenant)
      puts seconds_until_it_runs(tenant)
    end
  ensure
    Process.kill("KILL", sidekiq)
  end
end
