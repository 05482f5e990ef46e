local holder = redis.call('GET', KEYS[1])
if holder ~= args.token and (holder or not args.take) then return 0 end
if args.milliseconds == 0 then
  redis.call('DEL', KEYS[1])
else
  redis.call('SET', KEYS[1], args.token, 'PX', args.milliseconds)
end
return 1
