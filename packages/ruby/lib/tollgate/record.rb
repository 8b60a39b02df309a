# frozen_string_literal: true

require "time"

module Tollgate
  # Makes frozen structs of the bridge's data, in which a duration `x` is milliseconds under `x_ms`.
  module Record
    # A field's kind is Symbol, Time, another record or, for a list of those, one in brackets.
    def self.define(*plain, **kinds)
      names = plain + kinds.keys
      Struct.new(*names, keyword_init: true).extend(self).tap do |record|
        record.instance_variable_set(:@fields, names.map { |name| [name, :"#{name}_ms", kinds[name]] })
      end
    end

    def self.parse(json) = JSON.parse(json, symbolize_names: true)

    def self.convert(value, kind)
      return value if kind.nil? || value.nil?
      return value.map { |item| convert(item, kind.first) }.freeze if kind.is_a?(Array)
      return value.to_sym if kind == Symbol

      kind == Time ? Time.iso8601(value) : kind.build(value)
    end

    # @api private
    def read(json) = json && build(Record.parse(json))

    # @api private
    def read_each(json) = Record.convert(Record.parse(json), [self])

    # @api private
    def build(data)
      record = allocate
      @fields.each do |name, in_milliseconds, kind|
        record[name] = data[in_milliseconds]&.fdiv(1000) || Record.convert(data[name], kind)
      end
      record.freeze
    end
  end
end
