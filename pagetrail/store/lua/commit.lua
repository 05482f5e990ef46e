-- Changes some timelines and all that follows from them, provided that each record is still the one that was read.
local chain, meta, counters, hold, heads, chunks, notes, unannounced = unpack(KEYS, 1, 8)
local marks, page_hits, texts, marked_pages, days, last_views = unpack(KEYS, 9, 14)

if not chain_holds(chain) then return {'lost'} end
if (redis.call('GET', hold) or '') ~= args.hold then return {args.hold == '' and 'held' or 'unheld'} end
local counting, rebuilding, floor = unpack(redis.call('HMGET', meta, 'counting', 'rebuilding', 'floor_ms'))
if rebuilding and args.hold == '' then return {'rebuilding'} end
if counting ~= args.counting then return {'resettled'} end
if args.oldest_ms < tonumber(floor or 0) then return {'expired', floor} end

local losers = {'conflict'}
for i, head in ipairs(redis.call('HMGET', heads, unpack(args.users))) do
  if version_of(head) ~= args.versions_read[i] then losers[#losers + 1] = args.users[i] end
end
if #losers > 1 then return losers end

local changed = {}
for i = 1, #args.heads / 2 do changed[i] = args.heads[2 * i - 1] end
set_fields(heads, args.heads)
set_fields(chunks, args.chunks)
set_fields(notes, args.notes)
call_all('SADD', marks, changed)
if args.unannounced then set_fields(unannounced, args.notes) end

for i = 2, #ARGV do redis.call('APPEND', KEYS[13 + i], ARGV[i]) end

-- The text of a page that lost its last hit goes when its list does, since the text names that list.
for i, page in ipairs(args.pages) do
  local hits = redis.call('HINCRBY', page_hits, page, args.page_hits[i])
  if hits == 0 then
    redis.call('HDEL', page_hits, page)
    redis.call('HDEL', last_views, page)
  elseif hits == args.page_hits[i] then
    redis.call('HSET', texts, page, args.page_texts[i])
  end
end
local later = {}
for first = 1, #args.viewed_pages, 6000 do
  local last = math.min(first + 5999, #args.viewed_pages)
  for i, stored in ipairs(redis.call('HMGET', last_views, unpack(args.viewed_pages, first, last))) do
    local viewed = args.viewed_ms[first + i - 1]
    if not stored or tonumber(stored) < tonumber(viewed) then
      later[#later + 1] = args.viewed_pages[first + i - 1]
      later[#later + 1] = viewed
    end
  end
end
call_all('HSET', last_views, later)
local page_marks = {}
for i, id in ipairs(args.marked_pages) do page_marks[2 * i - 1], page_marks[2 * i] = id, args.version end
call_all('HSET', marked_pages, page_marks)

add_to_fields(days, args.days)
add_to_fields(meta, args.totals)
add_to_fields(counters, args.counters)
raise_field(meta, 'newest_ms', args.newest_ms)
extend_chain(chain)
return {'done'}
