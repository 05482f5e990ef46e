"""Publish page hits to Kafka, and read recommendations from Redis."""

from importlib import import_module
from typing import TYPE_CHECKING

from pagetrail.errors import BadHit, BadRequest, PagetrailError, Unavailable

if TYPE_CHECKING:
    from pagetrail.client.async_publisher import AsyncPublisher
    from pagetrail.client.async_recommender import AsyncRecommender
    from pagetrail.client.publisher import Publisher
    from pagetrail.client.recommender import Recommender
    from pagetrail.core.recommendation import Cluster, Recommendation

__all__ = [
    "AsyncPublisher",
    "AsyncRecommender",
    "BadHit",
    "BadRequest",
    "Cluster",
    "PagetrailError",
    "Publisher",
    "Recommendation",
    "Recommender",
    "Unavailable",
]

# Imported on first use, so that a producer never loads the Redis client, nor a reader Kafka's.
_MODULES = {
    "AsyncPublisher": "client.async_publisher",
    "AsyncRecommender": "client.async_recommender",
    "Publisher": "client.publisher",
    "Recommender": "client.recommender",
    "Cluster": "core.recommendation",
    "Recommendation": "core.recommendation",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'pagetrail' has no attribute {name!r}")
    return getattr(import_module(f"pagetrail.{_MODULES[name]}"), name)
