"""Reads files into clean hits, as every command does, and does nothing with them."""

import sys

from pagetrail.settings import load_settings
from streamer.cli import collect_garbage_rarely


def main():
    collect_garbage_rarely()
    from pagetrail.readers.cleaning import Cleaner
    from streamer.intake.files import Files

    print(sum(map(len, Files(sys.argv[1:]).read(Cleaner(load_settings({}))))))


main()
