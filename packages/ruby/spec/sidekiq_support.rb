# frozen_string_literal: true

require_relative "programs/jobs"

RSpec.shared_context "with Sidekiq" do
  let(:redis_url) { url_of("redis") }

  before do
    use_store("redis", url: redis_url)
    Sidekiq.redis = { url: redis_url }
    Sidekiq.redis(&:flushall)
  end

  def start_sidekiq(*flags)
    logs = { out: ["#{folder}/sidekiq.log", "a"], err: %i[child out] }
    start("sidekiq", "--require", program("jobs.rb"), "--concurrency", "4", *flags,
          env: { "REDIS_URL" => redis_url }, **logs)
  end

  def runs = recorded("runs")

  def dead = Sidekiq::DeadSet.new.map { |job| job.item.values_at("error_class", "error_message") }
end
