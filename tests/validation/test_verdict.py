"""The verdict on posteriors whose answer is known, sampled exactly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal, stats

from bayes_sd.laplace.approximation import Laplace
from bayes_sd.samplers.sampling import Diagnostics
from bayes_sd.validation.comparison import LAPLACE_DRAWS, compare
from bayes_sd.validation.moments import agreement, moments, percentile_shifts, threshold_for
from bayes_sd.validation.verdict import judge

SIZE = 66
CONVERGED = Diagnostics(True, 1000, 1.005, 4, 2000, 0.0, 0)
LAPLACE = Laplace(
    np.ones(SIZE),
    np.geomspace(1e7, 3, SIZE),
    stats.ortho_group.rvs(SIZE, random_state=0),
    np.empty(0),
    np.empty((0, 0)),
)


def chains(rng, draws=500, size=SIZE, memory=0.3):
    """Standard normal, and autocorrelated."""
    noise = rng.standard_normal((4, draws + 50, size))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)[:, 50:]


def normal(z):
    return -np.sum(z**2, axis=-1) / 2


def ridge(z):
    """How far the stiffest component is pushed by the softer ones."""
    return np.eye(SIZE)[0] * 0.15 * np.sum(z[..., 30:] ** 2, axis=-1, keepdims=True)


POSTERIORS = {
    "gaussian": (lambda z, rng: z, normal),
    "ridge": (lambda z, rng: z + ridge(z), lambda z: normal(z - ridge(z))),
    "shifted": (
        lambda z, rng: z + 0.6 * np.eye(SIZE)[5],
        lambda z: normal(z - 0.6 * np.eye(SIZE)[5]),
    ),
    # Student's t with 30 degrees of freedom: each marginal is only 3.5% wider than the Gaussian.
    "heavy": (
        lambda z, rng: z / np.sqrt(rng.chisquare(30, (*z.shape[:2], 1)) / 30),
        lambda z: -(30 + SIZE) / 2 * np.log1p(np.sum(z**2, axis=-1) / 30),
    ),
    "narrow": (lambda z, rng: 0.7 * z, lambda z: normal(z / 0.7)),
}


def compared(name, seed=0):
    rng, (transform, log_density) = np.random.default_rng(seed), POSTERIORS[name]
    white = rng.standard_normal((LAPLACE_DRAWS, SIZE))
    return compare(
        LAPLACE, LAPLACE.colour(transform(chains(rng), rng)), log_density(white) - normal(white)
    )


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("gaussian", "adequate"),
        ("ridge", "partly adequate"),
        ("shifted", "partly adequate"),
        ("heavy", "partly adequate"),
        ("narrow", "inadequate"),
    ],
)
def test_known_posteriors(name, verdict):
    assert judge(compared(name), CONVERGED).verdict == verdict


def test_the_ridge_hides_from_raw_marginals():
    comparison = compared("ridge")
    assert not comparison.failures["matrix elements"].any()
    assert np.flatnonzero(comparison.failures["principal components"]).tolist() == [0]
    assert comparison.components.mean_shift.value[0] == pytest.approx(0.15 * 36, abs=0.15)
    assert comparison.joint.pareto_k > 0.7


@pytest.mark.parametrize("change", [{"converged": False}, {"min_ess": 200}, {"max_rhat": 1.05}])
def test_short_chains_give_no_verdict(change):
    assert judge(compared("gaussian"), replace(CONVERGED, **change)).verdict == "undetermined"


def test_false_alarms_stay_near_their_nominal_rate():
    """With no tolerance at all, so that only the Monte Carlo errors and the threshold decide."""
    rng, trials = np.random.default_rng(0), 60
    worst = []
    for _ in range(trials):
        estimates = zip(moments(chains(rng)), (0, 1, 0), strict=True)
        worst.append(max(np.max(np.abs(e.value - ideal) / e.error) for e, ideal in estimates))
    assert np.sum(np.array(worst) > threshold_for(3 * SIZE)) <= stats.binom.isf(0.005, trials, 0.05)
    # The control: a threshold for one comparison raises an alarm every time.
    assert min(worst) > threshold_for(1)


def test_percentile_shifts_and_their_errors():
    rng = np.random.default_rng(0)
    shifts = percentile_shifts(2 * chains(rng, size=400), rng.normal(-1, 2, (2000, 400)))
    assert shifts.value.mean(axis=1) == pytest.approx([0.5] * 3, abs=0.02)
    # The errors serve to tell a shift from none, so they are tested where there is none.
    noise = percentile_shifts(2 * chains(rng, size=400), rng.normal(0, 2, (2000, 400)))
    assert noise.value.std(axis=1) == pytest.approx(noise.error.mean(axis=1), rel=0.2)


def test_agreement_of_two_samplers():
    rng = np.random.default_rng(1)
    first, second = chains(rng), chains(rng)
    assert agreement(first, second).agree
    assert not agreement(first, second * np.r_[1.25, np.ones(SIZE - 1)]).agree
