# frozen_string_literal: true

RSpec.describe "the Ruby examples of the README, the guides and docs/ruby.md" do
  read = ->(page) { File.read("#{Support::ROOT}/#{page}", encoding: "UTF-8") }
  # The gem's own page goes by its sections, and each other page by its file's name.
  parts = read["docs/ruby.md"].split("\n## ").to_h { |section| [section[/\w.*/], section] }
  Dir.glob(["README.md", "docs/guides/*.md"], base: Support::ROOT) { |page| parts[File.basename(page)] = read[page] }
  examples = parts.transform_values { |text| text[/```ruby\n(.*?)```/m, 1] }.compact
  printed = {
    "Ruby" => "refunded\n",
    "Guards and permits" => /\Aexporting 2\S+ with the fence \d+\n\z/,
    "Once and latest" => "charged\nalready charged as ch_1\nsuperseded\nindexed\n",
    "Steering a fleet" => "their outage\nsuccess by hand 120 rows\n",
    "The throttle" => "fetched\n",
    "Testing your code" => "reported\nperiod_done\nadmitted\n"
  }

  let(:redis_url) { Support::Server.new("redis").url }

  define_method(:example_of) do |section, name = "shop.rb"|
    "#{folder}/#{name}".tap { |file| File.write(file, examples.fetch(section).sub("redis://localhost") { redis_url }) }
  end

  it "has a spec here for every example" do
    expect(parts.values.join.scan("```ruby").size).to eq examples.size
    expect(examples.keys).to match_array [*printed.keys, "README.md", "sidekiq-jobs.md", "Rack"]
  end

  it "runs the README's refund on the command's default store" do
    refund = -> { IO.popen({ "HOME" => folder }, ["ruby", example_of("README.md")], err: %i[child out], &:read) }
    expect(refund.call).to eq "refunded\n"
    other = Tollgate::Gate.new("sqlite:#{folder}/.local/state/tollgate/state.db")
    other.guard("other", lock: "order:42").run { expect(refund.call).to match(/order:42.*Tollgate::Refused/) }
  end

  printed.each do |section, output|
    it "runs #{section}" do
      expect(IO.popen(["ruby", example_of(section)], chdir: folder, err: %i[child out], &:read)).to match output
    end
  end

  it "runs Sidekiq and ActiveJob" do
    file = example_of("sidekiq-jobs.md")
    quietly = { env: { "REDIS_URL" => redis_url }, err: File::NULL }
    expect(start("ruby", file, **quietly).finish).to eq 0
    worker = start("sidekiq", "-r", file, **quietly)
    posted = Enumerator.produce { worker.hear or raise StopIteration }.lazy.grep(/posted/)
    expect(posted.first(2)).to eq ["posted 500", "posted -200"]
  end

  it "runs Rack" do
    url = start_puma(example_of("Rack", "config.ru"))
    headers = { "authorization" => "Bearer ann", "idempotency-key" => "order-1", "content-type" => "text/plain" }
    first, second = Array.new(2) { Net::HTTP.post(url, "5", headers) }
    expect([second.code, second.body, second["ratelimit-limit"]]).to eq ["201", first.body, "100"]
  end
end
