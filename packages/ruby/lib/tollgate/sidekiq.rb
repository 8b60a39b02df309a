# frozen_string_literal: true

require "sidekiq"
require "sidekiq/api"
require "tollgate"
require "tollgate/jobs/sidekiq_client"
require "tollgate/jobs/sidekiq_server"

# Guards every Sidekiq worker that is {Lockable}, which loads this if Sidekiq has been loaded.
module Tollgate
  ::Sidekiq::Client.prepend(Jobs::SidekiqClient)
  # In clients too, for `perform_inline`.
  %i[configure_server configure_client].each do |side|
    ::Sidekiq.public_send(side) { |config| config.server_middleware { |chain| chain.add(Jobs::SidekiqServer) } }
  end
end
