-- Sets those fields of a hash that are still as they were read.
for _, entry in ipairs(args.read) do
  if (redis.call('HGET', KEYS[1], entry[1]) or '') == entry[2] then set_fields(KEYS[1], {entry[1], args.value}) end
end
