"""Waiting on conditions."""

import time

from chaos import Broken


def soon(condition, seconds):
    """The condition's first true value, or its last false one."""
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


def insist(condition, what, seconds=90):
    if not soon(condition, seconds):
        raise Broken(f"Waited {seconds} s in vain for {what}.")
