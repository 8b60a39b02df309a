# frozen_string_literal: true

module Tollgate
  # Turns Ruby's values into what the bridge takes. Every error names its field.
  module Values
    # Deeper than any field goes, so that a list which holds itself is an error.
    DEEPEST = 8
    # Strings in these say nothing of their bytes, as from Rack or under the C locale.
    UNLABELLED = [Encoding::BINARY, Encoding::US_ASCII].freeze
    LARGEST = (2**63) - 1

    class << self
      def encode(fields) = JSON.generate(plain(fields, nil, 0))

      # Makes an error that does not show the value, which may hold a password.
      def wrong_type(name, expected, value)
        InvalidInput.new("#{name}: expected #{expected}, not #{value.nil? ? "nil" : value.class}")
      end

      def text(value, name)
        value = value.name if value.is_a?(Symbol)
        raise wrong_type(name, "a string", value) unless value.is_a?(String)

        in_utf8(value) or raise InvalidInput, "#{name}: it is not valid Unicode"
      end

      def binary(value, name)
        raise wrong_type(name, "a string", value) unless value.is_a?(String)

        { base64: [value].pack("m0") }
      end

      def whole_number(value, name)
        raise wrong_type(name, "an integer", value) unless value.is_a?(Integer)
        return value if value.between?(0, LARGEST)

        raise InvalidInput, "#{name}: it is #{value.negative? ? "negative" : "too large"}"
      end

      def unix_time(value, name)
        raise wrong_type(name, "a Time, or seconds since 1970", value) unless value.is_a?(Time) || value.is_a?(Numeric)

        value.to_f
      end

      def callable(value, name)
        value.respond_to?(:call) ? value : raise(wrong_type(name, "a proc", value))
      end

      # Spells an input of a call.
      def input(value, name)
        spelled = value.is_a?(String) ? in_utf8(value) : spelling(value)
        return spelled if spelled

        place = "the input #{name.to_s.inspect}"
        raise InvalidInput, "#{place} is missing" if value.nil?
        return text(value, place) if value.is_a?(String)

        # Anything else has many spellings, such as 1 and 1.0, which would be different keys.
        raise wrong_type(place, "a string, symbol, integer, date, time or path", value)
      end

      private

      def in_utf8(string)
        return string if string.ascii_only?

        string = UNLABELLED.include?(string.encoding) ? string.dup.force_encoding("UTF-8") : string.encode("UTF-8")
        string if string.valid_encoding?
      rescue EncodingError
        nil
      end

      def spelling(value)
        return value.to_s if value.is_a?(Integer)
        return in_utf8(value.name) if value.is_a?(Symbol)
        return in_utf8(value.to_path) if value.respond_to?(:to_path)
        return time_in_utc(value.to_time) if value.is_a?(Time) || value.is_a?(DateTime)

        value.iso8601 if value.is_a?(Date)
      end

      # As JavaScript spells it in JSON, so that every language finds the same key.
      def time_in_utc(time) = time.getutc.iso8601((time.usec % 1000).zero? ? 3 : 6)

      def plain(value, path, depth)
        raise InvalidInput, "#{path}: it is nested too deeply" if depth > DEEPEST

        case value
        when nil, true, false then value
        when String, Symbol then text(value, path)
        when Hash then value.to_h { |name, item| field(name, item, path, depth + 1) }
        when Array then value.each_with_index.map { |item, at| plain(item, "#{path}[#{at}]", depth + 1) }
        else other(value, path)
        end
      end

      def field(name, value, path, depth)
        name = name.is_a?(Symbol) ? name.name : plain(name, "a name in #{path}", depth).to_s
        [name, plain(value, path ? "#{path}.#{name}" : name, depth)]
      end

      # `is_a?` also finds ActiveSupport's durations, which `case` does not.
      def other(value, path)
        return number(value, path) if value.is_a?(Numeric)
        return value.tzinfo.name if value.respond_to?(:tzinfo)

        hint = '; a key is a template such as "order:{order_id}"' if value.is_a?(Proc)
        spelling(value) or raise InvalidInput, "#{path}: it cannot be of type #{value.class}#{hint}"
      end

      def number(value, path)
        float = value.real? ? value.to_f : Float::NAN
        return "forever" if float == Float::INFINITY
        raise InvalidInput, "#{path}: it is too large, or is not a number" unless float.abs < LARGEST

        value.is_a?(Integer) ? value.to_i : float
      end
    end
  end
end
