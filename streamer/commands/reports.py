"""Results of evaluations, as tables and as JSON."""

from collections.abc import Sequence
from typing import Any

from batch.evaluation.measures import RANDOM, Estimate, Report, Result
from streamer import output

_HEADINGS = {"f1": "F1", "mrr": "MRR"}


def as_json(report: Report) -> dict[str, Any]:
    parts = {"results": report.results, RANDOM: report.random, "differences": report.differences}
    return {name: [result.plainly() for result in results] for name, results in parts.items() if results} | report.facts


def facts_in_words(report: Report) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value:,}" for name, value in report.facts.items()).capitalize()


def print_report(report: Report) -> None:
    print(f"{facts_in_words(report)}.\n± reaches the farther end of a 95% confidence interval.\n")
    print_results([*report.results, *report.random])
    if report.differences:
        print("\nDifferences, for the users whom both methods answer:\n")
        print_results(report.differences, sign="+")


def print_results(results: Sequence[Result], sign: str = "", heading: str = "method") -> None:
    names = [name for name in results[0].measures if name != RANDOM]

    def cells(result: Result, above: Result | None) -> list[str]:
        # The rank score is of a method's whole list, so it stands once.
        repeats = ["rank_score"] if above and above.method == result.method else []
        measures = (None if name in repeats else result.measures.get(name) for name in names)
        return [result.method, str(result.n), *(in_words(each, sign) for each in measures)]

    headings = [heading, "N", *(_HEADINGS.get(name, name.replace("_", " ")) for name in names)]
    output.print_table(headings, map(cells, results, [None, *results]))


def in_words(measure: Estimate | float | None, sign: str = "") -> str:
    if not isinstance(measure, Estimate):
        return "" if measure is None else f"{measure:,}" if isinstance(measure, int) else f"{measure:.3f}"
    if measure.value is None:
        return "-"
    digits, reach = 2 if measure.value > 1 else 4, max(abs(end - measure.value) for end in measure.interval or [0])
    return f"{measure.value:{sign}.{digits}f}" + (f" ±{reach:.{digits - 1}f}" if measure.interval else "")
