"""The compose file's and the manifests' commands, settings and probes as plain processes, and their monitoring."""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml

from pagetrail import Publisher
from scripts.redis_servers import single_redis
from scripts.servers import free_port
from streamer.cli import app
from tests.commands import started
from tests.serving import Server
from tests.sites import wait_for

ROOT = Path(__file__).parent.parent
ROLES = "worker", "batch", "api"
HITS = [
    {"user": user, "page": page, "time": 1_767_225_600 + 10 * at}
    for user in "abc"
    for at, page in enumerate(["/a", "/b"])
]


def read(name):
    return next(yaml.safe_load_all((ROOT / name).read_text()))


def get(port, path):
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}", timeout=20) as reply:
            return reply.status, reply.read().decode()
    except HTTPError as refusal:
        return refusal.code, refusal.read().decode()
    except (URLError, ConnectionError):
        return None, ""


class Pod(NamedTuple):
    process: object
    metrics_port: int
    port: int


@contextmanager
def pod(role, arguments, environment, redis_url, topic):
    """Only addresses, ports and the names that keep tests apart are changed."""
    metrics_port, port = free_port(), free_port()
    here = {"0.0.0.0": "127.0.0.1", "9100": str(metrics_port), "8080": str(port), "redis://redis:6379": redis_url}
    here |= dict.fromkeys(["kafka:9092", "kafka:19092"], topic.brokers) | dict.fromkeys(
        ["pagetrail", "page-hits"], topic.name
    )
    environment = {name: here.get(value, value) for name, value in environment.items()}
    with started(Path(f"{role}.log"), *(here.get(each, each) for each in arguments), **environment) as process:
        yield Pod(process, metrics_port, port)


def send_hits_and_read_a_list(api, token):
    server = Server(api.port, api.process)
    wait_for(lambda: server.call("GET", "/readyz").status == 200)
    assert server.call("POST", "/v1/hits", HITS).status == 401
    assert server.call("POST", "/v1/hits", HITS, token).status == 202
    wait_for(lambda: server.list(token, page="/a").pages == ["/b"])


def test_the_compose_file(settings, topic):
    services = read("docker-compose.yml")["services"]
    for _ in range(2):
        subprocess.run([sys.executable, *services["secrets"]["command"][1:]], check=True)
    [token] = re.findall(r'api_token = "(\w{48})"', Path("pagetrail.toml").read_text())
    assert all(port.startswith("127.0.0.1:") for each in services.values() for port in each.get("ports", ()))
    assert app.parse_args(services["traffic"]["command"], exit_on_error=False)[1].kwargs == {"synthetic": True}
    with ExitStack() as stack:
        pods = {
            role: stack.enter_context(
                pod(role, services[role]["command"], services[role]["environment"], settings.redis_url, topic)
            )
            for role in ROLES
        }
        for role, each in pods.items():
            _, _, *check = (
                part.replace("9100", str(each.metrics_port)) for part in services[role]["healthcheck"]["test"]
            )
            wait_for(lambda each=each: get(each.metrics_port, "/readyz")[0] == 200)
            subprocess.run([sys.executable, *check], check=True)
        send_hits_and_read_a_list(pods["api"], token)
        wait_for(lambda: "A new model serves" in pods["batch"].process.said())


def manifests_pod(role, redis_url, topic):
    literals = read("k8s/base/kustomization.yaml")["configMapGenerator"][0]["literals"]
    [container] = read(f"k8s/base/{role}.yaml")["spec"]["template"]["spec"]["containers"]
    secrets = {each["name"]: each["valueFrom"]["secretKeyRef"]["key"] for each in container.get("env", ())}
    return pod(role, container["args"], dict(each.split("=") for each in literals) | secrets, redis_url, topic)


def test_the_manifests_with_their_probes_logs_and_metrics(topic, tmp_path):
    [shared] = read("k8s/base/every-pod.yaml")["spec"]["template"]["spec"]["containers"]
    assert shared["ports"] == [{"name": "metrics", "containerPort": 9100}]

    def probed(each):
        return [
            get(each.metrics_port, shared[f"{kind}Probe"]["httpGet"]["path"])[0]
            for kind in ("startup", "liveness", "readiness")
        ]

    with single_redis() as redis, ExitStack() as stack:
        redis.kill()
        worker, api = (stack.enter_context(manifests_pod(role, redis.url, topic)) for role in ("worker", "api"))
        wait_for(lambda: probed(worker) == probed(api) == [200, 200, 503])
        redis.start()
        wait_for(lambda: probed(worker) == probed(api) == [200, 200, 200])
        send_hits_and_read_a_list(api, "api")
        wait_for(lambda: redis.client.hexists(f"{topic.name}:{{0}}:meta", "job_wanted_after"))
        batch = stack.enter_context(manifests_pod("batch", redis.url, topic))
        wait_for(lambda: "A new model serves" in batch.process.said())
        assert probed(batch) == [200, 200, 200] and "model" not in worker.process.said()

        with prometheus([worker, api, batch], tmp_path) as query:
            with Publisher() as publisher:
                publisher.hit("d", "/a")
            wait_for(lambda: [each["value"][1] for each in query("pagetrail_stored_hits")] == ["7"] * 3)
            wait_for(lambda: query("sum(pagetrail_hits_total) == 7 and max(pagetrail_workers) == 1"))
            panels = json.loads((ROOT / "monitoring/grafana.json").read_text())["panels"]
            shown = [target["expr"] for panel in panels for target in panel["targets"]]
            for expression in shown:
                wait_for(
                    lambda each=expression: query(each.replace("$site", topic.name).replace("$__rate_interval", "1m")),
                    10,
                )
            rules = [rule["expr"] for rule in read("monitoring/alerts.yml")["groups"][0]["rules"]]
            named = set(re.findall(r"\b(?:pagetrail|process)_\w+", " ".join(rules + shown)))
            assert len(named) > 15 and not [name for name in named if not query(name)]

        redis.kill()
        assert [probed(each) for each in (worker, api, batch)] == [[200, 200, 503]] * 3
        assert re.search(r'pagetrail_server_up\{server="redis".*\} 0', get(worker.metrics_port, "/metrics")[1])
    lines = [json.loads(line) for each in (worker, api, batch) for line in each.process.said().splitlines()]
    assert {line["level"] for line in lines} >= {"info", "warning"}
    assert worker.process.returncode == api.process.returncode == 0


@contextmanager
def prometheus(pods, folder):
    port, targets = free_port(), [f"127.0.0.1:{each.metrics_port}" for each in pods]
    scraping = [{"job_name": "pagetrail", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}]
    (folder / "prometheus.yml").write_text(yaml.dump({"scrape_configs": scraping}))

    def query(expression):
        status, text = get(port, f"/api/v1/query?{urlencode({'query': expression, 'time': time.time()})}")
        assert status in (None, 200, 503), text
        return json.loads(text)["data"]["result"] if status == 200 else []

    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        f"--web.listen-address=127.0.0.1:{port}",
        "--log.level=error",
    ]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            yield query
        finally:
            server.kill()


def test_the_alerts_fire_when_they_should_and_the_runbook_has_each():
    subprocess.run(["promtool", "check", "config", "prometheus.yml"], cwd=ROOT / "monitoring", check=True)
    subprocess.run(["promtool", "test", "rules", "alerts_test.yml"], cwd=ROOT / "monitoring", check=True)
    tests, runbook = ((ROOT / name).read_text() for name in ("monitoring/alerts_test.yml", "docs/runbook.md"))
    for rule in read("monitoring/alerts.yml")["groups"][0]["rules"]:
        assert f"alertname: {rule['alert']}" in tests and f"`{rule['alert']}`" in runbook
