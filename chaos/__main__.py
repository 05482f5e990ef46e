"""Break a site in many ways, and check after each few that its state is exactly that of its events."""

import argparse
import math
import secrets
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from chaos import Broken
from chaos.plan import KINDS
from chaos.run import Run
from chaos.site import TOPOLOGIES
from streamer.output import print_table, say


def parse_arguments():
    parser = argparse.ArgumentParser("python -m chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a random one")
    parser.add_argument("--faults", type=int, default=200, help="in total, over the topologies (default: 200)")
    parser.add_argument("--topology", action="append", choices=TOPOLOGIES, help="repeatable (default: all)")
    parser.add_argument("--only", action="append", choices=[kind.name for kind in KINDS], help="repeatable")
    return parser.parse_args()


def print_summary(runs):
    figures = {kind.name: [run.happened[kind.name] for run in runs] for kind in KINDS} | {
        "faults": [run.happened.total() for run in runs],
        "checks passed": [run.checks for run in runs],
        "of them with neighbours": [run.checks_with_neighbours for run in runs],
        "reads": [run.reads for run in runs],
        "of them failed in an outage": [run.excused_reads for run in runs],
        "seconds": [round(run.seconds) for run in runs],
    }
    rows = ([name, *(f"{figure:,}" for figure in [*row, sum(row)])] for name, row in figures.items() if any(row))
    print_table(["", *(run.topology for run in runs), "total"], rows)


def main():
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers and workers end too.
    kinds = [kind for kind in KINDS if not arguments.only or kind.name in arguments.only]
    runs = [Run(topology, arguments.seed, say) for topology in arguments.topology or TOPOLOGIES]
    say(f"The seed is {arguments.seed}.")
    for run in runs:
        folder = Path(tempfile.mkdtemp(prefix=f"pagetrail-chaos-{run.topology}-"))
        try:
            run.go(kinds, math.ceil(arguments.faults / len(runs)), folder)
        except Exception as error:
            print(*run.history, error if isinstance(error, Broken) else traceback.format_exc(), sep="\n")
            print(f"Failed on {run.topology} with the seed {arguments.seed}. The logs are in {folder}.")
            return 1
        shutil.rmtree(folder)
    print_summary(runs)
    return 0


if __name__ == "__main__":
    sys.exit(main())
