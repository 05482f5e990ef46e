from pathlib import Path

import yaml

from pagetrail.settings import load_settings
from streamer.cli import app

ROOT = Path(__file__).parent.parent


def read(name):
    return yaml.safe_load((ROOT / name).read_text())


def assert_accepted(arguments, environment, monkeypatch):
    command, _, _ = app.parse_args(arguments, exit_on_error=False)
    assert command.__name__ == arguments[0]
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert load_settings({}).model_fields_set == {"kafka_brokers", "redis_url"}


def test_the_compose_file_names_a_real_command_and_real_settings(monkeypatch):
    worker = read("docker-compose.yml")["services"]["worker"]
    assert_accepted(worker["command"], worker["environment"], monkeypatch)


def test_the_manifests_name_real_commands_and_real_settings(monkeypatch):
    kustomization = read("k8s/kustomization.yaml")
    environment = dict(literal.split("=") for literal in kustomization["configMapGenerator"][0]["literals"])
    for manifest in kustomization["resources"]:
        [container] = read(f"k8s/{manifest}")["spec"]["template"]["spec"]["containers"]
        assert_accepted(container["args"], environment, monkeypatch)
