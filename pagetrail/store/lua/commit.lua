-- Changes some timelines and all that follows from them, provided that each record is still the one that was read.
local meta, chain, hold, heads, chunks, dirty, page_hits, texts, marked_pages, days = unpack(KEYS, 1, 10)

if not chain_holds(chain) then return {'lost'} end
if redis.call('EXISTS', hold) == 1 then return {'held'} end
local counting, rebuilding, newest = unpack(redis.call('HMGET', meta, 'counting', 'rebuilding', 'newest_ms'))
if rebuilding then return {'rebuilding'} end
if counting ~= args.counting then return {'resettled'} end

local losers = {'conflict'}
for i, head in ipairs(redis.call('HMGET', heads, unpack(args.users))) do
  if version_of(head) ~= args.versions_read[i] then losers[#losers + 1] = args.users[i] end
end
if #losers > 1 then return losers end

local changed = {}
for i = 1, #args.heads / 2 do changed[i] = args.heads[2 * i - 1] end
call_all('HSET', heads, args.heads)
call_all('SADD', dirty, changed)
for _, chunk in ipairs(args.chunks) do
  if chunk[2] == '' then redis.call('HDEL', chunks, chunk[1]) else redis.call('HSET', chunks, chunk[1], chunk[2]) end
end

for i = 2, #ARGV do redis.call('APPEND', KEYS[9 + i], ARGV[i]) end

-- The text of a page that lost its last hit goes when its list does, since the text names that list.
for i, page in ipairs(args.pages) do
  local hits = redis.call('HINCRBY', page_hits, page, args.page_hits[i])
  if hits == 0 then
    redis.call('HDEL', page_hits, page)
  elseif hits == args.page_hits[i] then
    redis.call('HSET', texts, page, args.page_texts[i])
  end
end
local marks = {}
for i, id in ipairs(args.marked_pages) do marks[2 * i - 1], marks[2 * i] = id, args.version end
call_all('HSET', marked_pages, marks)

for _, day in ipairs(args.days) do redis.call('ZADD', days, day, day) end
if args.newest_ms > tonumber(newest or 0) then redis.call('HSET', meta, 'newest_ms', args.newest_ms) end
redis.call('HINCRBY', meta, 'hits', args.hits)
redis.call('HINCRBY', meta, 'hits_added', args.hits_added)
extend_chain(chain)
return {'done'}
