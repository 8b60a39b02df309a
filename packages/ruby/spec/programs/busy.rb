# frozen_string_literal: true

# Holds a lock while a C function keeps the interpreter's lock, until it reads a byte.

require "fiddle"
require "tollgate"

types = [Fiddle::TYPE_INT, Fiddle::TYPE_VOIDP, Fiddle::TYPE_SIZE_T]
read = Fiddle::Function.new(Fiddle::Handle::DEFAULT["read"], types, Fiddle::TYPE_SSIZE_T, need_gvl: true)
$stdout.sync = true
Tollgate::Gate.new.guard("g", lock: { key: "k", ttl: 3 }).run do |permit|
  puts "holding"
  read.call(0, +" ", 1)
  puts "lost: #{permit.lost?}"
end
