"""Schemathesis against a server of its own, with a token and without. A 5xx or a reply out of shape fails it."""

import subprocess
import sys
import tempfile
from pathlib import Path

from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from scripts.servers import free_port
from streamer.demo.private_redis import private_redis
from streamer.intake.loading import load
from streamer.synthetic.news import Shape, synthetic_hits
from tests.serving import ADMIN, AS_A_NEW_PROGRAM, TOKENS, serving

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def main():
    with private_redis(free_port()) as url, tempfile.TemporaryDirectory() as folder:
        settings = Settings(redis_url=url, categories=[r"/*/* => \1"])
        load([synthetic_hits(Shape(hits=20_000, users=1000, pages=500))], RedisStore(settings), settings)
        with serving(AS_A_NEW_PROGRAM, redis_url=url, public_rate=10_000, **TOKENS) as server:
            program = Path(sys.executable).with_name("schemathesis")
            command = [program, "run", f"{server.url}/openapi.json", "--checks", CHECKS, *sys.argv[1:]]
            for options in ["--header", f"Authorization: Bearer {ADMIN}"], []:
                subprocess.run([*command, *options], cwd=folder, check=True)


if __name__ == "__main__":
    main()
