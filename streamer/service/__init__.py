"""The worker: what it reads from Kafka, and the chores that it does meanwhile."""
