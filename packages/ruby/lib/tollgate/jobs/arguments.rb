# frozen_string_literal: true

module Tollgate
  module Jobs
    # Names a job's arguments after the parameters of its `perform`.
    module Arguments
      POSITIONAL = %i[req opt].freeze
      NAMED = %i[req opt key keyreq].freeze

      class << self
        # If the last argument is a hash, its items are inputs too.
        def named(job_class, arguments)
          parameters = parameters_of(job_class.instance_method(:perform))
          inputs = by_position(parameters, arguments)
          return arguments.last.transform_keys { |name| name.to_s.to_sym }.merge(inputs) if arguments.last.is_a?(Hash)

          # A misspelt name would give every job the same key.
          inputs.default_proc = proc do |_, name|
            inputs.fetch(name.to_s.to_sym) do
              next if parameters.any? { |_, declared| declared == name }

              raise InvalidInput, "#{job_class}#perform has no parameter #{name.inspect}"
            end
          end
          inputs
        end

        private

        # Looks past a wrapper that only hands its arguments on, as tracing libraries add.
        def parameters_of(method)
          has_names = method.parameters.any? { |kind, _| NAMED.include?(kind) }
          has_names || method.super_method.nil? ? method.parameters : parameters_of(method.super_method)
        end

        def by_position(parameters, arguments)
          leading = parameters.take_while { |kind, _| POSITIONAL.include?(kind) }
          spare = arguments.size - parameters.count { |kind, _| kind == :req }
          given = leading.select { |kind, _| kind == :req || (spare -= 1) >= 0 }
          given.map(&:last).zip(arguments).to_h
        end
      end
    end
  end
end
