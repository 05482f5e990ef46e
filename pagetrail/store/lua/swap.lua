-- Sets a field of a hash if it is still as it was read.
if (redis.call('HGET', KEYS[1], args.field) or '') == args.read then set_fields(KEYS[1], {args.field, args.value}) end
