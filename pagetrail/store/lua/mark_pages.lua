-- Marks pages. Their texts come along, since a page may have no hit in this shard and its text names its list.
local marked_pages, texts = unpack(KEYS)

for i, id in ipairs(args.ids) do
  if args.texts[i] ~= '' then
    redis.call('HSET', marked_pages, id, args.mark)
    redis.call('HSETNX', texts, id, args.texts[i])
  end
end
