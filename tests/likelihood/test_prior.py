"""Priors against SciPy's Gaussians, and monopoles against the dense solver."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import usdb
from bayes_sd.likelihood.prior import Prior
from bayes_sd.numerics import differences
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.interaction import Interaction, MassScaling
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import P
from bayes_sd.shellmodel.terms import parameter_names

NAMES = parameter_names(P)
SIZE = len(NAMES)
START = Interaction(P, np.random.default_rng(0).normal(0, 2, SIZE))
POINTS = START.values + np.random.default_rng(1).normal(0, 0.3, (4, SIZE))
DRAWS = START.values + np.random.default_rng(2).normal(0.1, 0.3, (40, SIZE))


def assert_follows(prior, expected, points=POINTS):
    """`expected` is a log density, up to a constant."""
    found = prior.of(START)
    assert np.diff(found.log_density(points)) == pytest.approx(np.diff(expected(points)))
    slopes = differences(expected, points[0]) @ found.directions
    assert found.gradient(points[0]) @ found.directions == pytest.approx(slopes, abs=1e-5)


def test_widths_and_centres():
    widths, centre = np.full(SIZE, 0.5), START.values.copy()
    widths[3], centre[1] = 0.1, 2.0
    prior = Prior(0.5, {NAMES[3]: 0.1}, {NAMES[1]: 2.0})
    assert_follows(prior, lambda x: stats.norm.logpdf(x, centre, widths).sum(axis=-1))


def test_a_parameter_without_a_width_stays_flat():
    prior = Prior(widths={NAMES[3]: 0.1})
    assert_follows(prior, lambda x: stats.norm.logpdf(x[..., 3], START.values[3], 0.1))
    assert_follows(Prior(), lambda x: 0 * x[..., 0])


@pytest.mark.parametrize(("count", "width"), [(40, None), (40, 0.2), (3, 0.2)])
def test_the_gaussian_of_some_interactions(count, width):
    shifts = DRAWS[:count] - DRAWS[:count].mean(axis=0)
    covariance = shifts.T @ shifts / (count - 1) + (width or 0) ** 2 * np.eye(SIZE)
    prior = Prior.from_interactions(START, map(START.with_values, DRAWS[:count]), width)
    assert_follows(prior, stats.multivariate_normal(DRAWS[:count].mean(axis=0), covariance).logpdf)


def test_a_parameter_held_in_the_draws_may_be_held_again():
    draws, points = DRAWS.copy(), POINTS.copy()
    draws[:, 0] = points[:, 0] = START.values[0]
    prior = Prior.from_draws(START, draws)
    with pytest.raises(InputError, match="no spread in 1 "):
        prior.of(START)
    others = stats.multivariate_normal(draws[:, 1:].mean(axis=0), np.cov(draws[:, 1:].T))
    assert_follows(replace(prior, fixed=NAMES[:1]), lambda x: others.logpdf(x[..., 1:]), points)


def test_a_centre_with_another_mass_scaling_keeps_its_mid_shell_spectrum():
    other, boron = replace(START, scaling=MassScaling(6, 0.3)), Nucleus(5, 5)
    centre = START.with_values(Prior(0.5, centre=other).of(START).centre)
    assert dense_levels(centre, boron) == pytest.approx(dense_levels(other, boron))


def test_combinations_span_just_what_is_asked():
    pair = {NAMES[0]: 1.0, NAMES[1]: -2.0, NAMES[2]: 5.0}
    prior = Prior(combinations={"a": pair, "b": {NAMES[4]: 3.0}}, fixed=[NAMES[2]])
    directions, expected = prior.of(START).directions, np.zeros((SIZE, SIZE))
    expected[:2, :2], expected[4, 4] = np.array([[1, -2], [-2, 4]]) / 5, 1
    assert directions @ directions.T == pytest.approx(expected)


def test_monopoles_count_particles_and_pairs():
    """Of the pairs of n nucleons, n(n + 2)/8 − T(T + 1)/2 have isospin 0, and the rest 1."""
    basis = Prior(combinations="monopoles").basis(START)
    assert len(basis) == 2 + 3 * 2
    boron = Nucleus(5, 5)
    before = dense_levels(START, boron)
    for kind, count in {
        "e(": lambda t: 6,
        "T=1": lambda t: 3 * 6 * 4 / 8 + t * (t + 1) / 2,
        "T=0": lambda t: 6 * 8 / 8 - t * (t + 1) / 2,
    }.items():
        shift = sum(w for name, w in basis.items() if kind in name.removeprefix("monopole("))
        after = dense_levels(START.with_values(START.values + 0.1 * shift), boron)
        assert after == pytest.approx({s: e + 0.1 * count(s.two_t / 2) for s, e in before.items()})


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (Prior(0), "width of the prior is 0"),
        (Prior(widths={NAMES[0]: np.nan}), "width of the prior is nan"),
        (Prior(widths={"e(p3)": 0.1}), "Did you mean"),
        (Prior(centre={NAMES[0]: 1.0}), "flat prior has no centre"),
        (Prior(covariance=np.eye(3)), "symmetric 17 × 17"),
        (Prior(covariance=np.tri(SIZE)), "symmetric 17 × 17"),
        (Prior.from_draws(START, DRAWS[:3]), "no spread in 15 "),
        (Prior(fixed=NAMES), "leaves 0 parameters"),
        (Prior(free_combinations=18), "leaves 17 parameters"),
        (Prior(free_combinations=0), "leaves 17 parameters"),
        (Prior(combinations="dipoles"), "not 'dipoles'"),
        (Prior(combinations={"a": {NAMES[0]: 1}, "b": {NAMES[0]: 2}}), "sum of the others"),
    ],
)
def test_refusals(prior, message):
    with pytest.raises(InputError, match=message):
        prior.of(START)


def test_a_monopole_takes_its_orbits_in_either_order(start):
    one, other = (
        Prior(0.3, combinations=[f"monopole({pair}; T=1)"]).of(start).directions
        for pair in ("d5/2 s1/2", "s1/2 d5/2")
    )
    assert np.count_nonzero(one.round(9)) == 2  # J = 2 and 3.
    assert one == pytest.approx(other)


def test_a_centre_must_share_the_fitted_coulomb_energy():
    """Protons lie 3.5 MeV higher here. Fitted as isoscalar, half of that is in the parameters."""
    plain = usdb()
    coulomb = np.r_[3 * [3.5], np.zeros(len(plain.elements(18)) - 3)]
    held = replace(plain, fixed=[Interaction(plain.space, coulomb, proton_neutron=True)])
    prior = Prior(0.1, centre=plain, isoscalar=True)
    assert prior.of(held).centre == pytest.approx(plain.values)
    with pytest.raises(InputError, match="only one includes a Coulomb"):
        prior.of(prior.parametrised(held.at_mass(18)))
