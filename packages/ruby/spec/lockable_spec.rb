# frozen_string_literal: true

require "active_support"
require "active_support/core_ext/integer/time"

RSpec.describe Tollgate::Lockable do
  let(:key) { ->(inputs) { "order:#{inputs[:id]}" } }

  it "reads each macro back with ruby_reactor's defaults" do
    key_proc = key
    refund = lockable do
      with_lock(&key_proc)
      with_semaphore(limit: 5, &key_proc)
      with_rate_limit(limits: { second: 3, 30 => 9 }, &key_proc)
      with_period(every: :month, &key_proc)
      with_ordered_lock(&key_proc)
      with_once(retain: 60, &key_proc)
    end
    configs = %i[lock semaphore period ordered_lock once].map { |rule| refund.public_send(:"#{rule}_config") }
    expect(configs).to eq [
      { ttl: 60, wait: 0, auto_extend: true }, { limit: 5, wait: 0 }, { every: :month },
      { poison_pill_timeout: 600, ttl: 86_400, strict: true }, { retain: 60 }
    ].map { |fields| { **fields, key_proc: } }.to_a
    limits = [{ period_seconds: 1, limit: 3, name: "second" }, { period_seconds: 30, limit: 9, name: "30" }]
    expect([refund.rate_limit_config, refund.latest_config]).to eq [{ limits:, key_proc: }, nil]
    expect(refund.guarded(id: 1, &:bucket)).to eq "2030-05"
  end

  it "reads a latest back, with its defaults" do
    key_proc = proc { "index" }
    expect(lockable { with_latest(&key_proc) }.latest_config).to eq(debounce: 0, stop_older: false, key_proc:)
    given = { debounce: 5, max_delay: 60, stop_older: true }
    expect(lockable { with_latest(**given, &key_proc) }.latest_config).to eq(**given, key_proc:)
  end

  it "combines its rules in one guard", :typed do
    report = lockable do
      with_guard_options(history: 1)
      with_job_policy(max_snoozes: :infinity)
      with_semaphore(limit: 5) { "k" }
      with_period(every: 60) { "k" }
      with_latest { "k" }
    end
    expect(report.guarded { gate.status.keys.map(&:rule) }).to contain_exactly(:semaphore, :period, :latest)
  end

  it "gives a subclass each macro, which it replaces by calling it again", :typed do
    parent = lockable do
      with_lock { "parent" }
      with_rate_limit(:later)
    end
    child = Class.new(parent) { with_lock(ttl: 5) { "child" } }
    expect([parent, child].map { |each| each.lock_config[:ttl] }).to eq [60, 5]
    expect([child.rate_limit_config, log.string]).to eq [{ name: :later }, ""]
    expect { child.guarded { raise } }.to raise_error(ArgumentError, /later/)

    Tollgate.configure { |config| config.rate_limits.register(:later, limit: 1, period: :minute) }
    expect(child.guarded { gate.status.keys.map(&:key) }).to contain_exactly("child", "later")
    expect { parent.guarded { raise } }.to raise_error(Tollgate::Refused) { |e| expect(e.retry_after).to eq 60 }
  end

  {
    with_lock: proc { %i[from to].each { |side| with_lock { |inputs| inputs[side] } } },
    with_rate_limit: proc { [with_rate_limit(limit: 1, period: :hour) { "k" }, with_rate_limit(:stripe)] },
    with_guard_options: proc { [with_guard_options(history: 1), with_guard_options(max_hold: 5)] },
    with_job_policy: proc { [with_job_policy(snooze: 1), with_job_policy(max_snoozes: 1)] },
    with_guard: proc { [with_guard(:refund), with_guard(:export)] }
  }.each do |macro, declaration|
    it "warns of a second #{macro} in one class" do
      lockable(&declaration)
      expect(log.string.lines).to match [/WARN.* calls #{macro} again, which drops/]
    end
  end

  it "takes the new macro of a class that is loaded again" do
    refund = lockable { with_lock { "old" } }
    refund.class_eval { with_lock { "new" } }
    expect(refund.guarded { gate.status.keys.map(&:key) }).to eq ["new"]
  end

  {
    /period.every/ => proc { with_period(every: :fortnight) { "k" } },
    /every|period/ => proc { with_period(every: 0) { "k" } },
    /rate_limit.period/ => proc { with_rate_limit(limit: 1, period: :blue_moon) { "k" } },
    /limit/ => proc { with_rate_limit(period: :second) { "k" } },
    /takes no limit/ => proc { with_rate_limit(:stripe, limit: 1) },
    /or block/ => proc { with_rate_limit(:stripe) { "k" } },
    /needs a block/ => proc { with_lock },
    /with_lock takes its key from a block.*inputs\[:id\]/ => proc { with_lock("a:{id}") },
    /with_once takes its key from a block/ => proc { with_once("a", retain: 5) { "k" } },
    /unknown field "tll"/ => proc { with_lock(tll: 5) { "k" } },
    /both a once and a latest/ => proc { [with_once(retain: 5) { "k" }, with_latest { "k" }] },
    /history/ => proc { with_guard_options(history: -1) },
    /max_snozes/ => proc { with_job_policy(max_snozes: 1) },
    /one or the other/ => proc { [with_lock { "k" }, with_guard(:refund)] }
  }.each do |message, declaration|
    it "raises #{message.inspect} as the class loads" do
      expect { lockable(&declaration) }.to raise_error(ArgumentError, message)
    end
  end

  it "takes inputs of any kind, under names of either kind", :typed do
    refund = lockable { with_lock { |inputs| "{order}:#{inputs[:order].begin}" } }
    refund.guarded({ "order" => 7..8 }) do
      expect(refund.tollgate_guard.check(order: 7..9)).to have_attributes(reason: :lock_held, key: "{order}:7")
    end
  end

  it "refuses a template from a block that takes no inputs" do
    welcome = lockable { with_once(retain: 60) { "welcome:{user.id}" } }
    [{ user: 1 }, { "user" => nil }].each do |inputs|
      expect { welcome.guarded(inputs) { raise } }.to raise_error(Tollgate::InvalidInput, /\{user.id\}.*inputs\[:user/)
    end
    expect(welcome.guarded(other: 1) { :ran }).to eq :ran
  end

  it "warns once of what may be a template, from a block that takes the inputs" do
    refund = lockable { with_lock { |inputs| "{shop}:#{inputs[:shop]}:{id}" } }
    expect(Array.new(2) { refund.guarded(id: 1, shop: "north") { :ran } }).to eq %i[ran ran]
    expect(log.string.lines).to match [/WARN.*lock.key.*\{shop\}.*not filled in/]
  end

  it "takes an input that is nil for one that is missing" do
    mail = lockable { with_lock { |inputs| "#{inputs.fetch(:tenant, "default")}:#{inputs[:id]}" } }
    [{ id: nil }, { "id" => nil }].each do |inputs|
      expect { mail.guarded(inputs) { raise } }.to raise_error(Tollgate::InvalidInput, /"id" is missing or nil/)
    end
    expect(mail.guarded(id: 1, tenant: nil) { gate.status.keys.map(&:key) }).to eq ["default:1"]
  end

  it "takes ActiveSupport's durations, and costs that depend on the inputs" do
    chat = lockable do
      with_guard_options(max_hold: 1.hour)
      with_lock(ttl: 90.seconds) { :chat }
      with_rate_limit(limit: 100, period: 1.minute, cost: ->(inputs) { inputs[:tokens] }) { 7 }
    end
    expect(chat.guarded(tokens: 30, &:windows).first).to have_attributes(key: "7", remaining: 70, reset_after: 60)
  end

  it "refuses a call that it could misread" do
    refund = lockable { with_lock { |inputs| inputs[:id] } }
    expect { refund.guarded(id: 1, wait: 5) { raise } }.to raise_error(ArgumentError, /wait.*braces/)
    expect { refund.guarded(order: 1) { raise } }.to raise_error(ArgumentError, /the input "id" is missing/)
    keyless = lockable { with_lock { nil } }
    expect { keyless.guarded { raise } }.to raise_error(ArgumentError, /"lock.key" is missing/)
    shared = Module.new { include Tollgate::Lockable }.tap { |it| it.with_lock { "k" } }
    expect { Class.new { include shared } }.to raise_error(ArgumentError, /would not guard/)
    expect { refund.guarded(id: 1) }.to raise_error(ArgumentError, /needs a block/)
    expect { lockable { nil }.guarded { raise } }.to raise_error(ArgumentError, /no rule/)
  end

  it "issues its own ticket, and leaves none in line that nobody has", :typed do
    post = lockable { with_ordered_lock { "line" } }
    ticket = post.tollgate_guard.issue
    expect { post.guarded { raise } }.to raise_error(Tollgate::Refused)
    expect(gate.line(ticket).ticket_count).to eq 1
    expect(post.guarded({}, ticket:) { :first }).to eq :first
    expect { post.guarded { raise Tollgate::Retry } }.to raise_error(Tollgate::Retry)
    post.guarded(&:retry)
    paused = post.guarded { |permit| permit.pause(60) }
    expect(gate.line(ticket).ticket_count).to eq 1
    gate.resume(paused).run { nil }
    expect(post.guarded { :last }).to eq :last
  end

  it "cancels its own ticket if its pause fails, or its work after a lost lease" do
    post = lockable do
      with_ordered_lock { "line" }
      with_lock(ttl: 6, auto_extend: false) { "k" }
    end
    expect { post.guarded { |permit| permit.pause(0) } }.to raise_error(Tollgate::InvalidInput)
    eventually { tickets_in_line.zero? }
    expect { post.guarded { clock.advance(7).then { raise IOError } } }.to raise_error(IOError)
    expect(post.guarded { :last }).to eq :last
  end

  it "cancels its own ticket wherever it is interrupted" do
    use_store("sqlite")
    post = lockable { with_ordered_lock { |inputs| "line:#{inputs[:id]}" } }
    random = Random.new(1)
    # A collection would cancel the tickets too, and so hide a leak.
    GC.disable
    200.times do |id|
      thread = Thread.new { post.guarded({ id: }, &(id.even? ? proc {} : :retry)) }
      sleep random.rand(0.004)
      thread.kill.join
    end
    eventually(pause: 1) { tickets_in_line.zero? }
  ensure
    GC.enable
  end

  it "can use a policy's guard, and keeps its gate until a setting changes", :typed do
    File.write("#{folder}/policy.toml", "[guards.refund]\nlock = 'order:{id}'")
    refund = lockable { with_guard(:refund) }
    # A policy cannot be unset, so this one goes in a configuration of its own.
    shared = Tollgate.instance_variable_get(:@configuration)
    Tollgate.instance_variable_set(:@configuration, Tollgate::Configuration.new)
    configure(store: "memory:", clock:)
    Tollgate.configure { |config| config.policy = Pathname("#{folder}/policy.toml") }
    refund.guarded(id: 1, wait: 5) do
      Tollgate.configure { |config| config.semaphores.register(:db, limit: 1) }
      configure(store: "memory:", clock:)
      expect(refund.tollgate_guard.check(id: 1).reason).to eq :lock_held
    end
  ensure
    Tollgate.instance_variable_set(:@configuration, shared)
  end
end
