-- Notes that the topic lacks one part of the catalogue.
local unannounced, part = unpack(KEYS)

for _, key in ipairs(redis.call('HKEYS', part)) do redis.call('HSETNX', unannounced, key, args.time_ms) end
