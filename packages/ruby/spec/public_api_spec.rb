# frozen_string_literal: true

require "open3"
require "rbs"
require_relative "public_api"

# All that is public is kept for good, so it changes only on purpose.
RSpec.describe "the public API" do
  let(:snapshot) { "#{Support::ROOT}/packages/ruby/public-api.txt" }
  let(:accept) { "TOLLGATE_TEST_ACCEPT=1 scripts/test-package ruby spec/public_api_spec.rb" }

  it "is that of its snapshot" do
    installed = PublicApi.listing
    File.write(snapshot, installed) if ENV["TOLLGATE_TEST_ACCEPT"]
    diff, status = Open3.capture2e("diff", "--unified", snapshot, "-", stdin_data: installed)
    expect(status).to be_success, "#{diff}To accept the change, run `#{accept}` and commit the snapshot."
  end

  it "has a signature for each method" do
    loader = RBS::EnvironmentLoader.new
    %w[logger monitor date pathname].each { |library| loader.add(library:) }
    loader.add(path: Pathname(Gem.loaded_specs.fetch("tollgate").full_gem_path) / "sig")
    builder = RBS::DefinitionBuilder.new(env: RBS::Environment.from_loader(loader).resolve_type_names)
    missing = PublicApi.modules.flat_map do |owner|
      declared = builder.build_instance(TypeName("::#{owner}")).methods.keys
      own = PublicApi.fields_of(owner) + PublicApi.methods_of(owner).map(&:name)
      (own - declared).map { |name| "#{owner}##{name}" }
    end
    expect(missing).to be_empty
  end
end
