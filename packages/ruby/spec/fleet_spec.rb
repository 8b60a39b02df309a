# frozen_string_literal: true

require_relative "sidekiq_support"

RSpec.describe "several Sidekiq processes" do
  include_context "with Sidekiq"

  let(:accounts) { Array(0...20) }
  let(:numbers) { Array(0...50) }
  let(:fatal) { %w[0:8 1:16 2:24] }

  def enqueue_shuffled
    entries = numbers.product(accounts).to_h do |number, account|
      [LedgerWorker.tollgate_guard.issue(account:), [account, number]]
    end
    Sidekiq.redis { |redis| redis.mapped_hmset("entries", entries.transform_values(&:to_json)) }
    entries.to_a.shuffle(random: Random.new(1)).each do |ticket, entry|
      LedgerWorker.set(tollgate: { ticket: }).perform_async(*entry)
    end
  end

  # A lost job at the very end of a line holds nobody up, so only an operator would see it.
  def report_silent_ends
    lines = gate.status.keys.filter_map(&:ordered_lock).select { |line| line.ticket_count.positive? }
    is_idle = Sidekiq::Stats.new.then { |stats| (stats.enqueued + stats.scheduled_size).zero? }
    lines.map { |line| line.tickets.first }.select { |first| is_idle && first.silent > 2 }.each do |first|
      entry = JSON.parse(Sidekiq.redis { |redis| redis.hget("entries", first.ticket) })
      LedgerWorker.set(tollgate: { ticket: first.ticket }).perform_async(*entry)
    end
    lines
  end

  it "apply 1,000 shuffled entries in order through kill -9" do
    enqueue_shuffled
    Sidekiq.redis { |redis| redis.sadd("fatal", fatal) }
    workers = Array.new(2) { start_sidekiq }
    fatal.each_index do |index|
      doomed = eventually(patience: 600, pause: 0.05) { recorded("doomed")[index] }
      workers.find { |worker| worker.pid == doomed }.kill
      workers << start_sidekiq
    end
    eventually(patience: 600, pause: 0.5) { report_silent_ends.empty? }

    ledgers = accounts.map { |account| recorded("ledger:#{account}") }
    expect(ledgers.map { |ledger| ledger.chunk(&:itself).map(&:first) }).to all eq numbers
    # An entry that was killed between its write and its end runs again, in its turn.
    expect(ledgers.sum(&:size) - 1000).to be_between(fatal.size, fatal.size * 4)
    expect(dead).to be_empty
  end
end
