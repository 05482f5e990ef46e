"""Seeded, synthetic sites for the demo, tests and benchmarks."""
