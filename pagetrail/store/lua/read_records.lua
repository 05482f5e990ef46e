-- Puts users' records together from their heads and chunks. layout.py describes the bytes.
local heads, chunks = unpack(KEYS)
local HEADER_BYTES, CHUNK_HITS = 16, 64

local records, size = {}, 0
for i, head in ipairs(redis.call('HMGET', heads, unpack(args.users))) do
  local record, first, count = head or '', 0, 0
  if head then first, count = struct.unpack('<I4I2', head, 11) end
  if count > 0 then
    local fields, start = {}, first - first % CHUNK_HITS
    for chunk = 1, count do
      fields[chunk] = struct.pack('<I4', (start + (chunk - 1) * CHUNK_HITS) % 2 ^ 32) .. args.users[i]
    end
    local pieces = redis.call('HMGET', chunks, unpack(fields))
    table.insert(pieces, 1, string.sub(head, 1, HEADER_BYTES))
    table.insert(pieces, string.sub(head, HEADER_BYTES + 1))
    record = table.concat(pieces)
  end
  records[i], size = record, size + #record
  if size > REPLY_BYTES then break end
end
return records
