# frozen_string_literal: true

# Loads Sidekiq only after a class has become Lockable.

require "active_support/core_ext/string/inflections"
require "tollgate"

class Late
  include Tollgate::Lockable
  with_lock { "k" }
  require "sidekiq"
  include Sidekiq::Worker

  def perform = exit(false)
end

begin
  Late.guarded { Late.perform_inline }
rescue Tollgate::Refused
  exit
end
