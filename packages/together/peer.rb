# frozen_string_literal: true

require "tollgate"

order, name, ticket = ARGV
guard = Tollgate::Gate.new.guard(name)
if order == "issue"
  puts guard.issue
  exit
end
begin
  guard.run(ticket:) do |permit|
    puts permit.fence || 0
    $stdout.flush
    $stdin.read
  end
rescue Tollgate::Refused
  exit 75
end
