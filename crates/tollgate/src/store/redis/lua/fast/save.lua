-- Writes what the fast path has left `unsaved`: a list of keys to drop, and the records that it has
-- decoded, each under its negated index in KEYS. A rule's part sets the `value` and `keep_until`.

local now, stored, pack = meta.now, meta.stored, struct.pack

local gone = #unsaved
for negated_index, record in pairs(unsaved) do
  if negated_index < 0 and record.is_changed then
    local kind, key, value, keep_until = record.kind, KEYS[-negated_index], nil, 0
    --- save
    if value and value ~= stored[-negated_index] then
      redis.call('SET', key, value, 'PXAT', meta.expiry(keep_until))
    elseif not value and stored[-negated_index] then
      redis.call('UNLINK', key)
    end
    stored[-negated_index] = value
  end
end
if gone > 0 then
  redis.call('UNLINK', unpack(unsaved))
end
