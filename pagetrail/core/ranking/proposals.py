"""What one method has to say about each of many users."""

from typing import NamedTuple

from pagetrail.core.arrays import Floats, Ints


class Proposals(NamedTuple):
    """User `i` has the entries from `starts[i]` to `starts[i + 1]`, each for a different page."""

    starts: Ints
    page: Ints
    strength: Floats
    """From 0 to 1."""
    source: Ints
    """The visited page behind the entry, or -2 less the cluster, or -1 for neither."""
