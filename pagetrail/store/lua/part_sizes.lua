local sizes = {}
for i, part in ipairs(args.parts) do
  sizes[i] = {redis.call('HSTRLEN', KEYS[1], part), redis.call('STRLEN', KEYS[1 + i])}
end
return sizes
