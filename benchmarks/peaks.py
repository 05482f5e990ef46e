"""This process's peak memory, on Linux. That of `getrusage` cannot be reset, and starts at the parent's."""

from pathlib import Path


def reset_peak():
    Path("/proc/self/clear_refs").write_text("5")


def peak_bytes():
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
