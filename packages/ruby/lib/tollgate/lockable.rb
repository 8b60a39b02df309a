# frozen_string_literal: true

require "tollgate/declaration"

module Tollgate
  # Class macros that declare a guard. Each takes a block from the inputs to its rule's key.
  #
  #   class Refund
  #     include Tollgate::Lockable
  #     with_lock { |inputs| "order:#{inputs[:order_id]}" }
  #   end
  #
  #   Refund.guarded(order_id: 42) { |permit| pay(permit.fence) }
  #
  # A macro also takes its rule's other fields from the policy file. A `limit`, `weight`, `cost` or
  # `at` may be a lambda of the inputs. A subclass inherits each macro, and replaces it by calling it
  # again. In a Sidekiq worker or an ActiveJob, they guard `perform`.
  module Lockable
    def self.included(base)
      base.extend(ClassMethods)
      Jobs.integrate(base)
    end

    # The macros, their readers and the calls.
    module ClassMethods
      # One holder for each key.
      def with_lock(*misplaced, ttl: 60, wait: 0, auto_extend: true, **fields, &key)
        tollgate_declare(:lock, { ttl:, wait:, auto_extend:, **fields }, key, misplaced)
      end

      # At most `limit` holders for each key, or the semaphore that is registered under `name`.
      def with_semaphore(name = nil, limit: nil, **fields, &key)
        return tollgate_name(:semaphore, name, fields, limit || key) if name

        tollgate_declare(:semaphore, { limit:, wait: 0, **fields }, key)
      end

      # `limit` calls in each `period`, several `limits` such as `{ second: 3, minute: 100 }`, or the
      # limit that is registered under `name`.
      def with_rate_limit(name = nil, limit: nil, period: nil, limits: nil, **fields, &key)
        windows = { limit:, period:, limits: }.compact
        return tollgate_name(:rate_limit, name, fields, key || windows.any?) if name

        tollgate_declare(:rate_limit, { **windows, **fields }, key)
      end

      # At most one success for each key and bucket, such as a :day or a number of seconds.
      def with_period(*misplaced, every:, **fields, &key)
        tollgate_declare(:period, { every:, **fields }, key, misplaced)
      end

      # Work runs in the order in which its tickets were issued.
      def with_ordered_lock(*misplaced, poison_pill_timeout: 600, ttl: 86_400, strict: true, **fields, &key)
        tollgate_declare(:ordered_lock, { poison_pill_timeout:, ttl:, strict:, **fields }, key, misplaced)
      end

      # After a success, the key is skipped for as long as that is retained.
      def with_once(*misplaced, retain:, **fields, &key)
        tollgate_declare(:once, { retain:, **fields }, key, misplaced)
      end

      # Only a key's newest request runs, and one at a time.
      def with_latest(*misplaced, debounce: 0, stop_older: false, **fields, &key)
        tollgate_declare(:latest, { debounce:, stop_older:, **fields }, key, misplaced)
      end

      # The guard's own fields: `history`, `max_hold`, `priority`, `prefetch`, `on_lost` and
      # `on_store_error`.
      def with_guard_options(**fields) = tollgate_change(:guard_options, options: fields)

      # Uses a {Guard}, or the policy's guard of this name, in place of the macros above.
      def with_guard(guard) = tollgate_change(:guard, guard:)

      # For a job: `max_snoozes`, `snooze`, `wait_in_place`, and `on_silent`, a lambda of a ticket.
      def with_job_policy(**settings) = tollgate_change(:job_policy, job_policy: settings)

      # Each gives its macro's arguments and its block as `key_proc`, or nil if it was not called.
      %i[lock semaphore rate_limit period ordered_lock once latest].each do |rule|
        define_method(:"#{rule}_config") { tollgate_declaration.config(rule) }
      end

      # Runs the block under the class's guard, as {Guard#run} does. Under an ordered lock it issues
      # its own ticket, unless it is given one.
      #
      # Keywords are inputs. For options, put the inputs in braces: `guarded({ id: 7 }, wait: 5)`.
      def guarded(inputs = nil, **keywords, &work)
        raise InvalidInput, "guarded needs a block" unless work

        tollgate_guard.call_for(inputs, keywords).run_in_turn(&work)
      end

      # The class's {Guard}, for `check`, `acquire`, `issue` and `due`.
      def tollgate_guard = tollgate_declaration.guard

      # @api private
      def tollgate_declaration = (@tollgate_declaration ||= Declaration.new(self))

      private

      def inherited(subclass)
        super
        subclass.instance_variable_set(:@tollgate_declaration, tollgate_declaration.with(owner: subclass))
      end

      # By now the class has included its job engine's module, whichever came first.
      def method_added(name)
        super
        Jobs.integrate(self) if name == :perform
      end

      def append_features(other)
        return super if tollgate_declaration.empty?

        raise InvalidInput, "the macros of the module #{self} would not guard #{other}; call them in a parent " \
                            "class, or in the module's `included` hook"
      end

      # `misplaced` are positional arguments, which are taken only to say where a key goes.
      def tollgate_declare(rule, fields, key, misplaced = [])
        example = 'as in { |inputs| "order:#{inputs[:id]}" }' # rubocop:disable Lint/InterpolationCheck
        raise InvalidInput, "with_#{rule} takes its key from a block, #{example}" unless misplaced.empty?
        raise InvalidInput, "with_#{rule} needs a block that gives its key, #{example}" unless key

        tollgate_change(rule, rules: { **tollgate_declaration.rules, rule => { **fields, key: } })
      end

      def tollgate_name(rule, name, fields, has_its_own)
        raise InvalidInput, "with_#{rule}(#{name.inspect}) is registered, so it takes no limit or block" if has_its_own

        name = Values.text(name, "with_#{rule}").to_sym
        tollgate_change(rule, rules: { **tollgate_declaration.rules, rule => { name:, **fields } })
      end

      def tollgate_change(macro, **changes)
        @tollgate_declaration = tollgate_declaration.with(**changes).tap(&:check)
        tollgate_warn_if_repeated(macro)
        nil
      end

      # Not an error, since ruby_reactor allows it, and `load` runs a class's body again.
      def tollgate_warn_if_repeated(macro)
        @tollgate_own_macros ||= []
        return @tollgate_own_macros << macro unless @tollgate_own_macros.include?(macro)

        Events.say(:warn, "#{self} calls with_#{macro} again, which drops its earlier call; for several " \
                          "rules of a kind, list them in Tollgate.gate.guard and give that to with_guard")
      end
    end
  end
end
