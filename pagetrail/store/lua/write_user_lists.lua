-- Writes users' lists and clears their marks, provided that record and basis are those that each list was made from.
local meta, heads, sequences, dirty, stale, outbox = unpack(KEYS, 1, 6)

local holds, lags = true, false
if args.basis then holds, lags = basis_holds(meta) end
if not holds then return 0 end
local current = redis.call('HMGET', heads, unpack(args.user))
local is_dirty = redis.call('SMISMEMBER', dirty, unpack(args.user))
local seconds = tostring(args.seconds)

local written, again, fresh, new_sequences = {}, {}, {}, {}
for i, user in ipairs(args.user) do
  if version_of(current[i]) == args.version[i] then
    -- Only a hit starts a list's life anew. While Redis is full that waits, since it may add a list.
    local body = ARGV[1 + i]
    local starts = is_dirty[i] == 1 and body ~= ''
    write_list(6, i, body, starts and not args.full and seconds or 'kept')
    if not (starts and args.full) then
      written[#written + 1] = user
      new_sequences[#new_sequences + 1] = user
      new_sequences[#new_sequences + 1] = args.sequence[i]
    end
    table.insert((args.stale[i] or lags and body ~= '') and again or fresh, user)
  end
end
send_lists(outbox)
set_fields(sequences, new_sequences)
call_all('SREM', dirty, written)
call_all('SREM', stale, fresh)
call_all('SADD', stale, again)
return 1
