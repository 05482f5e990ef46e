"""The report and the live dashboard, in headless Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from pagetrail.core.catalogue import Entry
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from streamer.intake.loading import load
from streamer.synthetic.help_desk import GOAL, with_help_desk
from streamer.synthetic.news import Shape, synthetic_hits
from tests import commands
from tests.serving import ADMIN, TOKENS, serving
from tests.sites import START_MS, columns, exported, visits

MARKUP = "</script><img src=x onerror=\"document.title='run'\">"
VIEWS = "overview", "clusters", "rules", "pitfalls", "groups", "quality"
USER = "ann/<b>é#?%"


@pytest.fixture(scope="module")
def site(redis_url):
    given = {"redis_url": redis_url, "site": "surveyed"}
    settings = Settings(**given, goals=[GOAL], categories=[r"/*/* => \1"], min_clusters=4)
    store = RedisStore(settings)
    hits = with_help_desk(synthetic_hits(Shape(hits=60_000, users=4000, pages=1200, days=5)), pitfalls=True)
    hits.pages[hits.pages.index("/help/billing")] = f"/help/{MARKUP}"
    hits.users[:] = [f"person-{user}" for user in hits.users]
    own = [
        hit for day in range(9) for hit in visits(USER, "/help", "/my/person-ann", start_ms=START_MS + day * 7_200_000)
    ]
    own += [hit for browser in "abcdef" for hit in visits(f"person-{browser}", "/help", "/account/person-ann")]
    store.catalogue.put({"/help": Entry(f"Help {MARKUP}")}, 1)
    load([hits, columns(own)], store, settings)
    yield given, store
    store.close()


def run(given, *arguments):
    result = commands.run(*arguments, *(f"--{name.replace('_', '-')}={value}" for name, value in given.items()))
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def report(site, tmp_path_factory):
    run(site[0], "report", "--output", path := tmp_path_factory.mktemp("report") / "site.html")
    return path


@pytest.fixture(scope="module")
def server(site):
    with serving(**site[0], **TOKENS, batch_interval_minutes=0) as server:
        yield server


@pytest.fixture
def dashboard(tab, server):
    tab.add_init_script(f"sessionStorage.token = {ADMIN!r}")
    return tab


def row_with(tab, text):
    return tab.locator("tbody tr", has_text=text).first


def look_at_every_view(tab, address):
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(address)
    expect(tab.locator(".findings")).to_contain_text("It is the costliest of 4")
    expect(tab.locator(".chart svg")).to_have_count(1)
    expect(tab.locator(".histogram i")).to_have_count(13)
    expect(row_with(tab, "error page")).to_be_visible()

    tab.click("nav >> text=Clusters")
    expect(tab.locator(".chart .mark-symbol path").first).to_be_visible()
    tab.get_by_label("Search").fill("chess first-steps")
    tab.locator("summary").first.click()
    expect(tab.locator("details[open]")).to_contain_text("/chess/first-steps/overview")

    tab.click("nav >> text=Rules")
    tab.get_by_role("button", name="Lift").click()
    lifts = [float(text.replace(",", "")) for text in tab.locator("tbody td:last-child").all_inner_texts()]
    assert len(lifts) == 25 and lifts == sorted(lifts, reverse=True) and lifts[0] > 10
    tab.get_by_label("Search").fill("ONERROR cancel")
    expect(row_with(tab, "/help/cancel")).to_contain_text(MARKUP)
    tab.get_by_label("Level").select_option("theme")
    expect(tab.locator("tbody .page").first).to_have_text(re.compile(r"^[a-z]+$"))

    tab.click("nav >> text=Pitfalls")
    chips = [f"Help {MARKUP}", f"/help/{MARKUP}", f"/help/{MARKUP}", "/help/cancel"]
    expect(tab.locator(".card", has_text="Quick return").locator(".trail .chip")).to_have_text(chips)

    tab.click("nav >> text=Groups")
    expect(tab.locator(".card", has_text="Typical order").filter(has_text="chess").first).to_be_visible()

    tab.click("nav >> text=Quality")
    expect(tab.locator(".chart svg")).to_have_count(2)
    expect(tab.locator("tbody tr").first).to_contain_text("blend")

    tab.set_viewport_size({"width": 360, "height": 700})
    for view in VIEWS:
        tab.click(f"nav >> text={view}")
        expect(tab.locator("nav [aria-current]")).to_have_text(view, ignore_case=True)
        tab.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth", timeout=5000)
    assert tab.title() == "surveyed · Pagetrail" and not tab.locator("img").count()
    assert all(url.startswith(address) for url in asked)


def test_every_view_of_the_report(tab, report):
    look_at_every_view(tab, report.as_uri())
    expect(tab.locator("nav a")).to_have_count(len(VIEWS))


def test_every_view_of_the_dashboard(dashboard, server):
    assert server.call("POST", "/v1/feedback", {"shown": ["rules"] * 8, "clicked": "rules"}, ADMIN).status == 202
    look_at_every_view(dashboard, f"{server.url}/")
    expect(row_with(dashboard, "12.50%")).to_be_visible()
    dashboard.click("nav >> text=Overview")
    expect(dashboard.locator(".card", has_text="Redis memory")).to_contain_text("timelines")
    expect(dashboard.locator(".card", has_text="age of the model")).to_contain_text(re.compile(r"\d+ s"))


def test_the_report_names_no_user_nor_a_page_that_only_one_has_seen(site, report):
    assert any(rule[1] == "/my/person-ann" for rule in exported(site[1], "rules"))
    assert "person-" not in report.read_text()
    assert "/help/cancel" in json.loads(run(site[0], "report", "--json"))["pages"]
    assert "/help/cancel" not in json.loads(run(site[0], "report", "--json", "--min-visitors", 1000))["pages"]


def test_the_dashboard_asks_for_its_token(tab, server):
    assert tab.goto(f"{server.url}/#rules").status == 401
    for token, then in ("wrong", "That is not the admin token"), (ADMIN, "Confidence is"):
        tab.get_by_label("Admin token").fill(token)
        tab.keyboard.press("Enter")
        expect(tab.locator("main")).to_contain_text(then)


def test_one_user(dashboard, server, site):
    dashboard.goto(f"{server.url}/#user")
    dashboard.get_by_label("A user's id").fill(USER)
    dashboard.keyboard.press("Enter")
    expect(points := dashboard.locator(".chart .mark-symbol path")).to_have_count(18)
    colours = points.evaluate_all("points => points.map(point => point.getAttribute('fill'))")
    assert colours[::2] == colours[1::2] and all(one != other for one, other in zip(colours[1::2], colours[2::2]))

    neighbours = exported(site[1], "neighbours")
    user, neighbour, similarity = neighbours[0]
    dashboard.goto(f"{server.url}/#user/{user}")
    expect(row_with(dashboard, neighbour)).to_contain_text(f"{similarity:.3f}")
    expect(dashboard.locator(".card", has_text="Their list")).to_contain_text(
        server.list(user=user, explain=True).pages[0]
    )
    clusters = sum(row[0] == user for row in exported(site[1], "sequences"))
    expect(dashboard.locator(".card", has_text="in order of first visit").locator(".chip")).to_have_count(clusters)
    dashboard.goto(f"{server.url}/#user/nobody")
    expect(dashboard.locator("main")).to_contain_text("No such user")


def test_the_playground(dashboard, server):
    dashboard.goto(f"{server.url}/#playground")
    dashboard.get_by_label("Search pages").fill("chess/first-steps/overview")
    dashboard.locator(".card", has_text="Pick a page").get_by_role("button", name="/chess/first-steps/overview").click()
    listed = dashboard.locator(".card", has_text="The list").last.locator("tbody tr").first
    expect(listed).to_contain_text("/chess/first-steps/examplesnext-step: often follows /chess/first-steps/overview")
    dashboard.get_by_title("Remove").click()
    expect(listed).not_to_contain_text("chess")


def test_an_empty_site_says_what_to_do(tab, settings, pagetrail, tmp_path):
    pagetrail("report")
    with serving() as server:
        for address, advice in (
            ((tmp_path / "report.html").as_uri(), "No hit of this site"),
            (server.url, "pagetrail import"),
        ):
            for view in VIEWS:
                tab.goto(f"{address}#{view}")
                expect(tab.locator(".empty")).to_contain_text(advice)
        tab.goto(f"{server.url}#playground")
        expect(tab.locator("main")).to_contain_text("There is nothing to recommend")


def test_a_site_of_one_hit_has_every_view(tab, pagetrail, tmp_path):
    (tmp_path / "hits.csv").write_text("user,page,time\nann,/a,1767225600\n")
    assert "not written over" in pagetrail("report", "hits.csv", status=1).stderr
    pagetrail("report", "--file", "hits.csv")
    words = "No path fails", "0 clusters", "0 rules", "No pitfall found", "No groups found", "Too little traffic"
    for view, text in zip(VIEWS, words):
        tab.goto(f"{(tmp_path / 'report.html').as_uri()}#{view}")
        expect(tab.locator("main")).to_contain_text(text)


def test_pitfalls_and_groups_are_exports_and_follow_the_goals_that_are_given(site):
    def rows(*arguments):
        return [json.loads(line) for line in run(site[0], "export", *arguments, "--json").splitlines()]

    assert {row["failure"] for row in rows("pitfalls")} == {"error", "return", "loop", "exit"}
    [row] = [row for row in rows("pitfalls", "--goals", "/subscribe") if row["path"][-1].startswith("/subscribe")]
    assert (row["failure"], row["rate"], row["looked_for"]) == ("error", 1, "/help/student-prices")
    assert any("/chess/first-steps/overview" in row["pages"] and "chess" in row["name"] for row in rows("groups"))
