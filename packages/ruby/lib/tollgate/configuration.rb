# frozen_string_literal: true

module Tollgate
  # What `Tollgate.configure` yields. Its settings are the arguments of {Gate#initialize}.
  # Changing one gives later calls a new gate.
  class Configuration
    # Limits that guards share by name.
    class Registry
      # @api private
      def initialize(&on_register)
        @on_register = on_register
      end

      # Takes the fields of a policy's named limit. Registering a name again changes it.
      def register(name, **fields)
        @on_register.call(name, fields)
        nil
      end
    end

    attr_reader :rate_limits, :semaphores

    # @api private
    def initialize
      @settings = {}
      @named = {}
      @making = Mutex.new
      @rate_limits = Registry.new { |name, fields| register(:register_rate_limit, name, fields) }
      @semaphores = Registry.new { |name, fields| register(:register_semaphore, name, fields) }
    end

    %i[store namespace policy store_timeout clock].each do |setting|
      define_method(setting) { @settings[setting] }

      define_method(:"#{setting}=") do |value|
        @making.synchronize do
          @gate = nil unless @settings.key?(setting) && @settings[setting] == value
          @settings[setting] = value
        end
      end
    end

    # @api private
    def gate = @gate || @making.synchronize { @gate ||= make_gate }

    # The store's URL may hold a password.
    def inspect = "#<#{self.class} namespace=#{namespace.inspect}>"

    private

    def register(method, name, fields)
      @making.synchronize do
        # The settings may not be complete yet, but a bad field is an error now.
        (@gate || Gate.new("memory:")).public_send(method, name, **fields)
        @named[[method, name.to_s]] = fields
      end
    end

    def make_gate
      gate = Gate.new(*@settings.slice(:store).values, **@settings.except(:store))
      @named.each { |(method, name), fields| gate.public_send(method, name, **fields) }
      gate
    end
  end
end
