import json
import random
import subprocess
from pathlib import Path

from pagetrail.core.spelling import Spelling
from streamer.intake.loading import load
from tests.sites import START_MS, columns, read_list, visits

EXAMPLE = Path(__file__).parent.parent / "examples" / "node"
PROGRAM = """
import {createClient} from "redis";
import {readFileSync} from "node:fs";
import {pageKey} from "./page-key.mjs";
import {recommend} from "./reader.mjs";
const {url, urls, requests} = JSON.parse(readFileSync(0)), redis = await createClient({url}).connect();
const ask = each => recommend(redis, {...each, scope: each.scope && RegExp(each.scope)});
const lists = await Promise.all(requests.map(ask));
console.log(JSON.stringify({keys: urls.map(pageKey), lists}));
await redis.close();
"""


def node(settings, urls=(), requests=()):
    given = {
        "url": settings.redis_url,
        "urls": urls,
        "requests": [{"site": settings.site, **each} for each in requests],
    }
    command = ["node", "--input-type=module", "--eval", PROGRAM]
    return json.loads(subprocess.check_output(command, input=json.dumps(given).encode(), cwd=EXAMPLE))


def test_it_spells_keys_as_a_worker_does(settings):
    chance = random.Random(1)
    parts = [
        "docs",
        "Docs",
        "",
        ".",
        "..",
        "index.html",
        "Default.ASPX",
        "caf%c3%a9",
        "é",
        "a%20b",
        "%2f",
        "%27",
        "%e9",
    ]
    parts += ["%F0%9F%98%80", "%e2%80%8b", "%7Eann", "a+b", "v1.2"]
    parameters = ["utm_source=x", "b=2", "a=%c3%A9", "a=x%20y", "Token=s", "gclid=1", "", "z", "api_key=7", "c=%26"]
    urls = ["sku-7", "C#"] + [
        chance.choice(["", "https://Example.com:443", "http://ann@example.com"])
        + "/a"
        + "".join(f"/{part}" for part in chance.choices(parts, k=chance.randrange(4)))
        + chance.choice(["", "?" + "&".join(chance.sample(parameters, chance.randrange(4)))])
        + chance.choice(["", "#top?a=1"])
        for _ in range(2000)
    ]
    assert node(settings, urls)["keys"] == list(map(Spelling().page, urls))


def test_it_follows_the_recipe_and_stays_in_scope(store, settings):
    hits = [hit for user in "abc" for hit in visits(user, "/en/a", "/en/b", "/en/c", "/de/a", "/de/b")]
    load([columns(hits + visits("u", "/en/a", "/en/b"))], store, settings.model_copy(update={"scope": ("/en", "/de")}))
    store.redis.call("HSET", f"{settings.site}:titles", "/en/c", "Cé")
    soon, late = START_MS / 1000 + 60, START_MS / 1000 + 3600
    requests = [
        {"user": "u", "url": "/en/a", "now": soon},
        {"user": "u", "now": late},
        {"user": "u", "url": "https://example.com/en/a/?utm_source=x", "now": late},
        {"user": "u", "url": "/de/a", "now": soon, "scope": "^/(en|de)"},
        {"user": "stranger", "url": "/de/new", "scope": "^/(en|de)"},
        {},
    ]
    lists = node(settings, requests=requests)["lists"]
    assert lists[0] == lists[1] == [{"page": "/en/c", "title": "Cé"}]
    pages = [[item["page"] for item in items] for items in lists]
    assert (pages[2], pages[3], sorted(pages[4])) == (["/en/b", "/en/c"], ["/de/b"], ["/de/a", "/de/b"])
    assert pages[5] == json.loads(read_list(store, None))["pages"]
