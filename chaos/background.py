"""Work that goes on beside the faults."""

import threading
from contextlib import contextmanager


class Background:
    """Calls `step` again and again, in a thread, until the first error."""

    def __init__(self, step, rest_seconds):
        self._step, self._rest_seconds = step, rest_seconds
        self._stepping, self._stopped, self._error = threading.Lock(), threading.Event(), None
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()

    def close(self):
        self._stopped.set()
        self._thread.join(5)

    @contextmanager
    def paused(self):
        with self._stepping:
            yield

    def check(self):
        if self._error:
            raise self._error

    def _repeat(self):
        try:
            while not self._stopped.wait(self._rest_seconds):
                with self._stepping:
                    self._step()
        except Exception as error:
            self._error = error
