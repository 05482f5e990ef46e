"""What most commands load. That takes longer than all the rest of a test."""

import gc
import importlib

from streamer.service.consumer import warm_up_readers
from streamer.writing.pipeline import warm_up

for module in "streamer.cli", "streamer.offline", "streamer.service.app", "streamer.web.server", "tests.commands":
    importlib.import_module(module)
warm_up()
warm_up_readers()
gc.freeze()
