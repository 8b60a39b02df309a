# frozen_string_literal: true

module Tollgate
  module Rack
    # A response's body that holds its request's permit until it has been sent.
    class HeldBody
      def self.around(body, permit, ending)
        # Its work is done, and its client's next request should find the lock free.
        return body.tap { Protocol.conclude(permit, ending) } if body.is_a?(Array)
        return new(body, permit, ending) if body.respond_to?(:each)

        ::Rack::BodyProxy.new(body) { Protocol.conclude(permit, ending) }
      end

      def initialize(body, permit, ending)
        @body = body
        @permit = permit
        @ending = ending
      end

      # A client that hangs up does not undo what the application has done, so only the body's own
      # error changes the ending.
      def each
        is_sending = false
        @permit.inside do
          @body.each do |chunk|
            is_sending = true
            yield chunk
            is_sending = false
          end
        end
      rescue Exception => e # rubocop:disable Lint/RescueException
        @ending = Ending.of(e) unless is_sending
        raise
      end

      def close
        was_closed = @is_closed
        @is_closed = true
        @body.close if !was_closed && @body.respond_to?(:close)
      ensure
        Protocol.conclude(@permit, @ending)
      end
    end
  end
end
