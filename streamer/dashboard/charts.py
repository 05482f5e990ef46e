"""Vega, Vega-Lite and Vega-Embed as one script, from the package vl-convert."""

import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex

_BUNDLING = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


def charting_library() -> str:
    """Bundling takes two seconds and 150 MB. So another process does it, and it is kept as compiled kernels are."""
    kept = Path(__file__).parent / "__pycache__" / f"vega-{version('vl-convert-python')}.js"
    if kept.exists():
        return kept.read_text("utf-8")
    bundle = subprocess.check_output([sys.executable, "-P", "-c", _BUNDLING])
    with suppress(OSError):
        kept.parent.mkdir(exist_ok=True)
        (partial := kept.with_suffix(f".{token_hex(4)}")).write_bytes(bundle)
        partial.replace(kept)
    return bundle.decode()
