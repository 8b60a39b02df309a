# frozen_string_literal: true

require "tollgate/guard"

module Tollgate
  # The guard of a {Lockable} class. To the bridge, each of its blocks is an input such as `{lock.key}`.
  class ClassGuard < Guard
    # Arguments come from JSON with strings as their names, where a block asks for symbols. A misspelt
    # name must not be nil, which would give all work one key.
    EITHER_NAME = proc do |inputs, name|
      inputs.fetch(name.is_a?(Symbol) ? name.name : name.to_s.to_sym) do
        raise InvalidInput, "the input #{name.to_s.inspect} is missing, among #{inputs.keys.inspect}; " \
                            "for one that is optional, write inputs.fetch(#{name.inspect}, nil)"
      end
    end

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
      inputs = hash_of(inputs).dup
      inputs.default_proc ||= EITHER_NAME
      @blocks.filter_map do |rule, name, block|
        next if rules && !rules.include?(rule)

        [name, Values.input(block.arity.zero? ? block.call : block.call(inputs), name)]
      end
    end
  end
end
