-- Sends pages' titles on their way again.
for i, page in ipairs(args.pages) do write_title(page, redis.call('HGET', KEYS[1 + i], page) or '') end
send_lists(KEYS[1])
