"""The commands of the HTTP API, the tracker and their feedback."""

import sys
from typing import Annotated, Any

from cyclopts import Parameter, validators

from pagetrail.clock import now_ms
from pagetrail.core.feedback import FEEDBACK_DAYS
from streamer import output
from streamer.commands.options import Given, Json, settings_of


def serve(
    *,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8080,
    given: Given = None,
) -> None:
    """Serve the HTTP API and the tracker. Unless kafka_brokers is set, also do a worker's job.

    Args:
        host: The address to listen on. Any but loopback needs api_token or admin_token.
        port: The port to listen on.
    """
    from streamer.web.server import run_server

    run_server(settings_of(given), host, port)


def script() -> None:
    """Print pagetrail.js, for a site that serves it as a file of its own."""
    from streamer.web.script import tracker_script

    sys.stdout.buffer.write(tracker_script())


def feedback(
    *,
    days: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=FEEDBACK_DAYS))] = FEEDBACK_DAYS,
    json: Json = False,
    given: Given = None,
) -> None:
    """Show clicks over showings for each method and reason, and the result of an A/B test.

    Args:
        days: Count only so many of the last days, in UTC.
    """
    from batch.feedback import feedback_report
    from pagetrail.store.feedback import day_of, read_feedback
    from pagetrail.store.redis_store import RedisStore

    report = feedback_report(read_feedback(RedisStore(settings_of(given)), day_of(now_ms()), days).values())
    if json:
        output.print_json(report)
        return
    if report["rates"]:
        output.print_table(["method", "reason", "links shown", "clicks", "rate"], map(_cells, report["rates"]))
    else:
        output.say("No feedback yet. <pagetrail-links> reports it, and so can a service.")
    for test in report["ab_tests"]:
        print("\nA/B test:", " against ".join(arm["method"] for arm in reversed(test["arms"])))
        output.print_table(
            ["method", "lists shown", "clicks", "clicks a list", "95% interval"], map(_cells, test["arms"])
        )
        if test["interval"]:
            verdict = f"{test['better']} is better." if test["better"] else "Neither is shown to be better."
            print(
                "The difference is {:+.2%}, with a 95% interval of {:+.2%} to {:+.2%}.".format(
                    test["difference"], *test["interval"]
                ),
                verdict,
            )
        else:
            print("Too few users have clicked for an interval.")


def _cells(row: dict[str, Any]) -> list[str]:
    def cell(value: object) -> str:
        if isinstance(value, tuple):
            return "{:.2%} to {:.2%}".format(*value)
        return (
            f"{value:.2%}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value or "")
        )

    return list(map(cell, row.values()))
