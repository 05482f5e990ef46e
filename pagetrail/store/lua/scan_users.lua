-- One step of a scan for the users whose first hit is before a time.
local heads, chunks = unpack(KEYS)

local cursor, found = unpack(redis.call('HSCAN', heads, args.cursor, 'COUNT', 400))
local users = {}
for i = 1, #found, 2 do
  local user, hits, at = found[i], found[i + 1], HEADER_BYTES + 1
  local first, count = struct.unpack('<I4I2', hits, 11)
  if count > 0 then hits, at = redis.call('HGET', chunks, chunk_field(user, first)), 1 end
  if #hits > at and struct.unpack('<I6', hits, at) / 16 < args.before_ms then users[#users + 1] = user end
end
return {cursor, users}
