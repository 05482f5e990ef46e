-- Reads what is new in parts of the ledger: the end of the tail, or everything if the part was folded or set back.
local bases, folds = KEYS[1], KEYS[2]

local reads, size = {}, 0
for i, place in ipairs(args.places) do
  local part, tail, from, seen = place[1], KEYS[2 + i], place[3], place[4]
  local fold, base = redis.call('HGET', folds, part) or '', false
  if fold ~= place[2] or (from > 0 and redis.call('GETRANGE', tail, from - #seen, from - 1) ~= seen) then
    base, from = redis.call('HGET', bases, part) or '', 0
  end
  reads[i] = {fold, base, redis.call('GETRANGE', tail, from, -1)}
  size = size + #(base or '') + #reads[i][3]
  if size > REPLY_BYTES then break end
end
return reads
