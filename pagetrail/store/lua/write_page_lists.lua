-- Writes the trending list and pages' lists. A page stays marked if it was marked again in the meantime.
local meta, marked_pages, page_hits, texts, trending = unpack(KEYS, 1, 5)

if not basis_holds(meta) then return 0 end
redis.call('SET', trending, args.trending)
for i, list in ipairs(args.lists) do
  local id, mark, body = list[1], list[2], list[4]
  local latest_mark, gone = redis.call('HGET', marked_pages, id), redis.call('HEXISTS', page_hits, id) == 0
  -- Without a mark, another worker has been quicker.
  if latest_mark then
    if body == '' or gone then redis.call('DEL', KEYS[5 + i]) else redis.call('SET', KEYS[5 + i], body) end
  end
  if latest_mark == mark then
    redis.call('HDEL', marked_pages, id)
    if gone then redis.call('HDEL', texts, id) end
  end
end
return 1
