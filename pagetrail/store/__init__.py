"""The one place that knows keys, byte layouts and Lua."""
