import numpy as np
import pytest
from scipy import stats

from recbench.metrics.comparison import FEWEST_USERS
from recbench.metrics.seeds import Estimate, holm, over_seeds
from support.simulation import NO_EFFECT, World, covered, significant, simulate


def unmoved_by_users(deltas, draws=100):
    return np.repeat(np.array(deltas, dtype=float)[:, None], 1 + draws, axis=1)


def mean_draws(cells, draws=20_000):
    """The mean over users of a table of seeds × users, on the sample and on bootstrap draws."""
    users = cells.shape[1]
    resampled = np.random.default_rng(0).multinomial(users, np.full(users, 1 / users), draws)
    return cells @ np.vstack([np.ones(users), resampled]).T / users


def half_width(estimate):
    return (estimate.ci[1] - estimate.ci[0]) / 2


@pytest.mark.parametrize("deltas", [[0.03, 0.01, 0.05, -0.01, 0.04], [-0.2, -0.3]])
def test_without_user_variance_it_is_the_t_test_over_seeds(deltas):
    estimate, expected = over_seeds(unmoved_by_users(deltas), 100), stats.ttest_1samp(deltas, 0)
    assert estimate.value == pytest.approx(np.mean(deltas))
    assert estimate.ci == pytest.approx(expected.confidence_interval())
    assert estimate.p == pytest.approx(expected.pvalue)
    assert (estimate.per_seed, estimate.users) == (deltas, 100)


@pytest.mark.parametrize("copies", [1, 5])
def test_one_seed_or_identical_seeds_give_the_t_interval_over_users(copies):
    own = np.random.default_rng(1).normal(0.1, 1, 10)
    estimate = over_seeds(mean_draws(np.tile(own, (copies, 1))), len(own))
    low, high = stats.ttest_1samp(own, 0).confidence_interval()
    assert half_width(estimate) == pytest.approx((high - low) / 2, rel=0.015)


def test_the_interaction_counts_once_as_in_a_two_way_analysis_of_variance():
    rng = np.random.default_rng(2)
    cells = rng.normal(0, 0.1, (5, 1)) + rng.normal(0, 0.5, 40) + rng.normal(0, 1, (5, 40))
    by_seed, by_user = cells.mean(axis=1, keepdims=True), cells.mean(axis=0)
    residual = ((cells - by_seed - by_user + cells.mean()) ** 2).sum() / (4 * 39)
    of_seeds, of_users = 40 * by_seed.var(ddof=1), 5 * by_user.var(ddof=1) - residual
    share = of_seeds / (of_seeds + of_users)
    freedom = 1 / (share**1.5 / 4 + (1 - share) ** 1.5 / 39)
    expected = stats.t.ppf(0.975, freedom) * np.sqrt((of_seeds + of_users) / cells.size)
    assert half_width(over_seeds(mean_draws(cells), 40)) == pytest.approx(expected, rel=0.015)


def test_seeds_that_tie_by_luck_are_not_taken_for_certainty():
    one_more_hit_for_another_user_each = np.eye(5, 100)
    assert over_seeds(mean_draws(one_more_hit_for_another_user_each), 100).p > 0.001


def test_p_is_five_percent_where_the_interval_touches_zero():
    draws = mean_draws(np.random.default_rng(3).normal(size=(5, 40)), 200)
    for end in over_seeds(draws, 40).ci:
        assert over_seeds(draws - end, 40).p == pytest.approx(0.05)


@pytest.mark.parametrize("count", [1, 5])
def test_no_difference_at_all(count):
    found = over_seeds(np.zeros((count, 101)), 100)
    assert found == Estimate(0, (0, 0), 1, None, [0] * count, 100)


def test_an_undefined_seed_is_not_dropped():
    found = over_seeds(unmoved_by_users([0.1, np.nan, 0.2]), 100)
    assert found == Estimate(None, None, None, None, [0.1, None, 0.2], 100)


def test_no_seeds():
    assert over_seeds(np.empty((0, 101)), 0) == Estimate(None, None, None, None, [], 0)


def test_too_few_users_or_draws_give_a_value_and_no_interval():
    draws = unmoved_by_users([1, 2, 3])
    assert over_seeds(draws, FEWEST_USERS).ci
    for found in over_seeds(draws, FEWEST_USERS - 1), over_seeds(draws[:, :1], 100):
        assert (found.value, found.ci, found.p, found.detectable) == (2, None, None, None)


def test_a_draw_is_undefined_if_any_seed_is():
    draws = unmoved_by_users([1, 2, 3])
    whole = over_seeds(draws, 100)
    draws[0, 1:4] = draws[1, 4:6] = np.nan
    assert over_seeds(draws, 100) == whole
    draws[2, 6] = np.nan
    assert over_seeds(draws, 100).ci is None


@pytest.mark.parametrize("count", [2, 5, 30])
def test_the_detectable_effect_is_found_four_times_in_five(count):
    deltas = np.linspace(-0.02, 0.02, count)
    effect = over_seeds(unmoved_by_users(deltas), 100).detectable
    studies = np.random.default_rng(4).normal(effect, deltas.std(ddof=1), (20_000, count))
    found = stats.ttest_1samp(studies, 0, axis=1).pvalue < 0.05
    assert found.mean() == pytest.approx(0.8, abs=0.01)


def test_holm_on_a_worked_example():
    # In rising order: 4 × .005, 3 × .01, 2 × .03, and 1 × .04, which is raised to the one before.
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_holm_with_gaps_ties_and_large_values():
    assert holm([0.01, None, 0.01]) == [0.02, None, 0.02]
    assert holm([0.7, 0.6]) == [1, 1]
    assert holm([None]) == [None]
    assert holm([]) == []


def test_the_interval_covers_a_known_effect():
    for trials in simulate(World(), "auc", ["all", "seen"]).values():
        estimates = trials.estimates()
        assert sum(each.ci is not None for each in estimates) == 1000
        assert 0.93 <= covered(estimates, trials.truth) <= 0.97

        # The detectable effect holds when users vary too.
        effect = np.sqrt(np.mean([each.detectable**2 for each in estimates]))
        found = [each.ci[0] + effect - trials.truth > 0 for each in estimates]
        assert np.mean(found) == pytest.approx(0.8, abs=0.07)


def test_no_effect_is_seldom_called_significant():
    for trials in simulate(NO_EFFECT, "auc", ["all", "seen"]).values():
        assert trials.truth == 0
        assert significant(trials.estimates()) <= 0.07
