-- Points the site at a stored model, provided that it is whole and that its job still has the lease.
local meta, lease, model, old_model = unpack(KEYS)

if redis.call('GET', lease) ~= args.lease_token or redis.call('LLEN', model) ~= args.pieces then return 0 end
if (redis.call('HGET', meta, 'model') or '') ~= args.old_model then return 0 end
redis.call('PERSIST', model)
redis.call('HSET', meta, 'model', args.model)
-- Whoever is in the middle of reading the old one can finish.
redis.call('EXPIRE', old_model, 60)
return 1
