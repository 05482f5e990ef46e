import numpy as np
import pytest

from batch.evaluation.measures import Estimate, Resampling


@pytest.mark.parametrize("users", [100, 10_000])
def test_an_interval_is_as_wide_as_the_users_differ_however_many_cases_each_has(users):
    hit = np.arange(users) % 4 == 0
    for cases in 1, 7:
        user = np.repeat(np.arange(users), cases)
        value, (low, high) = Estimate.of(Resampling(user).ratio(hit[user], np.ones(len(user))))
        assert value == 0.25
        assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(0.25 * 0.75 / users), rel=0.12)


def test_one_user_gives_no_interval_and_none_no_value():
    assert Estimate.of(Resampling(np.array([3, 3])).ratio(np.array([1, 0]), np.ones(2))) == (0.5, None)
    assert Estimate.of(Resampling(np.empty(0, int)).ratio(np.empty(0), np.empty(0))) == (None, None)
