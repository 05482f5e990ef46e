"""`pagetrail worker --dry-run`."""

import asyncio
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from pagetrail.errors import PagetrailError
from pagetrail.readers.reasons import SKIPS
from pagetrail.settings import Settings
from streamer import output
from streamer.intake.reporting import as_result
from streamer.service.dry_run import Trial, newest_records

_HITS_SHOWN, _OTHERS_SHOWN = 10, 2


def dry_run(settings: Settings, json: bool) -> None:
    trial = Trial(settings)
    outcomes = list(trial.outcomes(asyncio.run(newest_records(settings))))
    if json:
        output.print_harmless_json({**trial.summary.to_json(), "messages": outcomes})
    else:
        shown = Counter[str | None]()
        for outcome in outcomes:
            kind = outcome.get("skipped") or outcome.get("rejected")
            shown[kind] += 1
            if shown[kind] <= (_OTHERS_SHOWN if kind else _HITS_SHOWN):
                print(output.printable("{partition}:{offset}  {message}".format(**outcome)))
                print(output.printable(f"  -> {_in_words(outcome)}"))
        print()
        as_result(trial.summary)
    trial.survey.check(settings.topic)
    if not trial.summary.hits:
        raise PagetrailError(f"None of the newest messages on {settings.topic} is a hit. Set mapping or log_format.")


def _in_words(outcome: dict[str, Any]) -> str:
    merge = ", and {visitor} merges into {into}".format(**outcome["merges"]) if "merges" in outcome else ""
    if hit := outcome.get("hit"):
        time = datetime.fromtimestamp(hit["time"], UTC).isoformat(timespec="milliseconds")
        return f"user {hit['user']}, page {hit['page']}, time {time}, status {hit['status']}{merge}"
    if "skipped" in outcome:
        return f"skipped: {SKIPS[outcome['skipped']]} ({outcome['reason']}){merge}"
    return f"dead letter: {outcome['reason']}{merge}"
