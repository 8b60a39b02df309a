# frozen_string_literal: true

require "io/wait"
require "net/http"
require "pathname"
require "securerandom"
require "socket"
require "tmpdir"

# Servers, child processes and waiting, for every spec.
module Support
  ROOT = File.expand_path("../../..", __dir__)
  SHARED_STORES = %w[sqlite redis postgres].freeze
  # Long enough for a machine that is busy with other work.
  PATIENCE = 90

  # A process with pipes, in a group of its own.
  class Child
    attr_reader :pid

    def initialize(env, *command, **options)
      its_input, @input = IO.pipe
      @output, its_output = IO.pipe
      @pid = spawn(env, *command, in: its_input, out: its_output, pgroup: true, **options)
      @exit = Process.detach(@pid)
      [its_input, its_output].each(&:close)
    end

    def hear = (@output.gets&.chomp if @output.wait_readable(PATIENCE))

    def say(line = "") = @input.puts(line)

    def signal(name) = Process.kill(name, @pid)

    # Ends its input, and gives its exit code.
    def finish
      @input.close
      @exit.join(PATIENCE).value.exitstatus
    end

    def kill
      Process.kill("KILL", -@pid) if @exit.alive?
      @exit.join
    end
  end

  # A Redis or PostgreSQL of the specs' own. A Redis takes orders such as "suspend".
  class Server < Child
    attr_reader :url

    def self.all = (@all ||= [])

    def self.shared(kind) = ((@shared ||= {})[kind] ||= new(kind))

    def self.stop_all = all.each(&:finish)

    def initialize(kind)
      super({}, "#{ENV.fetch("TOLLGATE_TEST_PROGRAMS")}/test-server", kind)
      Server.all << self
      @url = hear or raise "#{kind} did not start"
    end

    def order(word)
      say(word)
      raise "the server did not #{word}" unless hear == word
    end
  end

  def log = (@log ||= StringIO.new)

  def children = (@children ||= [])

  def folder = (@folder ||= Dir.mktmpdir("tollgate"))

  def clock = (@clock ||= Tollgate::ManualClock.new(Time.utc(2030, 5, 15, 12)))

  # In memory and on the manual clock, until `use_store`.
  def gate = Tollgate.gate

  def configure(store:, clock: nil, namespace: "tollgate", store_timeout: 30)
    settings = { store:, clock:, namespace:, store_timeout: }
    Tollgate.configure { |config| settings.each { |name, value| config.public_send(:"#{name}=", value) } }
  end

  def url_of(store)
    { "memory" => "memory:", "sqlite" => "sqlite:#{folder}/state.db" }.fetch(store) { Server.shared(store).url }
  end

  # Moves to a namespace of the example's own, which child processes then find too.
  def use_store(store, url: url_of(store))
    namespace = SecureRandom.hex
    @child_env = { "TOLLGATE_STORE" => url, "TOLLGATE_NAMESPACE" => namespace, "TOLLGATE_STORE_TIMEOUT" => "30s" }
    configure(store: url, namespace:)
  end

  def start(*command, env: {}, **options)
    Child.new({ **@child_env.to_h, **env }, *command, **options).tap { |child| children << child }
  end

  def program(name) = File.join(__dir__, "programs", name)

  # A shell ignores Ctrl-C in its background jobs, and Ruby would inherit that.
  def start_ruby(name, *arguments) = start("env", "--default-signal", "ruby", program(name), *arguments)

  # Starts Puma on a socket that is listening already, and gives its URL.
  def start_puma(file, *flags)
    listener = TCPServer.new("127.0.0.1", 0)
    address = "127.0.0.1:#{listener.addr[1]}"
    env = { "PUMA_INHERIT_0" => "#{listener.fileno}:tcp://#{address}" }
    start("puma", "--bind", "tcp://#{address}", *flags, file, env:, out: "#{folder}/puma.log", listener => listener)
    listener.close
    URI("http://#{address}")
  end

  # Polls until the block gives something true, and gives that.
  def eventually(patience: PATIENCE, pause: 0.01)
    deadline = Time.now + patience
    until (result = yield)
      raise "gave up waiting" if Time.now > deadline

      sleep pause
    end
    result
  end

  def holders = gate.status.keys.sum(&:holder_count)

  def waiters = gate.status.keys.sum(&:waiter_count)

  def tickets_in_line = gate.status.keys.filter_map(&:ordered_lock).sum(&:ticket_count)

  # How the runs of a guard that keeps a history have ended, oldest first.
  def outcomes = gate.history.map(&:outcome).reverse

  def lockable(parent = Object, &) = Class.new(parent) { include Tollgate::Lockable }.tap { |it| it.class_eval(&) }
end
