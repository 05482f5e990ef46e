-- For a hash or a set, Redis estimates from a sample.
local bytes = 0
for _, key in ipairs(KEYS) do bytes = bytes + (redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 1000) or 0) end
return bytes
