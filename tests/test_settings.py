from pathlib import Path

import pytest

from pagetrail import PagetrailError
from pagetrail.settings import Settings, load_settings


def test_the_file_yields_to_the_environment_and_that_to_what_is_given(monkeypatch):
    Path("pagetrail.toml").write_text("list_length = 4\nmin_visitors = 5\ncluster_threshold = 0.5\n")
    monkeypatch.setenv("PAGETRAIL_MIN_VISITORS", "6")
    monkeypatch.setenv("PAGETRAIL_CLUSTER_THRESHOLD", "0.6")
    monkeypatch.setenv("PAGETRAIL_PRIVATE_PAGES", "/a, /b")
    settings = load_settings({"cluster_threshold": 0.7})
    assert (settings.list_length, settings.min_visitors, settings.cluster_threshold) == (4, 6, 0.7)
    assert settings.private_pages == ("/a", "/b")


def test_a_misspelt_name_gets_a_suggestion(monkeypatch):
    Path("pagetrail.toml").write_text("gap_minute = 4")
    with pytest.raises(PagetrailError, match=r"gap_minute in pagetrail\.toml is not a setting.*gap_minutes"):
        load_settings({})
    Path("pagetrail.toml").unlink()
    monkeypatch.setenv("PAGETRAIL_REDIS_ULR", "x")
    with pytest.raises(PagetrailError, match=r"PAGETRAIL_REDIS_ULR is not a setting.*redis_url"):
        load_settings({})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gap_minutes", 0),
        ("site", "a:{b}"),
        ("timezone", "Mars/Base"),
        ("min_share", "nan"),
        ("redis_url", "x:secret@y"),
    ],
)
def test_a_bad_value_is_named_but_not_repeated(name, value):
    with pytest.raises(PagetrailError, match=name) as refusal:
        load_settings({name: value})
    assert "secret" not in str(refusal.value)


def test_recorded_values_fill_only_what_was_not_given():
    settings = Settings(list_length=3).over({"list_length": 7, "min_visitors": 9})
    assert (settings.list_length, settings.min_visitors) == (3, 9)
    assert settings.over({"min_visitors": 2}).min_visitors == 2


def test_the_manual_names_every_setting():
    manual = (Path(__file__).parent.parent / "docs" / "settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []
