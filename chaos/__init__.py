"""Seeded faults under load against real servers, and a checker that recomputes the state from what Kafka holds."""


class Broken(Exception):
    """A promise does not hold."""
