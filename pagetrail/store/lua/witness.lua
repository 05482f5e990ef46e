return redis.call('SET', KEYS[1], args.who, 'NX', 'GET', 'EX', args.seconds) or args.who
