import pytest

from pagetrail.store.base import Job, SiteState
from pagetrail.store.leases import JOB
from streamer.trigger import Trigger, is_due
from streamer.writing.pipeline import Pipeline
from tests.sites import columns, site_hits, wait_for


@pytest.mark.parametrize(
    ("hits", "minutes_later", "interval", "due"),
    [(100, 99, 15, False), (101, 14, 15, False), (101, 15, 15, True), (200, 0, 15, True), (900, 99, 0, False)],
)
def test_a_job_is_due_with_new_hits_after_the_interval_or_once_they_have_doubled(hits, minutes_later, interval, due):
    state = SiteState(hits=hits, hits_added=hits, job=Job(started=1000, hits_added=100))
    assert is_due(state, interval, now=1000 + 60 * minutes_later) == due


def test_a_job_is_due_after_hits_were_removed():
    state = SiteState(hits=90, hits_added=100, job=Job(started=0, hits_added=100))
    assert is_due(state, 15, now=900) and not is_due(state, 15, now=899)


def test_of_two_workers_one_runs_the_job_and_frees_the_lease_if_it_stops(store, settings):
    Pipeline(store, settings).add(columns(site_hits(3000)), False)
    one, other = Trigger(store, settings), Trigger(store, settings)
    assert one.poll() and other.poll()
    other.stop()
    assert store.is_leased(JOB)
    one.stop()
    assert not store.is_leased(JOB)

    third = Trigger(store, settings)
    wait_for(lambda: not third.poll())
    assert store.state().model and not third.failed
