"""The one HTML page of the dashboard and the report. It loads nothing, and no script but its own may run in it."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import Any

import orjson

from streamer.dashboard.charts import charting_library

_SCRIPTS = "parts", "overview", "clusters", "rules", "pitfalls", "groups", "quality", "live", "app"


def page(data: Mapping[str, Any] | None) -> bytes:
    """Without data, it asks its server for them."""

    def source(name: str) -> str:
        return (files("streamer.dashboard") / name).read_text("utf-8")

    scripts = {"library": charting_library(), "script": "".join(source(f"{name}.js") for name in _SCRIPTS)}
    hashes = (f"'sha256-{b64encode(hashlib.sha256(each.encode()).digest()).decode()}'" for each in scripts.values())
    policy = f"default-src 'none'; script-src {' '.join(hashes)}; style-src 'unsafe-inline'; img-src data:"
    policy += "; base-uri 'none'; form-action 'none'" + "; connect-src 'self'" * (data is None)
    document = orjson.dumps(data).decode().replace("<", "\\u003c")
    return (
        Template(source("page.html"))
        .substitute(scripts, policy=policy, style=source("style.css"), data=document)
        .encode()
    )
