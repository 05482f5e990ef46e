if args.at_least then
  for field, total in pairs(args.counts) do raise_field(KEYS[1], field, total) end
else
  add_to_fields(KEYS[1], args.counts)
end
if args.expires then redis.call('EXPIREAT', KEYS[1], args.expires) end
