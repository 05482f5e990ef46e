"""A process's peak memory, on Linux. That of `getrusage` cannot be reset, and starts at the parent's."""

from pathlib import Path


def reset_peak(process="self"):
    Path(f"/proc/{process}/clear_refs").write_text("5")


def peak_bytes(process="self"):
    return 1024 * int(Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0])
