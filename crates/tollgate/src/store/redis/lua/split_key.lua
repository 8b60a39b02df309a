-- Gives the word for a record's kind, without any `meta:`, and the key that follows it.
return function(key)
  local word, rest = key:match('^([%l_]+):(.*)$', #ARGV[1] + 1)
  if word == 'meta' then
    return rest:match('^([%l_]+):(.*)$')
  end
  return word, rest
end
