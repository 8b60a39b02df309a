# frozen_string_literal: true

require "pathname"
require "tollgate/rack"

RSpec.describe "what the gem takes and gives" do
  let(:guard) { gate.guard("g", lock: "k:{id}") }

  it "spells an input in one way" do
    {
      "42" => [42, :"42"], "é" => ["é".b, "é".encode("ISO-8859-1"), "é".dup.force_encoding("US-ASCII"), Pathname("é")],
      "2030-05-15" => [Date.new(2030, 5, 15)],
      "2030-05-15T12:00:00.000Z" => [Time.new(2030, 5, 15, 14, 0, 0, "+02:00")]
    }.each do |text, others|
      guard.run(id: text) { expect(others.map { |id| guard.check("id" => id).reason }).to all eq :lock_held }
    end
    [1.5, true, nil, [], "\xff", "\xff".b, ""].each do |id|
      expect { guard.check(id:) }.to raise_error(Tollgate::InvalidInput, /"id"/)
    end
  end

  it "tells an option from an input of the same name" do
    labelled = gate.guard("g", lock: "{label}")
    expect(labelled.run(label: "a", wait: 1) { gate.status.keys.first.key }).to eq "a"
    expect(labelled.run({ label: "a" }, label: "b") { gate.status.keys.first.holders.first.caller_label }).to eq "b"
  end

  it "names a bad field or argument in an ArgumentError" do
    circular = [].tap { |list| list << list }
    {
      /lock: it cannot be of type Proc; a key is a template/ => -> { gate.guard("g", lock: -> { "k" }) },
      /lock.ttl: it is too large, or is not/ => -> { gate.guard("g", lock: { key: "k", ttl: Float::NAN }) },
      /semaphore.limit/ => -> { gate.guard("g", semaphore: { key: "k", limit: 10**30 }) },
      /nested too deeply/ => -> { gate.guard("g", lock: circular) },
      /a guard's name: expected a string, not nil/ => -> { gate.guard(nil) },
      /inputs: expected keywords or a hash/ => -> { guard.check(42) },
      /wiat/ => -> { guard.check({ id: 1 }, wiat: 5) },
      /on_wait/ => -> { guard.check(id: 1, on_wait: 5) },
      /needs a block/ => -> { guard.run(id: 1) },
      /takes no block/ => -> { guard.acquire(id: 1) { raise } },
      /clock/ => -> { Tollgate::Gate.new(clock: Time) },
      /limits/ => -> { Tollgate.configure { |config| config.rate_limits.register(:r, limits: "fast") } }
    }.each { |message, call| expect(&call).to raise_error(be_a(ArgumentError).and(be_a(Tollgate::Error)), message) }
    expect(gate.status.keys).to be_empty
  end

  it "does not take an unset variable for the default of a setting" do
    [nil, ""].each do |blank|
      expect { Tollgate::Gate.new(blank) }.to raise_error(Tollgate::InvalidInput, /store: it has no value/)
      expect { Tollgate::Gate.new(policy: blank) }.to raise_error(Tollgate::InvalidInput, /policy: it has no value/)
      %w[store namespace policy].each do |setting|
        config = Tollgate::Configuration.new
        config.public_send("#{setting}=", blank)
        expect { config.gate }.to raise_error(Tollgate::InvalidInput, /#{setting}: it has no value/)
      end
    end
  end

  it "shows no password" do
    configure(store: "redis://:hunter2@127.0.0.1:1")
    Tollgate.configure { |config| expect([config, gate, guard].inspect).not_to include "hunter2" }
    expect { Tollgate::Gate.new("reddis://:hunter2@127.0.0.1") }.to raise_error(ArgumentError, /\A(?!.*hunter2)/)
  end

  it "gives errors that can go to another process, and results as they were", :typed do
    once = gate.guard("g", once: { key: "k", retain: 60 }, ordered_lock: "line")
    ticket = once.issue
    paused = once.run(ticket:) { |permit| permit.pause(60) }
    expect(Tollgate.read_ticket(ticket)).to have_attributes(key: "line", number: 1)
    expect(Tollgate.read_paused(paused)).to have_attributes(guard: "g", ticket:)
    gate.resume(paused).run { |permit| permit.result = "\0\xff".b }
    expect { once.run(ticket: once.issue) { raise } }.to raise_error(Tollgate::Skipped) do |e|
      expect(Marshal.load(Marshal.dump(e))).to have_attributes(reason: :once_done, result: "\0\xff".b)
    end
  end
end
