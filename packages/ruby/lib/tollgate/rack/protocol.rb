# frozen_string_literal: true

module Tollgate
  module Rack
    # Between Rack's headers and responses, and the bridge's.
    module Protocol
      WITHOUT_A_BODY = [204, 304].freeze

      class << self
        def head(status, headers)
          pairs = headers.to_h.flat_map do |name, values|
            Array(values).flat_map { |value| value.to_s.b.split("\n") }.map { |value| [name.to_s, latin1(value)] }
          end
          # A hijacked connection may have any status.
          { status: status.to_i.clamp(0, 999), headers: pairs }
        end

        # Each of a header's bytes travels as one character.
        def latin1(bytes) = bytes.encode("UTF-8", "ISO-8859-1")

        def headers(pairs)
          pairs.group_by(&:first).transform_values do |same_name|
            values = same_name.map { |_, value| value.encode("ISO-8859-1").b }
            values.one? || ::Rack.release.to_i < 3 ? values.join("\n") : values
          end
        end

        def response(json)
          status, pairs, encoded = JSON.parse(json).values_at("status", "headers", "body_base64")
          body = encoded.unpack1("m")
          pairs << ["content-length", body.bytesize.to_s] unless WITHOUT_A_BODY.include?(status)
          [status, headers(pairs), [body]]
        end

        # The work is done and its answer is on its way, so a lost lease can only be logged.
        def conclude(permit, ending)
          permit.conclude(ending)
        rescue LeaseLost
          nil
        end

        # Calls the application under a permit, for a caller that has masked interrupts. The block is
        # given its response, and takes the permit over.
        def serve(app, env, permit)
          ending = "retry"
          env["tollgate.permit"] = permit
          response = yield(*permit.inside { app.call(env) })
          ending = nil
          close_after_reply(env, response.last)
          response
        rescue Exception => e # rubocop:disable Lint/RescueException
          ending = Ending.of(e)
          raise
        ensure
          conclude(permit, ending) if ending
        end

        private

        # Middleware further out drops the body if it raises. Puma and Rack 3 call these whatever happens.
        def close_after_reply(env, body)
          callbacks = env["rack.response_finished"] || env["rack.after_reply"]
          callbacks&.push(proc { body.close }) if body.is_a?(HeldBody) || body.is_a?(KeptBody)
        end
      end
    end
  end
end
