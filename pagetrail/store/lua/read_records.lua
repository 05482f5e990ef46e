-- Puts users' records together from their heads and chunks.
local heads, chunks = unpack(KEYS)

local records, size = {}, 0
for i, head in ipairs(redis.call('HMGET', heads, unpack(args.users))) do
  local record, first, count = head or '', 0, 0
  if head then first, count = struct.unpack('<I4I2', head, 11) end
  if count > 0 then
    local fields = {}
    for chunk = 1, count do fields[chunk] = chunk_field(args.users[i], first + (chunk - 1) * CHUNK_HITS) end
    local pieces = redis.call('HMGET', chunks, unpack(fields))
    table.insert(pieces, 1, string.sub(head, 1, HEADER_BYTES))
    table.insert(pieces, string.sub(head, HEADER_BYTES + 1))
    record = table.concat(pieces)
  end
  records[i], size = record, size + #record
  if size > REPLY_BYTES then break end
end
return records
