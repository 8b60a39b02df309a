# frozen_string_literal: true

require "async"
require "timeout"

RSpec.describe "a guarded block" do
  let(:guard) { gate.guard("g", lock: "k", history: 20) }

  def ending_of(&)
    clock.advance(1)
    catch(:out) { guard.run(&) }
    outcomes.last
  rescue Exception # rubocop:disable Lint/RescueException
    outcomes.last
  end

  it "is a success only if it comes to its end", :typed do
    expect([ending_of { nil }, ending_of { next 1 }, ending_of { throw :out }]).to eq %i[success success retry]
    expect([RuntimeError, NotImplementedError].map { |error| ending_of { raise error } }).to all eq :failure
    interruptions = [Tollgate::Retry, Timeout::Error, Interrupt, SystemExit]
    expect(interruptions.map { |error| ending_of { raise error } }).to all eq :retry
    expect(ending_of { raise "wrapped", cause: Interrupt.new }).to eq :retry
    expect(ending_of(&:fail)).to eq :failure
    expect(log.string).to be_empty
  end

  it "warns if it is left early where that makes it run again" do
    once = gate.guard("once", once: { key: "k", retain: 60 })
    once.run { break }
    expect(log.string).to include "use next"
    expect(once.check).to be_admitted
  end

  it "runs on after a lost lease, and then raises", :typed do
    seen = []
    expect do
      guard.run do |permit|
        clock.jump("2m")
        seen << permit.lost? << Tollgate.current_permit.fence.eql?(permit.fence)
      end
    end.to raise_error(Tollgate::LeaseLost) { |e| expect(e.reason).to eq :expired }
    expect([seen, log.string]).to match [[true, true], /WARN.*lost/]
    expect { Tollgate.current_permit }.to raise_error(Tollgate::InvalidInput)
  end

  it "reports its wait, which an error of the report cancels" do
    permit = guard.acquire
    on_wait = ->(refusal) { raise "#{refusal.reason} at #{refusal.place}" }
    expect { guard.run(wait: :forever, on_wait:) { raise } }.to raise_error("lock_held at 1")
    gate.close
    expect([waiters, permit.succeed.recorded]).to eq [0, true]
  end

  it "logs each verdict while the level is debug" do
    Tollgate.logger.level = :debug
    gate.guard("two\nlines", lock: "k").run { nil }
    expect(log.string).to match(/"two\\nlines".*admitted/)
  end

  describe "that is nested" do
    def inside(outer, inner, **options) = outer.run { inner.run(wait: :forever, **options) { :ran } }

    {
      lock_held: { lock: "k" },
      semaphore_full: { semaphore: { key: "k", limit: 3, weight: 2 } },
      period_running: { period: { key: "k", every: :day } },
      once_running: { once: { key: "k", retain: 60 } },
      latest_running: { latest: "k" }
    }.each do |reason, fields|
      it "is refused at once as #{reason} if it could only wait for its parent" do
        nested = gate.guard("g", **fields)
        expect { inside(nested, nested) }.to raise_error(Tollgate::Refused, /inside the work that holds it/) do |e|
          expect(e.reason).to eq reason
        end
        gate.close
        expect([holders, waiters]).to eq [0, 0]
      end
    end

    it "cannot wait for its parent's turn, for slots of two parents, or for a resumed run" do
      post = lockable { with_ordered_lock(wait: :forever) { "line" } }
      expect { post.guarded { post.guarded { raise } } }.to raise_error(Tollgate::Refused, /inside/)
      gate.register_semaphore("pair", limit: 2)
      pair = gate.guard("pair", semaphore: "pair")
      expect { pair.run { inside(pair, pair) } }.to raise_error(Tollgate::Refused, /inside/)
      resumed = gate.resume(guard.run { |permit| permit.pause(60) })
      expect { inside(resumed, guard) }.to raise_error(Tollgate::Refused, /owner/)
    end

    it "enters with its parent's owner, and waits for anybody else" do
      expect(guard.run { |permit| guard.run(owner: permit.owner) { :ran } }).to eq :ran
      expect(inside(guard, gate.scoped("other").guard("g"))).to eq :ran
      pair = gate.guard("pair", semaphore: { key: "pair", limit: 2 })
      other = pair.acquire
      nested = Thread.new { inside(pair, pair) }
      eventually { waiters == 1 }
      other.succeed
      expect(nested.value).to eq :ran
    end
  end

  describe "on a real store" do
    before { use_store("redis") }

    it "is a retry when Timeout ends it, and a wait leaves its line" do
      once = gate.guard("once", once: { key: "once", retain: 60 })
      gate.ping
      expect { Timeout.timeout(0.5) { once.run { sleep } } }.to raise_error(Timeout::Error)
      expect(once.check).to be_admitted
      permit = guard.acquire
      expect { Timeout.timeout(0.2) { guard.run(wait: :forever) { raise } } }.to raise_error(Timeout::Error)
      gate.close
      expect([waiters, permit.succeed.recorded]).to eq [0, true]
    end

    it "can be interrupted while it reports its wait" do
      permit = guard.acquire
      waiting = -> { guard.run(wait: 10, on_wait: ->(_) { @has_slept = sleep(20) }) { raise } }
      expect { Timeout.timeout(1) { waiting.call } }.to raise_error(Timeout::Error)
      expect([@has_slept, permit.succeed.recorded]).to eq [nil, true]
    end

    it "leaks nothing, wherever an interruption lands" do
      # A collection would give a leaked permit back.
      GC.disable
      throttle = Tollgate::Throttle.new
      [gate, Tollgate::Gate.new("memory:")].each do |its_gate|
        locked = its_gate.guard("g", lock: "k")
        points = 0
        points += 1 while interrupted_at(points) { throttle.with_capacity(1) { locked.run(wait: 5) { nil } } }
        its_gate.close
        expect([points > 100, throttle.in_flight, its_gate.status.keys.sum(&:holder_count)]).to eq [true, 0, 0]
      end
    ensure
      GC.enable
    end

    # Raises into this thread at the nth line, call or return, as another thread could.
    def interrupted_at(point, &)
      tracer = TracePoint.new(:line, :call, :return, :c_return, :b_return) do
        Thread.current.raise(Interrupt) if (point -= 1) == -1
      end
      tracer.enable(target_thread: Thread.current, &)
      false
    rescue Interrupt
      true
    end

    it "lets other fibers run while it waits" do
      order = []
      Async do |task|
        Array.new(50) do |number|
          task.async { guard.run(wait: :forever) { order << number << sleep(0.001).then { number } } }
        end.each(&:wait)
      end
      expect(order.each_slice(2).to_a).to match_array(Array.new(50) { |number| [number, number] })
    end

    it "serves a hundred threads, and keeps few descriptors" do
      before = Dir.children("/proc/self/fd").size
      count = 0
      add_one = proc { count = count.tap { Thread.pass } + 1 }
      Array.new(100) { Thread.new { guard.run(wait: :forever, &add_one) } }.each(&:join)
      expect([count, Dir.children("/proc/self/fd").size - before]).to match [100, be < 90]
    end
  end
end
