# frozen_string_literal: true

require "active_job"
require "tollgate/rack"

# Finds what the installed gem makes public: all that Ruby shows, but for what is marked `@api private`.
module PublicApi
  PARAMETERS = { req: "%s", opt: "%s = ...", rest: "*%s", keyreq: "%s:", key: "%s: ...", keyrest: "**%s",
                 block: "&%s" }.freeze

  class << self
    def listing
      job = Class.new(ActiveJob::Base) { include Tollgate::Lockable }
      lines = modules.flat_map { |owner| lines_of(owner) }
      lines += methods_of(job).map { |method| "(a Lockable ActiveJob)##{signature(method)}" }
      lines += Tollgate.const_get(:Call)::OPTIONS.sort.map { |name| "(a call's option) #{name}:" }
      "#{[*lines, *declared_keywords].join("\n")}\n"
    end

    def modules(outer = Tollgate) = [outer, *constants_of(outer).values.grep(Module).flat_map { |it| modules(it) }]

    # With those that it has from a private module.
    def methods_of(owner)
      others = modules - [owner]
      names = owner.public_instance_methods + (owner.private_instance_methods & [:initialize])
      methods = names.sort.map { |name| owner.instance_method(name) }
      methods.select { |method| supported?(method) && !others.include?(method.owner) }
    end

    def fields_of(owner) = owner < Struct ? owner.members.sort : []

    private

    # Ruby itself shows no names behind a `**`.
    def declared_keywords
      Dir["#{Gem.loaded_specs.fetch("tollgate").full_gem_path}/sig/*.rbs"].flat_map do |file|
        File.read(file).scan(/def (\S+): (.*)/).filter_map do |name, types|
          keywords = types.scan(/\w+:(?= )/).uniq.sort
          "(declared in #{File.basename(file)}) #{name}(#{keywords.join(", ")})" if keywords.any?
        end
      end
    end

    def constants_of(owner) = owner.constants(false).sort.to_h { |name| [name, owner.const_get(name)] }

    def lines_of(owner)
      values = constants_of(owner).reject { |_, value| value.is_a?(Module) }
      [
        heading(owner),
        *values.map { |name, value| "#{owner}::#{name}: #{value.class}" },
        *methods_of(owner.singleton_class).map { |method| "#{owner}.#{signature(method)}" },
        *fields_of(owner).map { |name| "#{owner}##{name}" },
        *methods_of(owner).map { |method| "#{owner}##{signature(method)}" }
      ]
    end

    def heading(owner)
      return "module #{owner}" unless owner.is_a?(Class)

      parent = owner.ancestors.drop(1).grep(Class).find(&:name)
      mixins = (owner.included_modules & modules).map { |mixin| ", with #{mixin}" }
      "class #{owner} < #{parent}#{mixins.join}"
    end

    def signature(method)
      parameters = method.parameters.map { |kind, name| format(PARAMETERS.fetch(kind), name.to_s.delete("*&")) }
      "#{method.name}(#{parameters.join(", ")})"
    end

    def supported?(method)
      file, line = method.source_location
      is_ours = file&.start_with?(Gem.loaded_specs.fetch("tollgate").full_gem_path)
      is_ours && method.name != :inspect && !File.readlines(file)[line - 2].include?("@api private")
    end
  end
end
