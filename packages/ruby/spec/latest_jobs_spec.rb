# frozen_string_literal: true

require_relative "sidekiq_support"

RSpec.describe "a Sidekiq worker and an ActiveJob under a latest" do
  include_context "with Sidekiq"

  def enqueue(version)
    IndexWorker.perform_async(version)
    IndexJob.perform_later(version)
  end

  def versions_run = [IndexWorker, IndexJob].map { |job| recorded(job.name) }

  it "run only their newest request, whose snoozes do not count, and acknowledge one that it stops" do
    %w[skipped stale].each { |version| enqueue(version) }
    sidekiq = start_sidekiq
    eventually { versions_run.all?(&:any?) || dead.any? }
    enqueue("newest")
    eventually { versions_run.all? { |versions| versions.include?("newest") } || dead.any? }
    sidekiq.signal("TERM")
    sidekiq.finish
    expect([versions_run, dead]).to eq [[%w[stale newest]] * 2, []]
    expect(Sidekiq::Stats.new).to have_attributes(failed: 0, retry_size: 0)
  end
end
