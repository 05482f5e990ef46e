"""A survey as it is shown and exported: with the catalogue's titles, and the names that follow from them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson

from batch.insights.naming import names_of, naming_terms
from batch.insights.survey import Survey
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.catalogue import read_catalogue
from pagetrail.store.models import load_model

_TYPICAL_SHARE = 0.15

Insights = dict[str, Any]
PITFALL_FIELDS = ("path", "failure", "visits", "failures", "rate", "norm", "cost", "looked_for", "link_on")
GROUP_FIELDS = ("group", "name", "users", "share", "sessions_a_user", "pages_a_session", "marks", "order", "pages")


def presented(document: bytes, titles_of: Callable[[Sequence[str]], Sequence[str]]) -> Insights:
    insights: Insights = orjson.loads(document)
    insights["titles"] = titles_of(insights["pages"])
    labels, places = [title or page for page, title in zip(insights["pages"], insights["titles"])], insights["places"]
    sets = [[labels[at] for at, _ in each["pages"]] for each in places.values()]
    for place, name in zip(places.values(), names_of(sets, [each.get("size", 1) for each in places.values()])):
        place["name"] = name
    leading = Counter(group["marks"][0]["place"] for group in insights["groups"])
    for group in insights["groups"]:
        marks = group["marks"][: min(leading[group["marks"][0]["place"]], 2)]
        group["name"] = ", ".join(places[str(mark["place"])]["name"] for mark in marks)
        group["name"] += " and much else" * (marks[0]["share"] < _TYPICAL_SHARE)
    return insights


def current_insights(store: Store, settings: Settings) -> Insights:
    """The last batch job's if nothing has changed since. Otherwise only the model and its quality are that job's."""
    state, model, entries = store.state(), load_model(store), read_catalogue(store)
    document, had = model.survey, orjson.loads(model.survey or b"{}")
    goals = settings.goals if "goals" in settings.model_fields_set else tuple(had.get("goals", ()))
    are_hits_same = (state.hits_added, state.hits_removed) == (state.job.hits_added, state.job.hits_removed)
    if not are_hits_same or (had.get("goals"), had.get("naming")) != (list(goals), naming_terms(settings)):
        document = Survey(store, settings.model_copy(update={"goals": goals})).document(model, had.get("quality"))
    return presented(document, lambda pages: [entries[page].title if page in entries else "" for page in pages])


def pitfall_rows(store: Store, settings: Settings) -> Iterator[tuple[Any, ...]]:
    insights = current_insights(store, settings)
    pages = dict(enumerate(insights["pages"]))
    for each in insights["pitfalls"]:
        each |= {"path": [pages[at] for at in each["path"]]} | {
            name: pages.get(each[name]) for name in PITFALL_FIELDS[-2:]
        }
        yield tuple(each[name] for name in PITFALL_FIELDS)


def group_rows(store: Store, settings: Settings) -> Iterator[tuple[Any, ...]]:
    insights = current_insights(store, settings)
    for number, each in enumerate(insights["groups"]):
        marks, order = (
            [insights["places"][str(at)] for at in some]
            for some in ([mark["place"] for mark in each["marks"]], each["order"])
        )
        each |= {
            "group": number,
            "marks": [place["name"] for place in marks],
            "order": [place["name"] for place in order],
        }
        each["pages"] = [insights["pages"][at] for place in marks for at, _ in place["pages"]]
        yield tuple(each[name] for name in GROUP_FIELDS)
