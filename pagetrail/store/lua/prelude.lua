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

local function basis_holds(meta)
  local model, showing = unpack(redis.call('HMGET', meta, 'model', 'showing'))
  return (model or '') == args.basis[1] and (showing or '') == args.basis[2]
end
