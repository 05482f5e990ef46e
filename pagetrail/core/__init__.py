"""The algorithms: functions on arrays, with no clock, socket or global state."""
