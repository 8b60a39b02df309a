# frozen_string_literal: true

require "tollgate/call"

module Tollgate
  # The rules that one kind of work runs under, from {Gate#guard} or {Gate#resume}.
  #
  # A call's keywords are its inputs and its options: `wait`, `priority`, `ticket`, `fingerprint`,
  # `owner`, `label` and `on_wait`. If an input has the name of an option, give the inputs as a hash.
  class Guard
    attr_reader :gate, :name
    # The names of the inputs that each call must give.
    attr_reader :inputs
    # @api private
    attr_reader :native

    # @api private
    def initialize(gate, name, native)
      @gate = gate
      @name = name
      @native = native
      @inputs = native.inputs.map(&:to_sym).freeze
    end

    # Takes every rule and gives the block's value, or takes nothing and raises {Refused}, {Rejected},
    # {Skipped} or {StoreError}.
    #
    # A block that ends by itself or by `next` is a success, and one that raises is a failure. It is a
    # retry if it raises {Retry}, is interrupted or timed out, or is left by `return`, `break` or `throw`.
    # After a lost lease its success is recorded, and {LeaseLost} is then raised.
    def run(inputs = nil, **keywords, &) = call_for(inputs, keywords).run(&)

    # Takes every rule, and gives a {Permit} for the caller to end.
    def acquire(inputs = nil, **keywords)
      raise InvalidInput, "acquire takes no block; use run" if block_given?

      call_for(inputs, keywords).acquire
    end

    # Gives the {Verdict} that a call would get now. It takes nothing and does not wait.
    def check(inputs = nil, **keywords) = call_for(inputs, keywords).check

    # Issues the next ticket of the ordered lock or latest, which needs only its inputs.
    # Do it when the work is enqueued, and cancel the ticket if the enqueueing fails.
    def issue(inputs = {}) = JSON.parse(Waiting.wait(@native.issue(spell(inputs, %i[ordered_lock latest]))))

    # Gives the latest bucket of the guard's period that is due, and whether it is overdue.
    # It needs only the period's inputs, and gives nil unless the period has a `due`.
    def due(inputs = {}) = Due.read(Waiting.wait(@native.due(spell(inputs, %i[period]))))

    def inspect = "#<Tollgate::Guard #{name.inspect}>"

    # @api private
    def call_for(inputs, keywords)
      return Call.new(self, spell(inputs), keywords) if inputs

      options = options_among(keywords)
      Call.new(self, spell(options.empty? ? keywords : keywords.except(*options)), keywords.slice(*options))
    end

    # Spells the inputs that it needs among a job's arguments or a request's values.
    # A name such as `order.id` is an item or a method of `order`.
    # @api private
    def pick(values)
      @inputs.map do |name|
        value = values.fetch(name) { name.name.split(".").reduce(values) { |outer, part| part_of(outer, part) } }
        [name.name, Values.input(value, name)]
      end
    end

    private

    def options_among(keywords) = (keywords.keys & Call::OPTIONS) - @inputs

    # Gives the pairs of strings that the bridge takes. At least those of these rules are needed.
    def spell(inputs, _rules = nil)
      hash_of(inputs).map { |name, value| [Values.text(name, "an input's name"), Values.input(value, name)] }
    end

    def hash_of(inputs)
      inputs.is_a?(Hash) ? inputs : raise(Values.wrong_type("a guard's inputs", "keywords or a hash", inputs))
    end

    def part_of(outer, part)
      return outer.fetch(part.to_sym) { outer.fetch(part, nil) } if outer.is_a?(Hash)

      outer.public_send(part) if outer.respond_to?(part)
    end
  end
end
