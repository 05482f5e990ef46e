"""Three ways to measure lists against what visitors really did, each through the ranker that serves."""
