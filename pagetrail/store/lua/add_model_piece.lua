-- Until the switch a model has an expiry, so a job that dies leaves nothing behind.
redis.call('RPUSH', KEYS[1], ARGV[2])
redis.call('EXPIRE', KEYS[1], 600)
