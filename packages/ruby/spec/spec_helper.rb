# frozen_string_literal: true

# Run the specs with `scripts/test-package ruby`, which builds and installs the gem.

# RSpec puts lib/ first, which has no extension.
$LOAD_PATH.delete(File.expand_path("../lib", __dir__))

require "stringio"
require "tollgate"
require_relative "support"

ENV.delete_if { |name, _| name.match?(/\ATOLLGATE_(?!TEST_)|\AXDG_|_proxy\z/i) }

RSpec.configure do |config|
  config.include Support
  config.disable_monkey_patching!
  config.fail_if_no_examples = true

  config.before do
    Tollgate.logger = Logger.new(log, level: :warn)
    configure(store: "memory:", clock:)
  end
  config.after do
    children.each(&:kill)
    FileUtils.remove_entry(folder)
  end
  config.after(:suite) { Support::Server.stop_all }
end
