# frozen_string_literal: true

RSpec.describe Tollgate::Throttle do
  subject(:throttle) { described_class.new }

  it "caps what is in flight", :typed do
    expect(throttle.with_capacity(1) { [throttle.in_flight, throttle.with_capacity(1) { raise }] })
      .to eq [1, described_class::CAPACITY_EXCEEDED]
    expect { throttle.with_capacity(1) { raise "own" } }.to raise_error("own")
    expect(throttle.with_capacity(nil) { throttle.in_flight }).to eq 0
    expect(throttle.with_capacity(0) { raise }).to eq :capacity_exceeded
  end

  it "gives each actor a budget a minute", :typed do
    now = Time.at(10)
    expect([7, "7", :"7"].map { |actor| throttle.charge(actor, limit: 2, now:) }).to eq [true, true, false]
    expect([throttle.charged_to(7, now:), throttle.charged_to(7, now: now + 60)]).to eq [2, 0]
    expect(["\xff", "\xfe", nil].map { |actor| throttle.charge(actor, limit: 1) }).to all be true
  end

  it "takes the slot before the budget", :typed do
    admit = ->(&work) { throttle.admit("ann", capacity: 1, budget: 1, now: 45, &work) }
    admit.call { expect { admit.call { raise } }.to raise_error(Tollgate::CapacityExceeded) }
    expect { admit.call { raise } }.to raise_error(Tollgate::BudgetExceeded) { |e| expect(e.retry_after).to eq 15 }
    expect(throttle.in_flight).to eq 0
  end

  it "names a bad argument" do
    expect { throttle.with_capacity(-1) { raise } }.to raise_error(ArgumentError, /limit/)
    expect { throttle.charge("ann", limit: "5") }.to raise_error(ArgumentError, /limit/)
    expect { throttle.charged_to("ann", now: "noon") }.to raise_error(ArgumentError, /now/)
  end
end
