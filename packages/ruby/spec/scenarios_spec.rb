# frozen_string_literal: true

# Carries out the steps of one of the bridge's scenarios.
class Scenario
  NOT_ARGUMENTS = %i[as do gives later permit raises says scope until].freeze
  # The arguments that come before the keywords, in their order.
  POSITIONAL = %i[rule ticket paused prefix name key length delay max actual].freeze
  LEAVING = { "error" => RuntimeError, "interruption" => Interrupt }.freeze

  def initialize(gate)
    @gate = gate
    # It keeps each permit too, since one that is collected is given back.
    @kept = {}
  end

  # Gives what happened, unless that is what the step expects.
  def take(written)
    step = filled_in(written)
    return start_later(step) if step[:later]

    result, raised = outcome(step)
    @kept[step[:as] || @kept.size] = result
    read_every_field(result)
    says_it = !step[:says] || (raised && result.message.include?(step[:says]))
    gives_it = !step.key?(:gives) || matches?(step[:gives], result)
    "#{written} gave #{result.inspect}" unless raised == step[:raises] && says_it && gives_it
  end

  private

  # So that the check of the signatures sees each.
  def read_every_field(value)
    value.each { |item| read_every_field(item) } if value.is_a?(Array)
    value.members.each { |name| read_every_field(value.public_send(name)) } if value.is_a?(Struct)
  end

  def start_later(step)
    @kept[step[:as]] = Thread.new { carry_out(step) }.tap { |thread| thread.report_on_exception = false }
    nil
  end

  def outcome(step)
    [carry_out(step), nil]
  rescue Tollgate::Error => e
    [e, e.class.name.delete_prefix("Tollgate::")]
  end

  def carry_out(step)
    gate = step[:scope] ? @gate.scoped(step[:scope]) : @gate
    arguments = step.except(*NOT_ARGUMENTS)
    return gate.public_send(step[:do], step[:name], **step[:fields]) if step[:fields]
    return on_permit(step[:permit], step[:do], arguments) if step[:permit]

    case step[:do]
    when "acquire", "check", "issue", "due" then call(gate, step[:do], **arguments)
    when "await" then step[:step].value
    when "set_override" then gate.set_override(step[:key], step[:limit], **arguments.except(:key, :limit))
    else ask(gate, step[:do], arguments)
    end
  end

  def call(gate, method, guard: nil, paused: nil, inputs: {}, **options)
    (paused ? gate.resume(paused) : gate.guard(guard)).public_send(method, inputs, **options)
  end

  def ask(target, method, arguments)
    target.public_send(method, *arguments.slice(*POSITIONAL).values, **arguments.except(*POSITIONAL))
  end

  def on_permit(permit, method, arguments)
    case method
    when "look" then permit
    when "leave" then leave(permit, LEAVING[arguments[:by]]&.new)
    when /\Aset_(.*)/ then permit.public_send(:"#{Regexp.last_match(1)}=", *arguments.values)
    else ask(permit, method, arguments)
    end
  end

  def leave(permit, error)
    permit.run { raise error if error }
    raise "the error was swallowed" if error
  rescue *LEAVING.values => e
    raise unless e.equal?(error)
  end

  def filled_in(value)
    case value
    when Hash then value.transform_values { |item| filled_in(item) }
    when Array then value.map { |item| filled_in(item) }
    when /\A\$(?!any)/ then value[1..].split(".").then { |name, *path| path.reduce(@kept.fetch(name), :public_send) }
    else value
    end
  end

  def matches?(pattern, actual)
    case pattern
    when "$any" then !actual.nil?
    when Hash then pattern.all? { |name, inner| matches?(inner, field_of(actual, name)) }
    when Array then pattern.size == actual.size && pattern.zip(actual).all? { |pair| matches?(*pair) }
    else pattern == (actual.is_a?(Symbol) ? actual.name : actual)
    end
  end

  def field_of(actual, name) = actual&.public_send(actual.respond_to?(:"#{name}?") ? :"#{name}?" : name)
end

RSpec.describe "the scenarios" do
  files = Dir["#{Support::ROOT}/crates/bridge/scenarios/*.json"]
  scenarios = files.flat_map { |file| JSON.parse(File.binread(file), symbolize_names: true).to_a }

  ["memory", *Support::SHARED_STORES].product(scenarios).each do |store, (name, steps)|
    # Bad input breaks the signatures on purpose.
    is_typed = store == "memory" && steps.none? { |step| step[:raises] == "InvalidInput" && step[:fields] }

    it "#{name} (#{store})", typed: is_typed do
      use_store(store)
      scenario = Scenario.new(gate)
      steps.each do |step|
        step[:until] ? eventually { scenario.take(step).nil? } : expect(scenario.take(step)).to(be_nil)
      end
    end
  end
end
