# frozen_string_literal: true

require "tollgate/rack/held_body"

module Tollgate
  module Rack
    # Puts each request through a guard, and holds the permit until the response's body ends.
    #
    # A refusal is a 429, a store error a 503, a skip a 409, a rejection a 422 and a missing input a 400.
    # The application gets the permit from `Tollgate.current_permit`.
    class GuardMiddleware
      BUILT_IN_INPUTS = %i[client_ip method path].freeze
      private_constant :BUILT_IN_INPUTS

      # @param inputs Gives the guard's inputs from a request, other than `client_ip`, `method` and `path`.
      # @param only Says which requests are guarded. The others go straight through.
      # @param wait Overrides the wait of each of the guard's rules.
      # @param ticket_header The header with a request's ticket for an ordered lock or latest.
      def initialize(app, guard, inputs: nil, only: nil, wait: nil, ticket_header: nil)
        @app = app
        @guard = checked(guard, inputs)
        @inputs = inputs && Values.callable(inputs, "inputs")
        @only = only && Values.callable(only, "only")
        @options = { wait: }.compact
        Native.check_options(Values.encode(@options))
        @ticket_key = ticket_header && "HTTP_#{Values.text(ticket_header, "ticket_header").upcase.tr("-", "_")}"
      end

      def call(env)
        request = ::Rack::Request.new(env)
        return @app.call(env) if @only && !@only.call(request)

        Waiting.masked do
          permit = Waiting.unmasked { call_for(request) }.acquire(unmask: true)
        rescue Error => e
          Rack.response_to(e)
        else
          Protocol.serve(@app, env, permit) { |*response| answer(permit, *response) }
        end
      end

      private

      def checked(guard, inputs)
        raise Values.wrong_type("guard", "a Guard, from Gate#guard", guard) unless guard.is_a?(Guard)

        unknown = (guard.inputs - BUILT_IN_INPUTS).first
        return guard if inputs || unknown.nil?

        raise InvalidInput, "the guard #{guard.name.inspect} needs the input #{unknown.name.inspect}, so give " \
                            "inputs:; a request itself gives only #{BUILT_IN_INPUTS.join(", ")}"
      end

      def call_for(request)
        ticket = @ticket_key && request.get_header(@ticket_key)
        Call.new(@guard, @guard.pick(values_of(request)), ticket ? { **@options, ticket: } : @options)
      end

      def values_of(request)
        given = @inputs ? @inputs.call(request) : {}
        raise Values.wrong_type("inputs", "it to give a hash", given) unless given.is_a?(Hash)

        # Not `request.ip`, which believes a header from any peer on a private network.
        values = { client_ip: request.get_header("REMOTE_ADDR"), method: request.request_method, path: request.path }
        values.merge!(given.transform_keys(&:to_sym))
        values[:client_ip] &&= Native.client_key(Values.input(values[:client_ip], :client_ip))
        values
      end

      def answer(permit, status, headers, body)
        own, others = headers.to_h.partition { |name, _| name.to_s.downcase.start_with?("ratelimit-") }
        content_type = others.select { |name, _| name.to_s.casecmp?("content-type") }
        head = Protocol.head(status, own + content_type)
        ending, limits = JSON.parse(Waiting.ask(permit.native, :answered, **head)).values_at("ending", "headers")
        headers = others.to_h.merge(Protocol.headers(limits)) if limits.any?
        [status, headers, HeldBody.around(body, permit, ending)]
      end
    end
  end
end
