-- The first counting settings stay. Of the others the newer win, and a change of what is shown calls for new lists.
local meta = KEYS[1]
local counting, showing, keeping, changed_ms = unpack(args.recorded)

redis.call('HSETNX', meta, 'format', args.format)
redis.call('HSETNX', meta, 'born', args.token)
redis.call('HSETNX', meta, 'shards', args.shards)
redis.call('HSETNX', meta, 'counting', counting)
local showed, last_change = unpack(redis.call('HMGET', meta, 'showing', 'changed_ms'))
if changed_ms > tonumber(last_change or 0) then
  redis.call('HSET', meta, 'showing', showing, 'keeping', keeping, 'changed_ms', changed_ms)
  if showed and showed ~= showing then redis.call('HSET', meta, 'relist', args.token) end
end
