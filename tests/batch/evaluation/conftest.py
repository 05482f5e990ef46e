import pytest

from batch.log import read_log_at
from pagetrail.settings import Settings
from pagetrail.store.memory import MemoryStore
from streamer.intake.loading import load


@pytest.fixture(scope="session")
def log_of():
    def log_of(hits, settings=None, level="page"):
        store = MemoryStore()
        load([hits], store, settings or Settings(), learns=False)
        return read_log_at(store, settings or Settings(), level)

    return log_of
