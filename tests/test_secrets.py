"""A password is never repeated, however it was mistyped."""

from pathlib import Path

import pytest
from cyclopts import CycloptsError
from pydantic import ValidationError

from pagetrail import PagetrailError
from pagetrail.settings import Settings, load_settings
from streamer.cli import app
from streamer.commands.usage import complaint


def test_settings_hide_passwords_but_pass_them_on():
    settings = Settings(kafka_password="s3cret", redis_url="redis://:s3cret@host")
    assert "s3cret" not in f"{settings} {settings!r}"
    assert Settings.model_validate_json(settings.model_dump_json(exclude_unset=True)) == settings


@pytest.mark.parametrize(
    "given", [{"kafka_brokers": "ann:s3cret@host:9092"}, {"kafka_pasword": "s3cret"}, {"kafka_password": ["s3cret"]}]
)
def test_a_refused_setting_is_not_repeated(given):
    with pytest.raises(ValidationError) as raw:
        Settings(**given)
    with pytest.raises(PagetrailError, match=next(iter(given))) as refusal:
        load_settings(given)
    assert "s3cret" not in f"{raw.value} {refusal.value}"


@pytest.mark.parametrize("value", ["s3cret", '"s3cret', r'"\s3cret"', '"s3cret" s3cret'])
def test_a_broken_settings_file_is_not_quoted(value):
    Path("pagetrail.toml").write_text(f"kafka_password = {value}\n")
    with pytest.raises(PagetrailError, match=r"pagetrail\.toml.*line 1") as refusal:
        load_settings({})
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("worker --kafka-pasword s3cret", "Did you mean --kafka-password?"),
        ("worker --redis-urll=redis://:s3cret@host", "--redis-urll. Did you mean --redis-url?"),
        ("worker --kafka-password two s3cret", "Too many arguments"),
        ("worker --kafka-password -s3cret", "--kafka-password requires an argument"),
        ("worker --kafka-brokers ann:s3cret@host:9092", "kafka_username"),
        ("worker -ps3cret", "-p is not"),
        ("worker --until-idle=s3cret", "--until-idle"),
        ("export s3cret", "Choose from"),
        ("--kafka-password=s3cret worker", "Unknown command"),
        ("wroker --kafka-password s3cret", '"wroker". Did you mean "worker"?'),
    ],
)
def test_a_wrong_command_line_is_explained_without_its_values(typed, advice):
    with pytest.raises(CycloptsError) as error:
        app.parse_args(typed, print_error=False, exit_on_error=False)
    assert advice in complaint(error.value) and "s3cret" not in complaint(error.value)


def test_help_shows_no_password(pagetrail, monkeypatch):
    monkeypatch.setenv("PAGETRAIL_KAFKA_PASSWORD", "s3cret")
    shown = pagetrail("worker", "--redis-url", "redis://:s3cret@host", "--help").stdout
    assert "--kafka-password" in shown and "s3cret" not in shown
