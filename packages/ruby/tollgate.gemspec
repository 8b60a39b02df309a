# frozen_string_literal: true

# scripts/build-packages copies the gem's files and its built extension into a folder, and runs this there.
Gem::Specification.new do |gem|
  gem.name = "tollgate"
  gem.version = ENV.fetch("TOLLGATE_VERSION")
  gem.summary = "Locks, semaphores, rate limits, once-per-period and strict ordering, admitted in one atomic step"
  gem.authors = ["The tollgate developers"]
  gem.licenses = ["MIT", "Apache-2.0"]
  gem.files = Dir["lib/**/*.{rb,so}", "sig/*.rbs", "docs/**/*.*", "README.md", "LICENSE-*", "THIRD-PARTY"]
  gem.metadata["rubygems_mfa_required"] = "true"

  # An extension loads only in the minor version of Ruby that it was built for.
  gem.platform = Gem::Platform::CURRENT
  gem.required_ruby_version = "~> #{RbConfig::CONFIG.fetch("MAJOR")}.#{RbConfig::CONFIG.fetch("MINOR")}.0"
  gem.add_dependency "logger", "~> 1.5"
end
