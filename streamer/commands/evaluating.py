"""`pagetrail evaluate`: how well the methods do on a site's own hits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import App, Parameter

from batch.evaluation import all_but_one as baskets
from batch.evaluation import last_sessions as sequences
from batch.evaluation import next_page as replayed
from batch.evaluation.measures import Report
from batch.log import Log, read_log_at
from pagetrail.core.categories import PAGE_LEVEL, depth_of
from pagetrail.core.ranking.levels import LEVEL_METHODS, check_method
from pagetrail.core.recommendation import Method
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings
from streamer import output
from streamer.commands import reports
from streamer.commands.options import (
    Catalogues,
    Given,
    Json,
    Level,
    Positive,
    Rejects,
    Seed,
    Source,
    check_output,
    settings_of,
)
from streamer.offline import open_site

app = App(name="evaluate")
Paths = Annotated[
    str, Parameter(name="FILE", allow_leading_hyphen=False, help="Files of hits. With none, the site in Redis is used.")
]
Plot = Annotated[Path | None, Parameter(help="Draw the figures in this .png, .svg, .pdf or .html file.")]
_FIGURES = (".png", ".svg", ".pdf", ".html")
_ACCURACY = ("recall", "precision", "f1")
Name = TypeVar("Name", bound=str)


@app.command
def all_but_one(
    *files: Paths,
    method: list[Method] | None = None,
    test: list[str] | None = None,
    hide: baskets.Hide = "random",
    level: Level = PAGE_LEVEL,
    seed: Seed = 0,
    plot: Plot = None,
    catalogue: Catalogues = None,
    rejects: Rejects = None,
    json: Json = False,
    given: Given = None,
) -> None:
    """Hide one page of each test basket, and see how often it is recommended from the others.

    Args:
        method: Repeat it for several. Unset: blend, rules and popular.
        test: Test on this file, and not on a random fifth of the baskets.
        hide: One page at random, or each in turn.
    """
    settings = settings_of(given)
    methods = _methods(method, baskets.METHODS, depth_of(level, settings.levels))
    _check_plot(plot, [*files, *(test or ())])
    log, settings = _read(Source.of(files, rejects, catalogue), settings, level)
    held_out = _read(Source.of(test, None, catalogue), settings, level)[0] if test else None
    with output.progress("Learning and ranking"):
        protocol = baskets.AllButOne(log, held_out, settings, hide, seed)
        report = protocol.report(methods)
    _show(report, json)
    if plot:
        from streamer.commands import figures

        with output.progress("Drawing"):
            rows = figures.against_length(report, _ACCURACY), figures.against_support(protocol.recall_by_support())
            figures.draw(plot, f"All but one, by {level}", reports.facts_in_words(report), *rows)


@app.command
def last_sessions(
    *files: Paths,
    method: list[sequences.Method] | None = None,
    sessions: Annotated[int, Positive] = 2,
    plot: Plot = None,
    catalogue: Catalogues = None,
    rejects: Rejects = None,
    json: Json = False,
    given: Given = None,
) -> None:
    """Hold out regular users' last sessions, and see whether their neighbours name the clusters that they went on to.

    Args:
        method: Repeat it for several. Unset: all three.
        sessions: How many of each user's to hold out.
    """
    _check_plot(plot, files)
    log, settings = _read(Source.of(files, rejects, catalogue), settings_of(given), PAGE_LEVEL)
    with output.progress("Learning and ranking"):
        report = sequences.evaluate_last_sessions(log, settings, _methods(method, sequences.METHODS, 0), sessions)
    _show(report, json)
    if not any(result.measures["users"] for result in report.results):
        output.say("No user got a recommendation. `pagetrail tune` looks for settings that suit this site.")
    if plot:
        from streamer.commands import figures

        title = "Last sessions: neighbours with and without order"
        figures.draw(plot, title, reports.facts_in_words(report), figures.against_length(report, _ACCURACY))


@app.command
def next_page(
    *files: Paths,
    method: list[Method] | None = None,
    level: Level = PAGE_LEVEL,
    queries: Annotated[int | None, Positive] = None,
    seed: Seed = 0,
    predictions: Path | None = None,
    plot: Plot = None,
    catalogue: Catalogues = None,
    rejects: Rejects = None,
    json: Json = False,
    given: Given = None,
) -> None:
    """Replay the last tenth of the hits, and see how often the page that a user goes on to is in their list.

    Args:
        method: Repeat it for several. Unset: all.
        queries: Ask only a random sample of this many, for a quicker answer on a long log.
        predictions: Write every list to this file, as JSON Lines.
    """
    settings = settings_of(given)
    methods = _methods(method, replayed.METHODS, depth_of(level, settings.levels))
    _check_plot(plot, files)
    check_output(predictions, files)
    log, settings = _read(Source.of(files, rejects, catalogue), settings, level)
    with output.progress("Replaying") as bar:
        protocol = replayed.NextPage(log, settings, queries, seed)
        protocol.run(methods, lambda share: bar.update(bar.task_ids[0], total=1, completed=share))
    _show(protocol.report(), json)
    if predictions:
        with predictions.open("wb") as out:
            out.writelines(output.json_lines(replayed.Prediction._fields, protocol.predictions()))
    if plot:
        from streamer.commands import figures

        report = protocol.report(range(1, replayed.LENGTH + 1))
        panels = figures.against_length(report, ("hit_rate", "mrr"))
        figures.draw(plot, f"Next {level}", reports.facts_in_words(report), panels)


def _methods(given: Sequence[Name] | None, usual: Sequence[Name], depth: int) -> list[Name]:
    for method in given or () if depth else ():
        check_method(method)
    return list(dict.fromkeys(given or (method for method in usual if not depth or method in LEVEL_METHODS)))


def _check_plot(path: Path | None, inputs: Sequence[str]) -> None:
    if path and path.suffix.lower() not in _FIGURES:
        raise PagetrailError(f"--plot takes the file to draw in, whose name ends in one of {', '.join(_FIGURES)}.")
    check_output(path, inputs)


def _read(source: Source, settings: Settings, level: str) -> tuple[Log, Settings]:
    store, settings = open_site(source, settings)
    return read_log_at(store, settings, level), settings


def _show(report: Report, json: bool) -> None:
    if json:
        output.print_json(reports.as_json(report))
    else:
        reports.print_report(report)
