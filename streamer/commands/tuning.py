"""`pagetrail tune`."""

from pathlib import Path

from batch import pauses, tuning
from batch.log import read_log_at
from pagetrail.core.categories import PAGE_LEVEL
from pagetrail.errors import PagetrailError
from pagetrail.settings import SETTINGS_FILE, Settings
from streamer import output
from streamer.commands import reports
from streamer.commands.options import Catalogues, Given, InFiles, Json, Rejects, Seed, Source, check_output, settings_of
from streamer.commands.settings_file import read_document, with_tuned
from streamer.offline import open_site


def tune(
    *,
    file: InFiles = None,
    out: Path = SETTINGS_FILE,
    seed: Seed = 0,
    catalogue: Catalogues = None,
    rejects: Rejects = None,
    json: Json = False,
    given: Given = None,
) -> None:
    """Find the cluster and neighbour settings that suit the site, and write them to a settings file.

    Args:
        out: The settings file. One that exists keeps all else that it has.
    """
    check_output(out, file or ())
    document = read_document(out)
    store, settings = open_site(Source.of(file, rejects, catalogue), settings_of(given))
    log = read_log_at(store, settings, PAGE_LEVEL)
    suggestions = pauses.suggest(pauses.read_pauses(store, settings), settings)
    try:
        with output.progress("Trying") as bar:
            tuned = tuning.tune(log, settings, seed, lambda name: bar.update(bar.task_ids[0], detail=name))
    except PagetrailError as error:
        tuned = None
        output.say(f"The cluster and neighbour settings cannot be tuned. {error}")
    is_better = bool(tuned and tuned.gain.value and tuned.gain.value > 0)
    chosen = tuned.found if tuned and is_better else {name: getattr(settings, name) for name in tuning.CHOICES}
    out.write_text(with_tuned(document, chosen if tuned else {}, suggestions), "utf-8")
    if json:
        facts = {"file": str(out), "settings": chosen, "suggestions": [each._asdict() for each in suggestions]}
        measured = (
            {"results": [each.plainly() for each in tuned.results], "gain": tuned.gain._asdict()} if tuned else {}
        )
        output.print_json(facts | (tuned._asdict() if tuned else {}) | measured)
        return
    if tuned:
        _print_tuning(tuned, settings)
    output.print_table(
        ["setting", "current", "suggested", "because"],
        ([each.setting, f"{each.current:g}", f"{each.suggested:g}", each.because] for each in suggestions),
    )
    print(f"\nWrote {'the tuned' if is_better else 'the current' if tuned else 'no'} settings to {out}.")
    if any(each.suggested != each.current for each in suggestions):
        print("The suggestions are comments there, since a site that has hits needs `pagetrail rebuild` to take them.")


def _print_tuning(tuned: tuning.Tuning, settings: Settings) -> None:
    print(f"The best of {tuned.tried} combinations, on a split of the training part:\n")
    rows = ([name, f"{getattr(settings, name):g}", f"{value:g}"] for name, value in tuned.found.items())
    output.print_table(["setting", "current", "tuned"], rows)
    print(f"\nThe pages that `neighbours` lists, on the last sessions of {tuned.users:,} users, which it never saw:\n")
    reports.print_results(tuned.results, heading="settings")
    is_sure = tuned.gain.interval and not tuned.gain.interval[0] <= 0 <= tuned.gain.interval[1]
    doubt = "" if is_sure or not tuned.gain.value else " That may be chance."
    print(f"\nGain in F1: {reports.in_words(tuned.gain, '+')}, at 95% confidence.{doubt}\n")
