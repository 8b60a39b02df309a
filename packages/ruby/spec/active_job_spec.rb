# frozen_string_literal: true

require_relative "sidekiq_support"

RSpec.describe "a Lockable ActiveJob" do
  include_context "with Sidekiq"

  it "is snoozed with its executions and its locale, and its callbacks run under the permit" do
    ahead = OrderedJob.tollgate_guard.issue(line: "line")
    job = I18n.with_locale(:fr) { OrderedJob.perform_later("line", "step") }
    expect(Tollgate.read_ticket(job.tollgate_ticket).number).to eq 2
    start_sidekiq
    eventually { Sidekiq::ScheduledSet.new.any? }
    gate.cancel(ahead)
    expect(eventually { recorded("after").first }).to eq [1, "fr", false]
  end

  it "keeps its turn through retry_on, the adapter's retry and a pause" do
    %w[flaky adapter polling ask next].each { |step| OrderedJob.perform_later("line", step) }
    start_sidekiq
    eventually { tickets_in_line.zero? }
    expect([runs, dead]).to eq [%w[flaky flaky adapter adapter polling polling ask approve next], []]
  end

  it "fails its ticket when it is discarded, and is rejected without one" do
    %w[discarded skipped].each { |step| OrderedJob.perform_later("line", step) }
    OrderedJob.queue_adapter.enqueue(OrderedJob.new("line", "ticketless"))
    start_sidekiq
    eventually { tickets_in_line.zero? && recorded("rejected").any? }
    expect([runs, recorded("rejected")]).to match [["discarded"], [/needs a ticket/]]
  end

  it "has no queue to go back to when it is performed at once" do
    expect(OrderedJob.perform_now("line", "discarded")).to be_a KeyError
    inline = stub_const("InlineJob", Class.new(OrderedJob) { self.queue_adapter = :inline })
    inline.perform_later("line", "step")
    OrderedJob.set(wait: 3600).perform_later("line", "later")
    expect { OrderedJob.perform_now("line", "now") }.to raise_error(Tollgate::Refused)
    expect([runs, tickets_in_line]).to eq [%w[discarded step], 1]
  end

  it "is retried in its turn if an argument cannot be found for a while, and fails if it never is" do
    [Record.new("found"), "next", Record.new("gone"), "skipped"].each { |step| OrderedJob.perform_later("line", step) }
    start_sidekiq
    eventually { tickets_in_line.zero? && dead.any? }
    expect([runs, dead.map(&:first)]).to eq [%w[found next], ["IOError"]]
  end

  it "gives an error of its key's block to its handlers" do
    [LookingJob, OrderedJob].each { |job| job.perform_later("line", job.name) }
    start_sidekiq
    eventually { tickets_in_line.zero? }
    expect([runs, recorded("retried")]).to eq [%w[LookingJob OrderedJob], [["Errno::EHOSTDOWN", 1]]]
  end

  it "is snoozed on another adapter too" do
    threaded = stub_const("ThreadedJob", Class.new(OrderedJob) { self.queue_adapter = :async })
    ahead = threaded.tollgate_guard.issue(line: "line")
    I18n.with_locale(:fr) { threaded.perform_later("line", "step") }
    eventually { gate.line(ahead).tickets.last.snoozed }
    gate.cancel(ahead)
    expect(eventually { recorded("after").first }).to eq [1, "fr", false]
  end

  it "keeps the adapter's count of retries through a snooze" do
    ForeverJob.perform_later
    start_sidekiq
    eventually { dead.any? || runs.size > 2 }
    expect(runs).to eq %w[forever forever]
  end

  it "does not fail its line if it is performed at once, and then retried" do
    OrderedJob.perform_now("line", "flaky")
    expect(gate.status.keys.first.ordered_lock).to have_attributes(ticket_count: 1, failed: [])
  end

  it "runs at once under the test adapter" do
    tested = stub_const("TestedJob", Class.new(OrderedJob) { self.queue_adapter = :test })
    tested.queue_adapter.perform_enqueued_jobs = tested.queue_adapter.perform_enqueued_at_jobs = true
    ahead = tested.tollgate_guard.issue(line: "line")
    expect { tested.perform_later("line", "step") }.to raise_error(Tollgate::Refused)
    expect(gate.line(ahead).ticket_count).to eq 1
  end

  it "names keyword, optional and remaining arguments" do
    keyed = stub_const("KeyedJob", Class.new(OrderedJob) do
      with_ordered_lock { |inputs| %i[account currency others note absent].map { inputs.fetch(_1, nil) }.inspect }
      def perform(account, currency = "EUR", *others, note: nil, absent: 1) = [account, currency, others, note, absent]
    end)
    tickets = [keyed.perform_later(7, note: "a"), keyed.perform_later(7, "USD", 8)].map(&:tollgate_ticket)
    expect(tickets.map { |ticket| Tollgate.read_ticket(ticket).key })
      .to eq ['[7, nil, [], "a", nil]', '[7, "USD", [8], nil, nil]']
  end

  it "leaves no ticket in line if a callback stops it" do
    halted = stub_const("HaltedJob", Class.new(OrderedJob) { before_enqueue { throw :abort } })
    expect([halted.perform_later("line", "step"), tickets_in_line]).to eq [false, 0]
  end
end
