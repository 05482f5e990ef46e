-- Moves offsets past a batch, provided that Redis still has all that this worker wrote and all that came before.
local chain, offsets, last_records = unpack(KEYS)

if not chain_holds(chain) then return {'lost'} end
for _, span in ipairs(args.spans) do
  if tonumber(redis.call('HGET', offsets, span[1]) or 0) < span[2] then return {'behind'} end
end
for _, span in ipairs(args.spans) do
  redis.call('HSET', offsets, span[1], span[3])
  if span[4] ~= '' then redis.call('HSET', last_records, span[1], span[4]) end
end
extend_chain(chain)
return {'done'}
