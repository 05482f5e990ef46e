"""Errors, sorted by what the caller should do."""


class PagetrailError(Exception):
    """A person has to act. The message is one line that says what was wrong, where, and what to do."""


class MissingTopic(PagetrailError):
    """A Kafka topic is neither there to be seen nor can it be created. Go on without it, if that is possible."""


class BadRequest(PagetrailError, ValueError):
    """What one caller asked for is wrong. Tell them, and go on with the others."""


class BadHit(BadRequest):
    """One hit cannot be read. Set it aside and go on with the rest."""


class Unavailable(PagetrailError):
    """A server is away or full, or has lost recent writes. Repeat the work later; repeating is always safe."""


class Full(Unavailable):
    """Redis has no room. Only what makes room can go on."""


class Moving(Unavailable):
    """A shard is between two nodes of a Cluster. Its keys can be read only one at a time."""
