import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from batch.exports import EXPORTS
from scripts.servers import free_port
from streamer.commands.reading import Kind
from streamer.intake.loading import load
from tests.sites import START_MS, assert_exact, columns, message, read_list, site_hits, visits
from tests.slow import Hit


@pytest.fixture
def hits(store, settings):
    hits = site_hits(3000)
    load([columns(hits)], store, settings)
    return hits


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_exported_hits_import_as_they_were(pagetrail, store, form):
    users = ["=cmd()", "'=x", "-5", " 007", 'a,"b"\r\nc']
    hits = [hit for user in users for hit in visits(user, "/é", "@x")] + [Hit("u", "/gone", START_MS + 1, 404)]
    Path("hits").write_bytes(b"\n".join([*map(message, hits), b"{oops"]))
    said = pagetrail("import", "hits", "--site", store.keys.trending.replace(":", "-")).stdout
    assert "hits:12: not valid JSON" in said and "11 hits kept, 1 dropped" in said

    command = [sys.executable, "-m", "streamer", "export", "hits", "--format", form]
    Path("export").write_bytes(subprocess.check_output([*command, "--site", store.keys.trending.replace(":", "-")]))
    if form == "csv":
        cells = {cell for row in csv.reader(io.StringIO(Path("export").read_text())) for cell in row}
        assert not any(cell.startswith(("=", "@")) for cell in cells)
    pagetrail("import", "export")
    assert_exact(store, hits)


def test_recommend_status_batch_and_verify(pagetrail, store, hits):
    user, page = hits[-1][:2]
    stored = json.loads(pagetrail("recommend", user, "-n", 3, "--json").stdout)["items"]
    assert [item["page"] for item in stored] == json.loads(read_list(store, user))["pages"][:3]
    assert stored[0].keys() == {"page", "score", "reason", "because", "title"}
    assert page in pagetrail("recommend", "--page", page, "--method", "next-step", "--explain").stdout

    model = store.state().model
    assert json.loads(pagetrail("batch", "--json", "--cluster-threshold", 1).stdout)["clusters"] == 0
    status = json.loads(pagetrail("status", "--json").stdout)
    assert (status["hits"], status["model"]["id"]) == (3000, store.state().model) != (3000, model)
    assert "3,000" in pagetrail("status").stdout

    assert "agree" in pagetrail("verify").stdout
    store.redis.call("HINCRBY", store.keys.meta, "hits", 1)
    assert json.loads(pagetrail("verify", "--json", status=1).stdout)["ok"] is False
    pagetrail("rebuild")
    assert_exact(store, hits)


def test_every_export_can_be_asked_for():
    assert {*get_args(Kind), "related with titles"} == set(EXPORTS)


@pytest.mark.parametrize("command", [["worker"], ["status"], ["recommend", "u"], ["batch"], ["import", "hits"]])
def test_an_unreachable_redis_is_one_line_without_the_password(pagetrail, command):
    Path("hits").write_bytes(message(Hit("u", "/a", START_MS)))
    port = free_port()
    [line] = pagetrail(*command, "--redis-url", f"redis://:secret@127.0.0.1:{port}", status=1).stderr.splitlines()
    assert f"Cannot reach Redis at 127.0.0.1:{port}" in line and "secret" not in line


@pytest.mark.parametrize("command", [["worker"], ["publish", "hits"]])
def test_an_unreachable_kafka_is_one_line(pagetrail, settings, command):
    Path("hits").write_bytes(message(Hit("u", "/a", START_MS)))
    [line] = pagetrail(*command, "--kafka-brokers", f"127.0.0.1:{free_port()}", status=1).stderr.splitlines()
    assert "Cannot reach Kafka at 127.0.0.1" in line


@pytest.mark.parametrize(
    ("option", "advice"),
    [(["--cluster-treshold", 1], "--cluster-threshold"), (["--redis-url", ":secret@x"], "redis://")],
)
def test_a_wrong_option_is_one_line_with_advice(pagetrail, option, advice):
    [line] = pagetrail("batch", *option, status=1).stderr.splitlines()
    assert advice in line and "secret" not in line


def test_a_file_without_hits_is_an_error_and_records_nothing(pagetrail, store):
    Path("hits").write_text("user,page,time\nu,/a,01/02/2026\n")
    assert "hits:2: time '01/02/2026'" in pagetrail("import", "hits", status=1).stderr
    assert "no such file" in pagetrail("import", "missing", status=1).stderr
    assert not store.state().recorded.counting
