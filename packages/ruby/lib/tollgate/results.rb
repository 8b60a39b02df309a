# frozen_string_literal: true

require "tollgate/status"

# What checks, waits and endings give. sig/results.rbs says what each field means.
module Tollgate
  Window = Record.define(:key, :every, :limit, :remaining, :reset_after, algorithm: Symbol)
  Finish = Record.define(:recorded, :store_error, lease_lost: Symbol)
  TicketFields = Record.define(:key, :number)
  PausedFields = Record.define(:guard, :ticket)

  Verdict = Record.define(:message, :key, :holder, :bucket, :retry_after, :place, :ticket, :result, :result_too_large,
                          verdict: Symbol, reason: Symbol, rule: Symbol,
                          window: Window, windows: [Window], control: Control)

  # What a call would get now. Unless it would be admitted, it says which rule objects and why.
  class Verdict
    # @api private
    def self.build(data)
      windows = data.fetch(:windows, [])
      window = data[:window_index]&.then { |index| windows[index] }
      super({ **data, windows:, window:, result: result_in(data), result_too_large: data[:result_too_large] == true })
    end

    def self.result_in(data) = data[:result] || data[:result_base64]&.unpack1("m")
    private_class_method :result_in

    def admitted? = verdict == :admitted
  end
end
