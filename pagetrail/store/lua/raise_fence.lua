raise_field(KEYS[1], 'fence_ms', args.fence_ms)
