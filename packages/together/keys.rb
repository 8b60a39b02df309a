# frozen_string_literal: true

require "bigdecimal"
require "pathname"
require "tollgate"

INPUTS = {
  "second" => Time.iso8601("2030-05-15T14:00:00+02:00"),
  "millisecond" => DateTime.iso8601("2030-05-15T14:00:00.12+02:00"),
  "microsecond" => Time.iso8601("2030-05-15T14:00:00.000120999+02:00"),
  "date" => Date.new(2030, 5, 15),
  "integer" => -42,
  "large integer" => 10**21,
  "uuid" => "0b7e2f0a-6c1d-4e55-9a3b-5d2c8f1e7a90",
  "name" => :pro,
  "path" => Pathname("/srv/é"),
  "fraction" => 1.5,
  "decimal" => BigDecimal("1.50"),
  "boolean" => true,
  "nothing" => nil
}.freeze

guard = Tollgate::Gate.new("memory:").guard("g", rate_limit: { key: "{value}", limits: "9/s" })

keys = INPUTS.transform_values do |value|
  guard.check(value:).windows.first.key
rescue Tollgate::InvalidInput
  nil
end
puts JSON.generate(keys, ascii_only: true)
