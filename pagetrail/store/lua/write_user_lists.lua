-- Writes users' lists and clears their marks, provided that record and basis are those that each list was made from.
local meta, heads, sequences, dirty, stale = unpack(KEYS, 1, 5)

if not basis_holds(meta) then return 0 end
local current = redis.call('HMGET', heads, unpack(args.user))
local is_dirty = redis.call('SMISMEMBER', dirty, unpack(args.user))
local seconds = tostring(args.seconds)

local written, again, fresh, with_sequence, without_sequence = {}, {}, {}, {}, {}
for i, user in ipairs(args.user) do
  local body, sequence = args.body[i], args.sequence[i]
  if version_of(current[i]) == args.version[i] then
    -- Only a hit starts a list's lifetime anew.
    if is_dirty[i] == 1 then
      redis.call('SET', KEYS[5 + i], body, 'EX', seconds)
    else
      redis.call('SET', KEYS[5 + i], body, 'XX', 'KEEPTTL')
    end
    written[#written + 1] = user
    table.insert(args.stale[i] and again or fresh, user)
    if sequence == '' then
      without_sequence[#without_sequence + 1] = user
    else
      with_sequence[#with_sequence + 1] = user
      with_sequence[#with_sequence + 1] = sequence
    end
  end
end
call_all('HSET', sequences, with_sequence)
call_all('HDEL', sequences, without_sequence)
call_all('SREM', dirty, written)
call_all('SREM', stale, fresh)
call_all('SADD', stale, again)
return 1
