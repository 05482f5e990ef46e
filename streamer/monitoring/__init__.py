"""Metrics and probes, for a process that stays."""
