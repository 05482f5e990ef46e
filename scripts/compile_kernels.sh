#!/bin/sh
# Compiles an installed Pagetrail's kernels into the given folder, and bundles its charting library.
set -eu
export NUMBA_CACHE_DIR="$1"

# A kernel is dropped if its file's time has changed, and an image's layers keep only whole seconds.
packages=$(python -P -c 'import batch, pagetrail, streamer; print(*batch.__path__, *pagetrail.__path__, *streamer.__path__)')
find $packages -name '*.py' -exec touch -t 202601010000 {} +
python -m compileall -q $packages

pagetrail demo > /dev/null
report=$(mktemp -d)/report.html
echo '::1 - u [01/Jan/2026:00:00:00 +0000] "GET /" 200 0' | pagetrail report --file - --output "$report"
python -P -c 'from streamer.service.consumer import warm_up_readers; warm_up_readers()'
python -P -c 'from streamer.writing.pipeline import warm_up; warm_up()'
rm "$report"
