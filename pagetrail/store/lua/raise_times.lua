-- Raises times that only ever rise, provided that Redis still has all that this writer wrote.
local chain, meta, days = unpack(KEYS)

if not chain_holds(chain) then return {'lost'} end
for field, ms in pairs(args.times) do raise_field(meta, field, ms) end
add_to_fields(days, args.days)
local floor, swept = unpack(redis.call('HMGET', meta, 'floor_ms', 'swept_ms'))
for _, day in ipairs(args.times.swept_ms and redis.call('HKEYS', days) or {}) do
  if day * 86400000 < tonumber(swept or 0) then redis.call('HDEL', days, day) end
end
extend_chain(chain)
return {'done', floor or 0, swept or 0}
