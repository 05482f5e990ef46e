-- Writes the trending list and pages' lists. A page stays marked if it was marked again in the meantime.
local meta, marked_pages, page_hits, texts, outbox = unpack(KEYS, 1, 5)

if args.basis and not basis_holds(meta) then return 0 end
if args.trending then write_list(5, 1, args.trending, 'forever') end
for i, list in ipairs(args.lists) do
  local id, mark, body = list[1], list[2], list[4]
  local latest_mark = redis.call('HGET', marked_pages, id)
  -- Without a mark, another worker has been quicker. Without a trending list, the marks have only been handed on.
  if latest_mark and args.trending then write_list(5, 1 + i, body, 'forever') end
  if latest_mark == mark then
    redis.call('HDEL', marked_pages, id)
    if redis.call('HEXISTS', page_hits, id) == 0 then redis.call('HDEL', texts, id) end
  end
end
send_lists(outbox)
return 1
