"""Average linkage on the most visited pages of the synthetic news site, against fastcluster.

Each runs in a process of its own, from the same pairs. Only the clustering is timed: fastcluster's dense matrix is made
before, and it may overwrite that. Memory is the peak above what the process held before it had its input.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from batch.clusters import cluster_pages
from benchmarks.peaks import peak_bytes, reset_peak
from benchmarks.sites import log_of
from pagetrail.core.ranking.model import cluster_of
from pagetrail.settings import Settings
from streamer.synthetic.news import synthetic_hits

PAGES = 20_000
THRESHOLD = Settings().cluster_threshold


def print_clustering():
    log = log_of(synthetic_hits())
    number, pairs = np.argsort(np.argsort(-log.pages.sessions, kind="stable")), log.pairs(Settings())
    a, b = np.sort([number[pairs.a], number[pairs.b]], axis=0)
    kept = (b < PAGES) & (pairs.similarity > 0)
    # Without ties, both must find the same clusters.
    similarity = pairs.similarity[kept] + np.random.default_rng(0).uniform(1e-7, 1e-5, kept.sum())
    print(f"\nClustering {PAGES:,} pages with {kept.sum():,} similar pairs")
    with TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "pairs.npz"), a=a[kept], b=b[kept], similarity=similarity)
        ours, theirs = (_apart(contender, path) for contender in (_pagetrail, _fastcluster))
    for name, (seconds, megabytes, _) in ("Pagetrail", ours), ("fastcluster", theirs):
        print(f"  {name:<14}{seconds:>8.3f} s{megabytes:>8.0f} MB")
    assert ours[2] == theirs[2], "The clusters differ."
    print(
        f"  The same {len(ours[2]):,} clusters, {theirs[0] / ours[0]:.0f} times as fast, "
        f"in 1/{theirs[1] / ours[1]:.0f} of the memory",
        flush=True,
    )


def _apart(contender, path):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measured, contender, path).result()


def _measured(contender, path):
    contender(2, np.array([0]), np.array([1]), np.array([0.5]))
    reset_peak()
    before = psutil.Process().memory_info().rss
    seconds, labels = contender(PAGES, **np.load(path))
    megabytes = (peak_bytes() - before) / 1e6
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels)))
    return seconds, megabytes, {tuple(each) for each in groups if len(each) > 1}


def _pagetrail(pages, a, b, similarity):
    began = time.perf_counter()
    clusters = cluster_pages(pages, a, b, similarity, THRESHOLD)
    seconds, labels = time.perf_counter() - began, cluster_of(clusters, pages)[:-1]
    return seconds, np.where(labels < 0, pages + np.arange(pages), labels)


def _fastcluster(pages, a, b, similarity):
    import fastcluster
    from scipy.cluster.hierarchy import fcluster

    distances = np.ones(pages * (pages - 1) // 2)
    distances[pages * a - a * (a + 1) // 2 + b - a - 1] = 1 - similarity
    began = time.perf_counter()
    merges = fastcluster.linkage(distances, "average", preserve_input=False)
    return time.perf_counter() - began, fcluster(merges, 1 - THRESHOLD, "distance")
