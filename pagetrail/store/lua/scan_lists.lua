-- One step of a scan of one server's lists. On a Cluster they are in many slots, which no MGET takes.
local cursor, keys = unpack(redis.call('SCAN', args.cursor, 'MATCH', args.pattern, 'COUNT', 500, 'TYPE', 'string'))
local bodies = {}
for i, key in ipairs(keys) do
  local body = redis.pcall('GET', key)
  bodies[i] = type(body) == 'string' and body or ''
end
return {cursor, keys, bodies}
