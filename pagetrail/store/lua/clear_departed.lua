-- Strikes off forgotten users whom the serving model does not have, and whom no running job can bring back.
local meta, lease, departed = unpack(KEYS)

if (redis.call('HGET', meta, 'model') or '') ~= args.model then return end
if (redis.call('GET', lease) or args.lease_token) ~= args.lease_token then return end
for _, entry in ipairs(args.departed) do
  if redis.call('HGET', departed, entry[1]) == entry[2] then redis.call('HDEL', departed, entry[1]) end
end
