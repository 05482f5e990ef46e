-- Moves offsets past a batch, provided that Redis still has all that this worker wrote and all that came before.
local chain, offsets, last_records, counters = unpack(KEYS)

if not chain_holds(chain) then return {'lost'} end
for _, span in ipairs(args.spans) do
  if tonumber(redis.call('HGET', offsets, span[1]) or 0) < span[2] then return {'behind'} end
end
local is_news = #args.spans == 0
for _, span in ipairs(args.spans) do
  local partition, stop, last_record, resets = span[1], span[3], span[4], span[5]
  if resets or stop > tonumber(redis.call('HGET', offsets, partition) or -1) then
    is_news = true
    redis.call('HSET', offsets, partition, stop)
    if last_record then set_fields(last_records, {partition, last_record}) end
  end
end
if is_news then add_to_fields(counters, args.counters) end
extend_chain(chain)
return {'done'}
