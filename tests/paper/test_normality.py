"""Expected values come from SciPy's Kolmogorov distribution, from hand, and from simulation."""

import numpy as np
import pytest
from scipy import stats

from bayes_sd.validation.normality import kolmogorov_smirnov, probability_inside, tail_sensitive


@pytest.mark.parametrize(("count", "distance"), [(1, 0.7), (10, 0.3), (100, 0.09), (608, 0.05)])
def test_band_probability_is_scipys_kolmogorov_distribution(count, distance):
    steps = np.arange(count + 1) / count
    band = np.clip([steps[1:] - distance, steps[:-1] + distance], 0, 1)
    assert probability_inside(*band) == pytest.approx(stats.kstwo.cdf(distance, count), abs=1e-5)


def test_one_value_has_its_two_sided_p_value():
    test = tail_sensitive(np.array([1.0]))
    assert test.p_value == pytest.approx(0.31731, abs=1e-5)
    assert (*test.lower, *test.upper) == pytest.approx((-1.96, 1.96), abs=1e-3)


def test_tail_sensitive_p_value_is_that_of_a_simulation():
    rng, ranks = np.random.default_rng(0), np.arange(1, 31)

    def smallest_tail(samples):
        below = stats.beta.cdf(stats.norm.cdf(np.sort(samples)), ranks, ranks[::-1])
        return np.minimum(below, 1 - below).min(axis=-1)

    values = 1.3 * rng.standard_normal(30)
    simulated = np.mean(smallest_tail(rng.standard_normal((20_000, 30))) <= smallest_tail(values))
    assert 0.02 < simulated < 0.9
    error = np.sqrt(simulated * (1 - simulated) / 20_000)
    assert tail_sensitive(values).p_value == pytest.approx(simulated, abs=3 * error)


@pytest.mark.parametrize("method", [kolmogorov_smirnov, tail_sensitive])
def test_bands_hold_95_percent_of_normal_samples_and_few_shifted_ones(method):
    samples = np.sort(np.random.default_rng(1).standard_normal((10_000, 80)))
    band = method(samples[0])

    def inside(values):
        return np.all((band.lower <= values) & (values <= band.upper), axis=1).mean()

    assert inside(samples) == pytest.approx(0.95, abs=0.007)
    assert inside(samples + 0.5) < 0.1


def test_only_the_tail_sensitive_test_sees_a_few_outliers():
    values = np.random.default_rng(2).standard_normal(300)
    assert tail_sensitive(values).p_value > 0.05
    values[:3] = 4.5, 5, 40
    assert tail_sensitive(values).p_value < 1e-4
    assert kolmogorov_smirnov(values).p_value > 0.05
