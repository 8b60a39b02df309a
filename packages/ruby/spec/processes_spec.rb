# frozen_string_literal: true

require "timeout"

RSpec.describe "real processes" do
  Support::SHARED_STORES.each do |store|
    it "use a gate on both sides of a fork (#{store})" do
      use_store(store)
      expect([start_ruby("forks.rb").finish, holders]).to eq [0, 0]
    end

    it "exclude each other as Puma's forked workers (#{store})" do
      use_store(store)
      url = start_puma(program("config.ru"), "--workers", "2", "--threads", "2:2", "--preload")
      answers = []
      eventually do
        answers += Array.new(8) { Thread.new { JSON.parse(Net::HTTP.get(url)) } }.map(&:value)
        answers.size >= 24 && answers.uniq { |_, _, pid| pid }.size == 2
      end
      answers.sort.each_cons(2) do |(_, ended, _, fence), (began, _, _, next_fence)|
        expect([began, next_fence]).to match [be >= ended, be > fence]
      end
    end

    it "give everything back as they exit (#{store})" do
      use_store(store)
      child = start_ruby("leave.rb")
      eventually { [holders, waiters] == [2, 1] }
      expect([child.finish, child.hear, holders, waiters]).to eq [0, "lost: false", 0, 0]
      once = gate.guard("g", once: { key: "{key}", retain: "1h" })
      expect(%w[main thread].map { |key| once.check(key:) }).to all be_admitted
    end
  end

  %w[INT TERM].each do |signal|
    it "stop waiting at SIG#{signal}" do
      use_store("redis")
      child = start_ruby("leave.rb", "wait")
      eventually { [holders, waiters] == [2, 2] }
      child.signal(signal)
      expect([child.finish, holders, waiters]).to eq [0, 0, 0]
    end
  end

  it "are not kept from exiting by a store that hangs" do
    server = Support::Server.new("redis")
    use_store("redis", url: server.url)
    child = start("ruby", program("leave.rb"), env: { "TOLLGATE_STORE_TIMEOUT" => "1h" })
    eventually { [holders, waiters] == [2, 1] }
    server.order("suspend")
    # Well before the leases run out, which would end the wait too.
    expect(Timeout.timeout(45) { child.finish }).to eq 0
  ensure
    server.order("resume")
  end

  it "make their first calls in two threads at once" do
    expect(start_ruby("first_calls.rb").finish).to eq 0
  end

  it "guard a worker that was declared before Sidekiq had loaded" do
    use_store("memory")
    expect(start_ruby("late_sidekiq.rb").finish).to eq 0
  end

  it "renew a lease while the interpreter's lock is kept" do
    use_store("redis")
    child = start_ruby("busy.rb")
    expect(child.hear).to eq "holding"
    sleep 5
    expect(gate.guard("g", lock: "k").check.reason).to eq :lock_held
    child.say
    expect([child.hear, child.finish]).to eq ["lost: false", 0]
  end
end
