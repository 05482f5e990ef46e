-- Changes the catalogue or the pages that are gone, and notes what that asks of the lists. With a span, the changes are messages of the topic.
-- Returns the new fence, or 0 if no page left the lists, or nothing if the messages are not the next ones.
local meta, versions, closing, unannounced, offsets, counters, outbox, gone, token = unpack(KEYS, 1, 9)

-- Unlike hits, these depend on their order. So a worker that was overtaken must not apply them again.
if args.span then
  local partition, start, stop, last_record = unpack(args.span, 1, 4)
  local offset, earlier_record = string.match(redis.call('HGET', offsets, partition) or '0 ', '(%d+) (.*)')
  if tonumber(offset) ~= start then return false end
  redis.call('HSET', offsets, partition, string.format('%d %s', stop, last_record or earlier_record))
  if args.skipped > 0 then redis.call('HINCRBY', counters, 'rejected_catalogue', args.skipped) end
end

local closed_by = math.max(args.now_ms, tonumber(redis.call('HGET', meta, 'fence_ms') or 0))
local news = {}

local function put(part_key, key, part, new, closes, is_hide, time_ms)
  local old = redis.call('HGET', part_key, key) or ''
  if args.span then
    -- A change that was made without Kafka stands against older messages.
    local changed_ms = redis.call('HGET', unannounced, key)
    if changed_ms and tonumber(changed_ms) > time_ms then return end
    if changed_ms then redis.call('HDEL', unannounced, key) end
  elseif args.only_missing and old ~= '' then
    return
  else
    redis.call('HSET', unannounced, key, time_ms)
  end
  if old == new then return end

  set_fields(part_key, {key, new})
  if not is_hide then write_title(key, new) end
  local closed = tonumber(redis.call('ZSCORE', closing, key) or args.never)
  if closes < args.never then
    redis.call('ZADD', closing, closes, key)
  elseif closed < args.never then
    redis.call('ZREM', closing, key)
  end

  local added, removed = old == '' and not is_hide, new == '' and not is_hide
  redis.call('HSET', versions, part, args.token)
  news.catalogue = true
  if removed or (closes < closed and closes <= closed_by) then news.withdraw = true end
  if closes > closed_by and (added or closed <= closed_by) then news.reopen = true end
end

for i, change in ipairs(args.changes) do put(KEYS[9 + i], unpack(change)) end
for _, page in ipairs(args.gone or {}) do
  if redis.call('SADD', gone, page) == 1 then news.catalogue, news.withdraw = true, true end
end
for _, page in ipairs(args.back or {}) do
  if redis.call('SREM', gone, page) == 1 then news.catalogue, news.reopen = true, true end
end
-- A copy that readers can get in the same MGET as their lists.
if news.catalogue then redis.call('SET', token, args.token) end
send_lists(outbox)
for field in pairs(news) do redis.call('HSET', meta, field, args.token) end
if not news.withdraw then return 0 end
redis.call('HSET', meta, 'fence_ms', closed_by + 1)
return closed_by + 1
