"""`pagetrail worker --dry-run`."""

import asyncio
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from pagetrail.errors import PagetrailError
from pagetrail.readers.reasons import SKIPS, advice_on
from pagetrail.settings import Settings
from streamer import output
from streamer.intake.reporting import as_result
from streamer.service.dry_run import Trial, newest_records

_HITS_SHOWN, _OTHERS_SHOWN, _TYPES_SHOWN = 10, 2, 10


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
        if types := Counter(each["reason"] for each in outcomes if each.get("skipped") == "other_event"):
            named = ", ".join(f"{name} ({count:,})" for name, count in types.most_common(_TYPES_SHOWN))
            print(output.printable(f"Types of event that are not in page_events: {named}."))
    for field, path in trial.unmet_mapping.items():
        output.say(f"No message has a value at {path}, which mapping names for {field}.")
    trial.survey.check(settings.topic)
    if not trial.summary.hits:
        advice = advice_on(trial.summary.dropped)
        raise PagetrailError(f"None of the newest messages on {settings.topic} is a hit. {advice}")


def _in_words(outcome: dict[str, Any]) -> str:
    merge = ", and {visitor} merges into {into}".format(**outcome["merges"]) if "merges" in outcome else ""
    if hit := outcome.get("hit"):
        time = datetime.fromtimestamp(hit["time"], UTC).isoformat(timespec="milliseconds")
        return f"user {hit['user']}, page {hit['page']}, time {time}, status {hit['status']}{merge}"
    if "skipped" in outcome:
        return f"skipped: {SKIPS[outcome['skipped']]} ({outcome['reason']}){merge}"
    return f"dead letter: {outcome['reason']}{merge}"
