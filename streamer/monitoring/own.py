"""What a process counts of its own work."""

from prometheus_client import Counter, Histogram

HITS = Counter("pagetrail_hits", "Hits that this worker has taken from Kafka into Redis")
COMMITS = Histogram(
    "pagetrail_commit_seconds",
    "How long a batch of hits took to store, with its lists unless in a backlog",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
REQUESTS = Histogram(
    "pagetrail_http_request_seconds",
    "How long the HTTP API took to answer",
    ["route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
