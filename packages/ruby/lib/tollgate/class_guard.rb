# frozen_string_literal: true

require "tollgate/guard"

module Tollgate
  # The guard of a {Lockable} class. To the bridge, each of its blocks is an input such as `{lock.key}`.
  class ClassGuard < Guard
    # Arguments come from JSON with strings as their names, where a block asks for symbols. A misspelt
    # name must not be nil, which would give all work one key.
    EITHER_NAME = proc do |inputs, name|
      inputs.fetch(name.is_a?(Symbol) ? name.name : name.to_s.to_sym) do
        raise InvalidInput, "the input #{name.to_s.inspect} is missing or nil, among #{inputs.keys.inspect}; " \
                            "for one that is optional, write inputs.fetch(#{name.inspect}, nil)"
      end
    end

    # What `Gate#guard` would fill in, such as `{id}` or `{order.id}`.
    PLACEHOLDER = /(\{(\w+)(?:\.[\w.]+)?\})/

    # Not `Call::OPTIONS`: an option that is added later works only with braces, or it would break each
    # class that has an input of its name.
    AMBIGUOUS_KEYWORDS = %i[wait priority ticket fingerprint owner label on_wait].freeze

    def initialize(gate, name, rules, options)
      @blocks = []
      fields = rules.to_h { |rule, its_fields| [rule, with_templates(rule, its_fields)] }
      super(gate, name, gate.guard(name, **options, **fields).native)
      @inputs = [].freeze
    end

    def pick(values) = spell(values)

    private

    def with_templates(rule, fields)
      fields.to_h do |field, value|
        next [field, value] unless value.respond_to?(:call)

        @blocks << [rule, "#{rule}.#{field}", value]
        [field, "{#{rule}.#{field}}"]
      end
    end

    # Only the blocks know which inputs there are, so a guess could drop an option or change a key.
    def options_among(keywords)
      option = AMBIGUOUS_KEYWORDS.find { |name| keywords.key?(name) } or return []
      raise InvalidInput, "#{option}: could be an input or an option, so put the inputs in braces, " \
                          "as in guarded({ id: 7 }, #{option}: …)"
    end

    def spell(inputs, rules = nil)
      present = hash_of(inputs).dup
      # In a string nil is empty, so all work that has it would share a key.
      present.compact!
      present.default_proc ||= EITHER_NAME
      @blocks.filter_map do |rule, name, block|
        next if rules && !rules.include?(rule)

        text = Values.input(block.arity.zero? ? block.call : block.call(present), name)
        report_template(text, name, block, inputs) if text.include?("{")
        [name, text]
      end
    end

    def report_template(text, field, block, inputs)
      placeholder, input = text.scan(PLACEHOLDER).find { |_, name| inputs.key?(name.to_sym) || inputs.key?(name) }
      return unless placeholder

      fault = "#{name}: the block for #{field} gives #{placeholder}, which is not filled in; " \
              "write { |inputs| \"…\#{inputs[:#{input}]}\" }"
      raise InvalidInput, fault if block.arity.zero?

      # This block can read its inputs, so the braces may be meant, or be part of a value.
      Events.say(:warn, fault) unless @has_warned_of_template
      @has_warned_of_template = true
    end
  end
end
