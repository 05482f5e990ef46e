-- Any one command. Only within a script can it go through when Redis is full.
if args.command then redis.call(args.command, KEYS[1], unpack(args.values)) end
