# frozen_string_literal: true

# Loaded ahead of RSpec, this has Ruby's own checker test each call against the gem's signatures.

ENV["RBS_TEST_TARGET"] = "Tollgate,Tollgate::*"
ENV["RBS_TEST_LOGLEVEL"] = "error"
ENV["RBS_TEST_OPT"] = "-r logger -r monitor -r date -r pathname -I #{File.expand_path("../sig", __dir__)}"

require "rbs/test/setup"
require "tollgate"

# The checker finds a class at its `end`, which a struct does not have.
Tollgate.constants.each do |name|
  constant = Tollgate.const_get(name)
  next unless constant.is_a?(Class) && constant < Struct

  Tollgate.module_eval("class #{name}; end # class Window; end", __FILE__, __LINE__)
end
