-- Writes the trending list and pages' lists. A page stays marked if it was marked again in the meantime.
local meta, marked_pages, page_hits, texts, trending = unpack(KEYS, 1, 5)

if (redis.call('HGET', meta, 'model') or '') ~= args.model then return 0 end
redis.call('SET', trending, args.trending)
for i, list in ipairs(args.lists) do
  local id, mark, body = list[1], list[2], list[4]
  local gone = redis.call('HEXISTS', page_hits, id) == 0
  if body == '' or gone then redis.call('DEL', KEYS[5 + i]) else redis.call('SET', KEYS[5 + i], body) end
  if redis.call('HGET', marked_pages, id) == mark then
    redis.call('HDEL', marked_pages, id)
    if gone then redis.call('HDEL', texts, id) end
  end
end
return 1
