# frozen_string_literal: true

require "stringio"
require "tollgate/rack/kept_body"

module Tollgate
  module Rack
    # Runs a request that has an `Idempotency-Key` once, and gives its repeats the same response.
    #
    # It stores every response but a 429 or a 503. It is not exactly-once: if the application raises, or
    # the process dies before the response is stored, a repeat runs again.
    class IdempotencyMiddleware
      # @param caller Says whose request it is, as by an account's id. Each caller has its own keys.
      # @param retain For how long a response is replayed.
      # @param wait How long a duplicate waits for the first response. The default is 30 s.
      # @param required Whether a request with no key gets a 400, unless its method is safe.
      # @param max_body The largest body of a request that has a key. The default is 1 MiB.
      def initialize(app, gate, caller:, retain:, wait: nil, required: false, max_body: nil)
        raise Values.wrong_type("gate", "a Gate", gate) unless gate.is_a?(Gate)

        @app = app
        @caller = Values.callable(caller, "caller")
        @native = Native.idempotency(gate.native, Values.encode({ retain:, wait:, required:, max_body: }))
      end

      def call(env)
        request = ::Rack::Request.new(env)
        head = head_of(request)
        # Used twice, it would wait for itself, and store that answer.
        key = @native.key_of(head) unless env["tollgate.idempotent"]
        arguments = admission(request, key, head) if key&.start_with?('"')
      rescue InvalidInput => e
        Rack.response_to(e)
      else
        return run_once(env, arguments) if arguments

        key ? Protocol.response(key) : @app.call(env)
      end

      private

      def head_of(request)
        key = request.get_header("HTTP_IDEMPOTENCY_KEY")
        headers = key ? [["idempotency-key", Protocol.latin1(key)]] : []
        Values.encode({ method: request.request_method, target: Protocol.latin1(request.fullpath), headers: })
      end

      def admission(request, key, head)
        caller = @caller.call(request)
        [caller.nil? ? "" : Values.input(caller, :caller), JSON.parse(key), head, read_body(request)]
      end

      # Earlier middleware may have read it, and the application must read it again.
      def read_body(request)
        input = request.get_header("rack.input") or return ""
        input.rewind if input.respond_to?(:rewind)
        body = input.read(@native.max_body + 1) || "".b
        request.set_header("rack.input", StringIO.new(body.dup))
        body
      end

      def run_once(env, arguments)
        Events.follow_level
        Waiting.masked do
          answer = Waiting.wait(@native.admit(*arguments), unmask: true)
          next Protocol.response(answer) if answer.is_a?(String)

          permit = Permit.new(answer)
          env["tollgate.idempotent"] = true
          Protocol.serve(@app, env, permit) do |status, headers, body|
            [status, headers, KeptBody.around(body, permit, Protocol.head(status, headers), @native.largest_response)]
          end
        ensure
          # Middleware further out may try again with the same env.
          env.delete("tollgate.idempotent")
        end
      end
    end
  end
end
