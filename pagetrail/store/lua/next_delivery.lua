-- Hands the oldest lists in an outbox to its one courier, with the time, and drops those that it has delivered.
local outbox, lease = unpack(KEYS)

local courier = redis.call('GET', lease)
if courier and courier ~= args.token then return {'busy'} end
if courier then redis.call('LPOP', outbox) end
local lists = redis.call('LINDEX', outbox, 0)
if not lists then
  redis.call('DEL', lease)
  return {'done'}
end
redis.call('SET', lease, args.token, 'EX', args.seconds)
return {'next', lists, redis.call('TIME')[1]}
