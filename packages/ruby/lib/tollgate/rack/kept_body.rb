# frozen_string_literal: true

module Tollgate
  module Rack
    # A response's body that is stored for its repeats as it is sent, even if its client has gone.
    class KeptBody
      def self.around(body, permit, head, largest)
        kept = new(body, permit, head, largest)
        return kept if body.respond_to?(:each) && !body.is_a?(Array)

        kept.store(body.is_a?(Array) ? body.map(&:b).join : nil)
        body
      end

      def initialize(body, permit, head, largest)
        @body = body
        @permit = permit
        @head = head
        @largest = largest
        @bytes = "".b
      end

      def each(&)
        @has_begun = true
        @body.each do |chunk|
          keep(chunk)
          send_on(chunk, &)
        end
        store(@bytes)
        raise @hang_up if @hang_up
      ensure
        store(nil)
      end

      def close
        # The server has not read it, as when the client had gone before the head.
        each { break if @is_stored } unless @has_begun
      ensure
        was_closed = @is_closed
        @is_closed = true
        @body.close if !was_closed && @body.respond_to?(:close)
      end

      # Ends the permit, once. A body that broke off is nil. The client does not wait for the store.
      def store(bytes)
        return if @is_stored

        Waiting.masked do
          @is_stored = true
          body = bytes && Values.binary(bytes.byteslice(0, @largest + 1), "body")
          ending = JSON.parse(Waiting.ask(@permit.native, :served, head: @head, body:))
          @permit.conclude_later(ending)
        end
      end

      private

      def keep(chunk)
        return if @is_stored

        @bytes << chunk.b
        store(@bytes) if @bytes.bytesize > @largest
      end

      def send_on(chunk)
        raise @hang_up if @hang_up && @is_stored

        begin
          yield chunk unless @hang_up
        rescue StandardError => e
          @hang_up = e
        end
      end
    end
  end
end
