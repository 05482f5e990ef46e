-- Replaces a part's base and the start of its tail with their sum.
local bases, folds, tail = unpack(KEYS)
local summed_tail, base = ARGV[2], ARGV[3]

-- The tail is compared byte for byte: after a failover it can have the same length and other rows.
if (redis.call('HGET', folds, args.part) or '') ~= args.fold_read then return 0 end
if redis.call('GETRANGE', tail, 0, #summed_tail - 1) ~= summed_tail then return 0 end

local rest = redis.call('GETRANGE', tail, #summed_tail, -1)
if rest == '' then redis.call('DEL', tail) else redis.call('SET', tail, rest) end
redis.call('HSET', bases, args.part, base)
redis.call('HSET', folds, args.part, args.fold)
return 1
