local entries = {}
for i, key in ipairs(args.keys) do entries[i] = redis.call('HGET', KEYS[i], key) or '' end
return entries
