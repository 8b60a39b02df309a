# frozen_string_literal: true

RSpec.describe "the gem" do
  it "installs and runs in an empty project" do
    built, = Dir["#{ENV.fetch("TOLLGATE_TEST_PACKAGES")}/ruby/*.gem"]
    FileUtils.mkdir_p("#{folder}/vendor/cache")
    FileUtils.cp(built, "#{folder}/vendor/cache")
    File.write("#{folder}/Gemfile", 'gem "tollgate"')
    code = 'p Tollgate::Gate.new("sqlite:state.db").guard("g", lock: "k").run(&:fence).positive?'
    env = { "PATH" => RbConfig::CONFIG.fetch("bindir"), "GEM_HOME" => "#{folder}/gems", "HOME" => folder }
    run = ->(*command) { IO.popen(env, command, chdir: folder, unsetenv_others: true, &:read) }
    run.call("gem", "install", "--local", "--no-document", built)
    expect(run.call("ruby", "-rtollgate", "-e", code)).to eq "true\n"
    expect(run.call("ruby", "-rbundler/setup", "-rtollgate", "-e", code)).to eq "true\n"
  end
end
