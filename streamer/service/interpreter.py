"""Setting Python up for a process that stays."""

import asyncio
import ctypes
import gc
import os
import platform
import signal
import sys
import threading

_M_ARENA_MAX = -8
_SECONDS_TO_STOP = 4.2


async def collect_garbage() -> None:
    """The collector goes by the number of objects. aiokafka leaves a few cycles that each hold a whole fetch."""
    gc.collect()


def tune_interpreter() -> None:
    # A batch is tens of thousands of objects without cycles, which the collector would otherwise walk many times.
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    # A thread that returns from a kernel or from Redis gets its turn sooner.
    sys.setswitchinterval(0.0002)
    # glibc gives each thread a heap that keeps its peak size. One for all saves about 100 MB.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def stop_on_signal() -> asyncio.Event:
    """A thread in a long batch cannot be interrupted, so past a deadline the process just ends. No write minds that."""
    stopped = asyncio.Event()

    def stop() -> None:
        stopped.set()
        deadline = threading.Timer(_SECONDS_TO_STOP, os._exit, [0])
        deadline.daemon = True
        deadline.start()

    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stop)
    return stopped
