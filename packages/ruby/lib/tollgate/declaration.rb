# frozen_string_literal: true

require "tollgate/class_guard"
require "tollgate/jobs/dispatcher"

module Tollgate
  # What the macros of one class have said. Its guard is made when it is first used, and again
  # whenever the gate is a new one.
  class Declaration
    SECONDS = { second: 1, minute: 60, hour: 3600, day: 86_400, week: 604_800,
                month: 31 * 86_400, year: 366 * 86_400 }.freeze
    # Any will do for a limit that is registered only after its class has loaded.
    STAND_INS = { rate_limit: { limits: "1/s" }, semaphore: { limit: 1 } }.freeze

    # Each rule's fields, in which a proc stands for what depends on the inputs.
    attr_reader :rules

    def initialize(owner, rules: {}, options: {}, guard: nil, job_policy: {})
      @owner = owner
      @rules = rules
      @options = options
      @given = guard
      @job_policy = job_policy
    end

    def with(owner: @owner, **changes)
      Declaration.new(owner, rules:, options: @options, guard: @given, job_policy: @job_policy, **changes)
    end

    def empty? = rules.empty? && @given.nil?

    # Raises for anything that could never make a guard.
    def check
      if @given && (rules.any? || @options.any?)
        raise InvalidInput, "#{name}: with_guard takes the place of the other macros, so use one or the other"
      end

      Values.text(@given, "with_guard") unless @given.nil? || @given.is_a?(Guard)
      Jobs::Dispatcher.new(@owner, trial_guard, **@job_policy)
    end

    # In ruby_reactor's form.
    def config(rule)
      fields = rules[rule] or return
      return fields.dup if fields.key?(:name)

      fields = with_windows_listed(fields) if rule == :rate_limit
      { **fields.except(:key), key_proc: fields[:key] }
    end

    def guard
      return @given if @given.is_a?(Guard)

      gate = Tollgate.gate
      return @guard if @guard&.gate.equal?(gate)
      raise InvalidInput, "#{name} has no rule, so it would guard nothing" if empty?

      @guard = @given ? gate.guard(@given) : ClassGuard.new(gate, name, rules, @options)
    end

    def dispatcher
      current = guard
      @dispatcher = Jobs::Dispatcher.new(@owner, current, **@job_policy) unless @dispatcher&.guard.equal?(current)
      @dispatcher
    end

    private

    def name = @owner.name || @owner.ancestors.grep(Class).filter_map(&:name).first || "Lockable"

    def trial_guard
      gate = Gate.new("memory:")
      rules.each do |rule, fields|
        gate.public_send(:"register_#{rule}", fields[:name], **STAND_INS.fetch(rule)) if fields[:name]
      end
      # The options may come before the first rule, and a rate goes with all of them.
      tried = rules.empty? ? { rate_limit: { key: "any", **STAND_INS.fetch(:rate_limit) } } : rules
      ClassGuard.new(gate, name, tried, @options)
    end

    def with_windows_listed(fields)
      windows = fields[:limits] || { fields[:period] => fields[:limit] }
      return fields unless windows.is_a?(Hash)

      limits = windows.map do |period, limit|
        { period_seconds: period.is_a?(Numeric) ? period.to_i : SECONDS[period.to_sym], limit:, name: period.to_s }
      end
      { limits:, **fields.except(:limit, :period, :limits) }
    end
  end
end
