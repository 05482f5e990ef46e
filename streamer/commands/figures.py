"""The papers' figures, as Altair charts."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import altair as alt

from batch.evaluation.measures import RANDOM, Estimate, Report, Result

_TITLES = {"f1": "F1", "mrr": "MRR", "hit_rate": "Hit rate"}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_SIZE = {"width": 280, "height": 230}

Chart = Any


def against_length(report: Report, measures: Sequence[str]) -> list[Chart]:
    """A panel for each measure, with a line for each method and a band for its confidence interval."""
    results = [*report.results, *report.random]
    methods, lengths = list(dict.fromkeys(each.method for each in report.results)), sorted({each.n for each in results})
    scale = alt.Scale(domain=[*methods, RANDOM], range=[*_COLOURS[: len(methods)], "#888888"])
    x = alt.X("n:Q", title="Recommendations (N)", axis=alt.Axis(values=lengths, format="d"))
    x = x.scale(domain=[lengths[0], lengths[-1]], nice=False, padding=8)
    colour = alt.Color("method:N", title="Method", scale=scale)
    return [_lines([_point(each, measure) for each in results], measure, x, colour) for measure in measures]


def against_support(results: Iterable[tuple[float, Result]]) -> list[Chart]:
    points = [_point(result, "recall") | {"support": support} for support, result in results]
    axis = alt.Axis(values=sorted({point["support"] for point in points}), format="~%")
    x = alt.X("support:Q", title="Minimum support of the rules", axis=axis).scale(type="log", nice=False, padding=8)
    return [_lines(points, "recall", x, alt.Color("n:O", title="N").scale(scheme="viridis"))] if points else []


def draw(path: Path, title: str, subtitle: str, *rows: list[Chart]) -> None:
    figure = alt.vconcat(*(alt.hconcat(*row) for row in rows if row)).resolve_scale(color="independent")
    figure = figure.properties(title=alt.Title(title, subtitle=f"{subtitle}. Bands are 95% confidence intervals."))
    form: Any = path.suffix.lower().removeprefix(".")
    figure.configure_legend(symbolOpacity=1).save(
        path, form, inline=form == "html", scale_factor=2 if form == "png" else 1
    )


def _point(result: Result, measure: str) -> dict[str, Any]:
    estimate = result.measures[measure]
    assert isinstance(estimate, Estimate)
    low, high = estimate.interval or (estimate.value, estimate.value)
    return {"method": result.method, "n": result.n, "value": estimate.value, "low": low, "high": high}


def _lines(points: list[dict[str, Any]], measure: str, x: alt.X, colour: alt.Color) -> Chart:
    base = alt.Chart({"values": points}).encode(x=x, color=colour)
    y = alt.Y("value:Q", title=_TITLES.get(measure, measure.capitalize()))
    band = base.mark_area(opacity=0.15).encode(y="low:Q", y2="high:Q")
    return (band + base.mark_line(point=True).encode(y=y)).properties(**_SIZE)
