-- Chained, so that no offset passes a forget whose entry Redis has lost.
local chain, departed = unpack(KEYS)

if not chain_holds(chain) then return {'lost'} end
for _, user in ipairs(args.users) do redis.call('HSET', departed, user, args.next_link) end
extend_chain(chain)
return {'done'}
