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
    %w[flaky adapter ask next].each { |step| OrderedJob.perform_later("line", step) }
    start_sidekiq
    eventually { tickets_in_line.zero? }
    expect([runs, dead]).to eq [%w[flaky flaky adapter adapter ask approve next], []]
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

  it "leaves no ticket in line if a callback stops it" do
    halted = stub_const("HaltedJob", Class.new(OrderedJob) { before_enqueue { throw :abort } })
    expect([halted.perform_later("line", "step"), tickets_in_line]).to eq [false, 0]
  end
end
