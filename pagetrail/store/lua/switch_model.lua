-- Points the site at a stored model, provided that it is whole and that its job, if it has one, still has the lease.
local meta, lease, model, old_model = unpack(KEYS)

if redis.call('LLEN', model) ~= args.pieces then return 'refused' end
if args.lease_token ~= '' and redis.call('GET', lease) ~= args.lease_token then return 'refused' end
if (redis.call('HGET', meta, 'model') or '') ~= args.old_model then return 'overtaken' end
redis.call('PERSIST', model)
redis.call('HSET', meta, 'model', args.model)
redis.call('UNLINK', old_model)
return 'done'
