# frozen_string_literal: true

require_relative "sidekiq_support"

RSpec.describe "a Lockable Sidekiq worker" do
  include_context "with Sidekiq"

  def push_unseen(job_class, arguments, **fields)
    job = { class: job_class.name, args: arguments, queue: "default", jid: SecureRandom.hex(12), retry: true, **fields }
    Sidekiq.redis { |redis| redis.lpush("queue:default", JSON.generate(job)) }
  end

  it "is snoozed without spending a retry, and dies with the cause if it can never run" do
    holders = [1, 2].map { |id| LockedWorker.tollgate_guard.acquire(order: { "id" => id }) }
    LockedWorker.perform_async({ "order" => { "id" => 2 } })
    push_unseen(LockedWorker, [{}])
    push_unseen(OrderedWorker, %w[line step])
    push_unseen(OrderedWorker, %w[line step], tollgate: { ticket: "garbled" })
    start_sidekiq
    eventually { dead.size == 4 }
    causes = [/gave up after 2 snoozes/, /"order" is missing/, /needs a ticket; enqueue it/, /unreadable/]
    expect(dead).to match_array(causes.map { |cause| ["Tollgate::JobRejected", cause] })
    expect(eventually do
             recorded("deaths").then do |deaths|
               deaths if deaths.size == 4
             end
           end).to all eq "Tollgate::JobRejected"
    expect(Sidekiq::DeadSet.new.filter_map { |job| job["tollgate"]&.fetch("snoozes", nil) }).to be_empty

    gate.suspend("order:1")
    jid = LockedWorker.perform_async({ "order" => { "id" => 1 } })
    snoozed = eventually { Sidekiq::ScheduledSet.new.find_job(jid) }
    expect(snoozed.item.keys).not_to include "retry_count"
    holders.each(&:succeed)
    gate.unsuspend("order:1")
    expect(eventually { runs.first }).to eq("order" => { "id" => 1 })
  end

  it "keeps its turn through retries and pauses, and fails the chain when it dies" do
    jids = OrderedWorker.perform_bulk(%w[flaky ask next doomed skipped].map { |step| ["line", step] })
    start_sidekiq
    eventually { tickets_in_line.zero? && dead.any? }
    expect([runs, dead]).to eq [%w[flaky flaky ask approve next doomed doomed], [["IOError", "its own error"]]]
    expect(gate.history.last.label).to eq jids.first
  end

  it "keeps its turn after Retry with no retry left, and fails by any last error" do
    holder = LockedWorker.tollgate_guard.acquire(order: { "id" => 1 })
    [%w[a again], %w[a fatal], %w[a skipped], %w[b inline]].each do |job|
      OrderedWorker.set(retry: 0).perform_async(*job)
    end
    start_sidekiq
    eventually { tickets_in_line.zero? && dead.size == 2 }
    expect([runs - ["inline"], dead.map(&:first)])
      .to match [%w[again again again fatal], contain_exactly("Exception", "Tollgate::Refused")]
    holder.succeed
  end

  it "fails its ticket by a timeout on its last attempt" do
    %w[timeout skipped].each { |step| OrderedWorker.set(retry: 0).perform_async("line", step) }
    start_sidekiq
    eventually { tickets_in_line.zero? && dead.any? }
    expect([runs, dead.map(&:first)]).to eq [["timeout"], ["Timeout::Error"]]
  end

  it "is not passed over while it waits for the retry of its key's block" do
    SlowLookingWorker.perform_async("line", "step")
    start_sidekiq
    expect(eventually { gate.status("line").keys.first.ordered_lock.tickets.first.snoozed }).to be > 3000
  end

  it "ends by an error of its key's block as it would by its own" do
    %w[IOError LoadError Tollgate::Retry].each { |error| KeylessWorker.perform_async(error, error) }
    start_sidekiq
    eventually { dead.size == 2 && Sidekiq::ScheduledSet.new.size == 1 }
    expect([dead.map(&:first).sort, tickets_in_line]).to eq [%w[IOError LoadError], 1]
  end

  it "is retried in its turn if its key's block fails for a while" do
    [LookingWorker, OrderedWorker].each { |worker| worker.perform_async("line", worker.name) }
    start_sidekiq
    eventually { tickets_in_line.zero? }
    expect([runs, dead]).to eq [%w[LookingWorker OrderedWorker], []]
  end

  it "gets no ticket in Sidekiq's testing modes" do
    stub_const("Sidekiq::Testing", Class.new { def self.enabled? = true })
    OrderedWorker.perform_async("line", "step")
    expect(tickets_in_line).to eq 0
  end

  it "is put back by a shutdown, with its permit freed and its turn kept" do
    %w[slow next].each { |step| OrderedWorker.perform_async("line", step) }
    # Longer than a fetch, which would otherwise take the job that has been put back, and lose it.
    first = start_sidekiq("--timeout", "4")
    eventually { runs.any? }
    first.signal("TERM")
    expect([first.finish, holders, outcomes, tickets_in_line]).to eq [0, 0, [:retry], 2]
    start_sidekiq
    eventually { tickets_in_line.zero? }
    expect([runs, dead]).to eq [%w[slow slow next], []]
  end

  it "leaves no ticket in line for a job that is not pushed" do
    expect { OrderedWorker.perform_async(nil, "step") }.to raise_error(ArgumentError, /missing/)
    dropping = Class.new { def call(_class, job, *) = (raise IOError if job["args"].last == "raise") }
    Sidekiq.client_middleware.add(dropping)
    expect(OrderedWorker.perform_async("line", "drop")).to be_nil
    expect { OrderedWorker.perform_async("line", "raise") }.to raise_error(IOError)
    expect(tickets_in_line).to eq 0
  ensure
    Sidekiq.client_middleware.remove(dropping)
  end

  it "hands its ticket over if the store is down too" do
    server = Support::Server.new("redis")
    configure(store: server.url, store_timeout: 2)
    failing = Class.new { define_method(:call) { |*| server.order("kill") || raise(IOError) } }
    Sidekiq.client_middleware.add(failing)
    expect { OrderedWorker.perform_async("line", "step") }.to raise_error(Tollgate::EnqueueInDoubt) do |error|
      expect([Tollgate.read_ticket(error.ticket).key, error.cause]).to match ["line", be_a(IOError)]
    end
  ensure
    Sidekiq.client_middleware.remove(failing)
  end

  it "says when a scheduled job will come, and runs inline" do
    OrderedWorker.perform_in(3600, "line", "later")
    expect(gate.status("line").keys.first.ordered_lock.tickets.first.snoozed).to be > 3000
    expect { OrderedWorker.perform_inline("line", "now") }.to raise_error(Tollgate::Refused)
    OrderedWorker.perform_inline("other", "now")
    expect([runs, tickets_in_line]).to eq [["now"], 1]
  end

  it "names its inputs after the parameters of perform, behind any wrapper" do
    worker = lockable(Base) do
      with_ordered_lock do |inputs|
        first = inputs.fetch(:first, nil)
        "#{first}/#{inputs["last"]}/#{inputs[:typo] if first}"
      end
      def perform(first = nil, last) = [first, last] # rubocop:disable Style/OptionalArguments
      prepend(Module.new { def perform(*) = super.itself })
    end
    stub_const("Wrapped", worker).perform_async(7)
    expect(gate.status.keys.map(&:key)).to eq ["/7/"]
    expect { worker.perform_async(1, 2) }.to raise_error(ArgumentError, /"typo" is missing/)
    expect { worker.perform_async(nil) }.to raise_error(ArgumentError, /"last" is missing or nil/)
  end
end
