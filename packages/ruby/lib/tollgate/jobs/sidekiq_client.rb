# frozen_string_literal: true

module Tollgate
  module Jobs
    # Issues a job's ticket as it is pushed. Client middleware would not learn that a push had failed.
    module SidekiqClient
      def self.dispatcher_for(item)
        # A retry, a snooze or a scheduled job has been through here already.
        return if !item.is_a?(Hash) || item.key?("created_at") || !item["args"].is_a?(Array)
        return if Jobs.sidekiq_faked?

        job_class = item["class"]
        Jobs.dispatcher_of(job_class.is_a?(String) ? class_named(job_class) : job_class)
      end

      # A producer need not have the class.
      def self.class_named(name)
        Object.const_get(name)
      rescue NameError
        nil
      end

      def push(item)
        dispatcher = SidekiqClient.dispatcher_for(item) or return super
        # As the worker will get them, so that both find the same key.
        arguments = ::Sidekiq.load_json(::Sidekiq.dump_json(item["args"]))
        delay = item["at"] ? item["at"].to_f - Time.now.to_f : 0
        dispatcher.enqueue(arguments, item[ENVELOPE] || {}, delay) do |envelope|
          super(item.merge(ENVELOPE => envelope))
        end
      end

      # Jobs with tickets go one by one, in their order.
      def push_bulk(items)
        return super unless SidekiqClient.dispatcher_for(items)&.guard&.native&.has_tickets

        items["args"].each_with_index.filter_map do |arguments, index|
          at = items["at"].is_a?(Array) ? items["at"].fetch(index) : items["at"]
          push(items.except("at", "batch_size").merge({ "args" => arguments, "at" => at }.compact))
        end
      end
    end
  end
end
