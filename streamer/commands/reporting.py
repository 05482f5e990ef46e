"""The command that writes a site's report."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pagetrail.errors import PagetrailError
from streamer import output as out
from streamer.commands.options import Catalogues, Given, InFiles, Rejects, Source, check_output, settings_of


def report(
    output: Annotated[Path, Parameter(name=["--output", "--out", "-o"])] = Path("report.html"),
    *,
    file: InFiles = None,
    catalogue: Catalogues = None,
    rejects: Rejects = None,
    json: bool = False,
    given: Given = None,
) -> None:
    """Write one HTML file about the site: its traffic, clusters, rules, pitfalls, groups, and its lists' quality.

    Args:
        output: Where to write it.
        json: Print its data as JSON, and write no file.
    """
    from streamer.dashboard.page import page
    from streamer.dashboard.report import report_of

    source = Source.of(file, rejects, catalogue)
    if json:
        out.print_json(report_of(source, settings_of(given)))
        return
    if output.is_file() and output.suffix.lower() not in (".html", ".htm"):
        raise PagetrailError(f"{output} is no HTML file, so it is not written over. To read hits from it, give --file.")
    check_output(output, [*source.files, *source.catalogues])
    output.write_bytes(page(report_of(source, settings_of(given))))
    out.say(f"Wrote {output}.")
