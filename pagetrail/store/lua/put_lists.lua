-- Stores lists on one node of a Cluster. Returns the positions of those that belong on another node by now.
if tonumber(redis.call('TIME')[1]) > args.deadline then return 'late' end
local elsewhere = {}
for i, list in ipairs(args.lists) do
  local reply = put_list(KEYS[1] and redis.call or redis.pcall, unpack(list))
  if type(reply) == 'table' and reply.err then elsewhere[#elsewhere + 1] = i - 1 end
end
return elsewhere
