# frozen_string_literal: true

module Tollgate
  module Jobs
    # Names a job's arguments after the parameters of its `perform`.
    module Arguments
      NAMED = %i[req opt key keyreq].freeze
      KEYWORDS = %i[key keyreq keyrest].freeze

      class << self
        # One that is left out is nil. If the last argument is a hash, its items are inputs too.
        def named(job_class, arguments)
          parameters = parameters_of(job_class.instance_method(:perform))
          items = arguments.last.is_a?(Hash) ? arguments.last.transform_keys { |name| name.to_s.to_sym } : nil
          keywords, positional = parameters.partition { |kind, _| KEYWORDS.include?(kind) }
          given = by_position(positional, items && keywords.any? ? arguments[...-1] : arguments)
          { **parameters.to_h { |_, name| [name, nil] }, **items.to_h, **given }.except(nil)
        end

        private

        # Looks past a wrapper that only hands its arguments on, as tracing libraries add.
        def parameters_of(method)
          has_names = method.parameters.any? { |kind, _| NAMED.include?(kind) }
          has_names || method.super_method.nil? ? method.parameters : parameters_of(method.super_method)
        end

        def by_position(parameters, arguments)
          left = arguments.dup
          spare = [arguments.size - parameters.count { |kind, _| kind == :req }, 0].max
          parameters.each_with_object({}) do |(kind, name), given|
            case kind
            when :req then given[name] = left.shift
            when :opt then given[name] = left.shift if (spare -= 1) >= 0
            when :rest then given[name] = left.shift([spare, 0].max)
            end
          end
        end
      end
    end
  end
end
