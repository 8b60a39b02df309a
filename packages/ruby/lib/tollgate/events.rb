# frozen_string_literal: true

require "logger"

module Tollgate
  # The gate's events, which the extension keeps until one of Ruby's threads can log them.
  module Events
    LEVELS = { "ERROR" => :error, "WARN" => :warn, "INFO" => :info }.freeze

    class << self
      attr_writer :logger

      def logger
        @logger || (::Rails.logger if defined?(::Rails.logger)) || warnings
      end

      # Tells the bridge whether to keep the debug events of the step that is about to start.
      def follow_level = Native.want_debug(logger.debug?)

      def log
        events = Native.take_events or return
        JSON.parse(events).each { |event| say(LEVELS.fetch(event["level"], :debug), event["line"]) }
      end

      def say(level, line) = logger.public_send(level, "tollgate: #{line}")

      private

      def warnings
        @warnings ||= Logger.new($stderr, level: :warn)
      end
    end
  end
end
