# frozen_string_literal: true

require "rack"
require "tollgate"
require "tollgate/rack/protocol"
require "tollgate/rack/guard_middleware"
require "tollgate/rack/idempotency_middleware"

module Tollgate
  # Middleware for Rails, Sinatra or any other Rack application.
  module Rack
    # Gives the response that the middleware would, for a route that calls a guard itself.
    # It is `application/problem+json`, and shows no key or holder. Any other error is raised again.
    def self.response_to(error)
      data = Native::Failure.behind(error)&.response or raise error
      Protocol.response(data)
    end

    private_constant :Protocol, :HeldBody, :KeptBody
  end
end
