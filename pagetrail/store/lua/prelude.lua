-- Stands before every script. A script gets its arguments as one MessagePack map, which Redis unpacks in C.
-- Large strings follow as arguments of their own, since Lua hashes every byte of each string that it makes.
-- Nothing in Redis rolls back, so each script makes all its checks before its first write.
local args = cmsgpack.unpack(ARGV[1])

-- A reply stops growing here, so that readers never wait long behind a script.
local REPLY_BYTES = 1048576

-- Runs a write on any number of values, or none. Lua unpacks fewer than 8,000 at once.
local function call_all(command, key, values)
  for first = 1, #values, 6000 do
    redis.call(command, key, unpack(values, first, math.min(first + 5999, #values)))
  end
end

-- Sets fields of a hash, given as field, value, field, value. An empty value deletes its field.
local function set_fields(key, values)
  local kept, deleted = {}, {}
  for i = 1, #values, 2 do
    if values[i + 1] == '' then
      deleted[#deleted + 1] = values[i]
    else
      kept[#kept + 1] = values[i]
      kept[#kept + 1] = values[i + 1]
    end
  end
  call_all('HSET', key, kept)
  call_all('HDEL', key, deleted)
end

local function add_to_fields(key, amounts)
  for field, amount in pairs(amounts) do redis.call('HINCRBY', key, field, amount) end
end

local function raise_field(key, field, number)
  if number > tonumber(redis.call('HGET', key, field) or 0) then redis.call('HSET', key, field, number) end
end

-- layout.py describes the bytes of a record.
local HEADER_BYTES, CHUNK_HITS = 16, 64

local function chunk_field(user, position)
  return struct.pack('<I4', (position - position % CHUNK_HITS) % 2 ^ 32) .. user
end

local function version_of(head)
  return head and string.sub(head, 3, 10) or ''
end

-- A writer's chain is a random token that each of its writes replaces. If Redis loses one of them, the token differs.
local function chain_holds(key)
  return (redis.call('GET', key) or '') == args.last_link
end

local function extend_chain(key)
  redis.call('SET', key, args.next_link, 'EX', 86400)
end

-- Also returns whether the model is an earlier one.
local function basis_holds(meta)
  local model, showing, fence = unpack(redis.call('HMGET', meta, 'model', 'showing', 'fence_ms'))
  local lags = (model or '') ~= args.basis[1]
  return (args.basis[4] or not lags) and (showing or '') == args.basis[2] and tonumber(fence or 0) <= args.basis[3], lags
end

-- A life is seconds, 'forever', or 'kept' to replace only a list that is there. An empty body deletes the list.
-- A title travels as lists do, and has its page as a field.
local function put_list(call, key, body, life, field)
  if field and body == '' then return call('HDEL', key, field) end
  if field then return call('HSET', key, field, body) end
  if body == '' then return call('DEL', key) end
  if life == 'kept' then return call('SET', key, body, 'XX', 'KEEPTTL') end
  if life == 'forever' then return call('SET', key, body) end
  return call('SET', key, body, 'EX', life)
end

-- Lists are named by the last of KEYS. On a Cluster they are in other slots, so they are named by args.far_keys,
-- and wait in the shard's outbox.
local waiting_lists = {}

local function write_list(own_keys, number, body, life)
  if args.far_keys then
    waiting_lists[#waiting_lists + 1] = {args.far_keys[number], body, life}
  else
    put_list(redis.call, KEYS[own_keys + number], body, life)
  end
end

local function write_title(page, entry)
  local title = {args.titles, entry == '' and '' or cjson.decode(entry)[1], 'forever', page}
  if args.far then waiting_lists[#waiting_lists + 1] = title else put_list(redis.call, unpack(title)) end
end

local function send_lists(outbox)
  if #waiting_lists > 0 then redis.call('RPUSH', outbox, cmsgpack.pack(waiting_lists)) end
end
