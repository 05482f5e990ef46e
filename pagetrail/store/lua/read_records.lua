-- Puts users' records together from their heads and chunks. layout.py describes the bytes.
local heads, chunks = unpack(KEYS)
local HEADER_BYTES, CHUNK_HITS = 16, 64

local records, size = {}, 0
for i, user in ipairs(args.users) do
  local record = redis.call('HGET', heads, user) or ''
  if record ~= '' then
    local first, count = struct.unpack('<I4I2', record, 11)
    if count > 0 then
      local fields = {}
      for chunk = 0, count - 1 do
        fields[chunk + 1] = struct.pack('<I4', (first - first % CHUNK_HITS + chunk * CHUNK_HITS) % 2 ^ 32) .. user
      end
      local older = table.concat(redis.call('HMGET', chunks, unpack(fields)))
      record = string.sub(record, 1, HEADER_BYTES) .. older .. string.sub(record, HEADER_BYTES + 1)
    end
  end
  records[i], size = record, size + #record
  if size > REPLY_BYTES then break end
end
-- One string reaches Python faster than thousands.
return cmsgpack.pack(records)
