import json
import tomllib
from pathlib import Path

import pytest

from benchmarks.sites import progressions
from pagetrail import Recommender


@pytest.fixture
def course():
    hits = progressions(120)
    rows = (f"{hits.users[user]},{hits.pages[page]},{ms}\n" for user, page, ms in zip(hits.user, hits.page, hits.time))
    Path("hits.csv").write_text("user,page,time\n" + "".join(rows))
    entries = (
        f"{page};On {page};part {int(page.split('/')[1][6:]) // 6};{page.split('/')[1]}\n" for page in hits.pages
    )
    Path("pages.csv").write_text("Page;Title;Theme;Subtheme\n" + "".join(entries))
    return "hits.csv"


def test_all_but_one_prints_its_table_and_figures_at_a_level_of_the_catalogue(pagetrail, course):
    options = "--catalogue", "pages.csv", "--level", "subtheme", "--basket", "user", "--plot", "figures.svg"
    table = pagetrail("evaluate", "all-but-one", course, *options).stdout
    assert "items 24" in table
    assert {line.split()[0] for line in table.splitlines()[4:]} == {"blend", "rules", "popular", "random"}
    assert all(
        label in Path("figures.svg").read_text() for label in ("Recommendations (N)", "Minimum support", "random")
    )


def test_last_sessions_reads_files_and_redis_alike(pagetrail, course, settings):
    from_file = pagetrail("evaluate", "last-sessions", course, "--json", "--plot", "figures.png").stdout
    results = json.loads(from_file)["results"]
    assert [(each["method"], each["n"]) for each in results[2:4]] == [("neighbours", 3), ("neighbours-unordered", 1)]
    assert results[0].keys() >= {"users", "precision", "recall", "f1", "precision_interval"}
    assert Path("figures.png").read_bytes().startswith(b"\x89PNG")
    pagetrail("import", course)
    assert pagetrail("evaluate", "last-sessions", "--json").stdout == from_file


def test_next_page_writes_the_predictions_that_it_scored(pagetrail, course):
    options = "--method", "next-step", "--json", "--predictions", "lists.jsonl", "--plot", "figures.html"
    [result] = json.loads(pagetrail("evaluate", "next-page", course, *options).stdout)["results"]
    lists = list(map(json.loads, Path("lists.jsonl").read_text().splitlines()))
    assert list(lists[0]) == ["method", "user", "time", "target", "pages"]
    assert result["hit_rate"] == sum(each["target"] in each["pages"] for each in lists) / result["queries"] > 0.9
    assert "<script src" not in Path("figures.html").read_text()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--plot", "figures"], ".png, .svg"),
        (["--predictions", "hits.csv"], "is to be read"),
        (["--predictions", "missing/lists.jsonl"], "Cannot write"),
        (["--level", "theme"], "No visited page has a theme"),
    ],
)
def test_a_slip_is_named(pagetrail, course, options, complaint):
    assert complaint in pagetrail("evaluate", "next-page", course, *options, status=1).stderr


def test_tune_adds_to_the_settings_file_and_keeps_the_rest(pagetrail, course):
    Path("pagetrail.toml").write_text('# Ours\nmin_share = 1\nmax_neighbours = 80\n\n[categories]\n"/a" = "b"\n')
    tuned = json.loads(pagetrail("tune", "--file", course, "--json").stdout)
    text = Path("pagetrail.toml").read_text()
    assert tuned["gain"]["value"] == pytest.approx(tuned["results"][1]["f1"] - tuned["results"][0]["f1"])
    assert tomllib.loads(text) == tuned["found"] | {"categories": {"/a": "b"}}
    assert "# Ours" in text
    assert f"min_share = {tuned['found']['min_share']} # was 1\n" in text
    assert "Wrote the current settings" in pagetrail("tune", "--file", course).stdout
    assert Path("pagetrail.toml").read_text() == text


def test_clusters_are_those_that_enough_neighbours_have_and_none_for_a_newcomer(pagetrail, course, settings):
    def exported(kind):
        return [list(json.loads(line).values()) for line in pagetrail("export", kind, "--json").stdout.splitlines()]

    pagetrail("pages", "load", "pages.csv")
    pagetrail("import", course)
    sequences, voters = exported("sequences"), [other for user, other, _ in exported("neighbours") if user == "u1"]
    votes = [cluster for user, _, cluster in sequences if user in voters]
    shares = {each: votes.count(each) / len(voters) for each in votes if votes.count(each) / len(voters) >= 0.3}
    new = sorted(
        shares.keys() - {cluster for user, _, cluster in sequences if user == "u1"}, key=lambda c: (-shares[c], c)
    )

    answer = pagetrail("recommend", "u1", "--clusters", "--json").stdout
    items = json.loads(answer)["items"]
    assert [(item["cluster"], item["score"]) for item in items] == [(cluster, shares[cluster]) for cluster in new] != []
    assert (len(items[0]["pages"]), items[0]["title"]) == (3, f"On {items[0]['page']}")
    assert (
        pagetrail("recommend", "u1", "--clusters", "--json", "--file", course, "--catalogue", "pages.csv").stdout
        == answer
    )
    with Recommender() as recommender:
        assert recommender.clusters("nobody") == recommender.clusters(pages=["/topic-1/text"]) == []
        assert len(recommender.clusters("u1")[0].pages) == 3
        pagetrail("pages", "hide", items[0]["page"])
        assert recommender.clusters("u1")[0].pages == items[0]["pages"][1:]
