# frozen_string_literal: true

require "tollgate/permit"

module Tollgate
  # One request to a gate, which has not been sent.
  class Call
    OPTIONS = %i[wait priority ticket fingerprint owner label on_wait].freeze

    # Most programs have few waits and no other options, and encoding one is a quarter of a call.
    def self.encode_wait(wait)
      known, json = @latest_wait
      return json if json && known.eql?(wait)

      Values.encode({ wait: }).tap { |encoded| @latest_wait = [wait.dup, encoded] }
    end

    # `inputs` are pairs of strings.
    def initialize(guard, inputs, options)
      @native = guard.native
      @inputs = inputs
      @options = options
      @json = encode(options) unless options.empty?
    end

    def check = Verdict.read(Waiting.wait(@native.check(@inputs, @json)))

    def acquire(unmask: false)
      Events.follow_level
      first = @native.acquire(Permit.running.map(&:native), @inputs, @json)
      while (answer = Waiting.wait(first, unmask:)).is_a?(String)
        report(answer, first, unmask)
      end
      Permit.new(answer, @native)
    end

    def run(&work)
      raise InvalidInput, "run needs a block; acquire gives a permit without one" unless work

      Waiting.masked { acquire(unmask: true).cover(&work) }
    end

    # As {#run}, with a ticket of its own if it needs one and has none.
    def run_in_turn(&)
      @json = Values.encode({ **fields_of(@options), own_ticket: true }) if @native.is_ordered
      run(&)
    end

    private

    def encode(options)
      return Call.encode_wait(options[:wait]) if options.size == 1 && options.key?(:wait)

      Values.encode(fields_of(options))
    end

    def fields_of(options)
      unknown = (options.keys - OPTIONS).first
      raise InvalidInput, "unknown option #{unknown.inspect}; expected one of #{OPTIONS.join(", ")}" if unknown

      fields = options.compact
      fields[:fingerprint] &&= Values.binary(fields[:fingerprint], "fingerprint")
      fields[:reports] = true if fields.delete(:on_wait)&.then { |report| Values.callable(report, "on_wait") }
      fields
    end

    def report(refusal, operation, unmask)
      has_reported = false
      tell = proc { @options[:on_wait].call(Verdict.read(refusal)) }
      unmask ? Waiting.unmasked(&tell) : tell.call
      has_reported = true
    ensure
      operation.cancel unless has_reported
    end
  end
end
