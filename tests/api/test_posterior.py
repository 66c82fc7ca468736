"""The public log probability against exact solves, SciPy's densities and finite differences."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayes_sd
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.eigen.energies import ExactEnergies

PRIORS = {
    "all free": {},
    "two held": {"fixed": ["e(p1/2)", "e(p3/2)"]},
    "monopoles": {"combinations": "monopoles"},
    "best directions": {"free_combinations": 15},
}


@pytest.fixture(scope="module", params=PRIORS)
def under_prior(request, model, p_shell_truth, runner):
    """It starts at the truth, so that what is held does not spoil the fit."""
    prior = bayes_sd.Prior(width=0.5, **PRIORS[request.param])
    return bayes_sd.posterior(replace(model, interaction=p_shell_truth, prior=prior), runner=runner)


def scipy_log_likelihood(table, energies, sigma_level, sigma_nucleus):
    """Of what was measured: binding energies, and the excitation energies above them."""
    rows = np.eye(len(table))
    is_excited = np.array([lv.kind == "excitation" and lv.energy != 0 for lv in table.levels])
    rows[is_excited] -= rows[table.references[table.nucleus_index]][is_excited]
    is_measured = np.array([level.energy != 0 for level in table.levels])
    rows, data = rows[is_measured], np.array([lv.energy for lv in table.levels])[is_measured]
    same = np.array([[a.nucleus == b.nucleus for a in table.states] for b in table.states])
    covariance = sigma_level**2 * np.eye(len(table)) + sigma_nucleus**2 * same
    return stats.multivariate_normal(rows @ energies, rows @ covariance @ rows.T).logpdf(data)


def test_log_probability_is_that_of_exact_solves_and_scipy(under_prior):
    posterior, model = under_prior, under_prior.fit.model
    assert posterior.names[-2:] == ["log_sigma_level", "log_sigma_nucleus"]
    points = posterior.initial_points(5, 0)
    values, scales = posterior.interaction_values(points[:, :-2]), np.exp(points[:, -2:])
    exact = ExactEnergies(model.interaction, model.table.states).energies(values)
    likelihood = np.array(
        [scipy_log_likelihood(model.table, e, *s) for e, s in zip(exact, scales, strict=True)]
    )
    prior = stats.norm(model.interaction.values, 0.5).logpdf(values).sum(axis=1)
    prior += stats.halfnorm(scale=0.5).logpdf(scales).sum(axis=1)
    of_logarithms = points[:, -2:].sum(axis=1)
    found = posterior.log_probability(points)
    assert posterior.log_likelihood(points) == pytest.approx(likelihood, abs=0.05)
    assert np.ptp(found - (likelihood + prior + of_logarithms)) < 0.05
    assert np.ptp(found - (likelihood + prior)) > 0.2  # The density is that of ln σ, not of σ.


def test_gradient_and_jacobian_are_central_differences(under_prior):
    """Steps of 0.1 σ along each axis, since the energies have single precision."""
    posterior, free = under_prior, len(under_prior.parameter_names)
    point, steps = posterior.initial_points(1, 1)[0], 0.1 * posterior.axes.T
    ahead, behind = (posterior.log_probability(point + sign * steps) for sign in (1, -1))
    assert steps @ posterior.gradient(point) == pytest.approx((ahead - behind) / 2, abs=3e-3)
    assert np.abs(ahead - behind).max() / 2 > 0.1

    point, steps = point[:free], 0.01 * np.eye(free)
    slopes = (posterior.energies(point + steps) - posterior.energies(point - steps)).T / 0.02
    assert posterior.jacobian(point) == pytest.approx(slopes, abs=5e-3)


def test_the_mode_and_the_axes_are_the_laplace_gaussian(under_prior):
    posterior, free, laplace = (
        under_prior,
        len(under_prior.parameter_names),
        under_prior.fit.laplace,
    )
    mode, axes = posterior.mode[:free], posterior.axes[:free, :free]
    assert posterior.interaction_values(mode) == pytest.approx(laplace.mean)
    shifts = posterior.interaction_values(mode + axes.T) - laplace.mean
    assert shifts.T @ shifts == pytest.approx(laplace.covariance, abs=1e-10)
    assert np.abs(posterior.gradient(posterior.mode)[:free] @ axes).max() < 0.02


def test_energies_are_the_dense_twin_s_and_measured_is_on_their_scale(posterior, model):
    parameters = posterior.initial_points(1, 2)[0, :-2]
    energies, table = posterior.energies(parameters), model.table
    interaction = model.interaction.with_values(parameters)
    rows = [k for k, state in enumerate(table.states) if str(state.nucleus) == "7Li"]
    dense = dense_levels(interaction, table.states[rows[0]].nucleus)
    assert energies[rows] == pytest.approx([dense[table.states[k]] for k in rows], abs=1e-3)
    # The levels have 50 keV of noise. 7Li's own rows count from 0, many MeV from the model.
    assert np.abs(posterior.measured - energies).max() < 0.3 < abs(energies[rows[0]]) / 10
    assert np.diff(posterior.measured[rows]) == pytest.approx(np.diff(table.excitations[rows]))


@pytest.mark.parametrize(
    "name", ["log_probability", "log_likelihood", "gradient", "energies", "jacobian", "is_outside"]
)
def test_leading_axes_give_what_single_points_give(posterior, name):
    method, points = getattr(posterior, name), posterior.initial_points(6, 3)
    points = points if name.startswith(("log", "gradient")) else points[:, :-2]
    singles = np.array([method(point) for point in points], float)
    together = method(points.reshape(2, 3, -1))
    assert together.shape == (2, 3, *singles.shape[1:])
    assert together.reshape(singles.shape) * 1.0 == pytest.approx(singles, rel=1e-4, abs=2e-3)
    assert method(points[:0]).shape == (0, *singles.shape[1:])
    with pytest.raises(bayes_sd.InputError, match=rf"need {points.shape[1]} entries .* \(6, 3\)"):
        method(points[:, :3])


def test_it_pickles_after_use(posterior):
    points = posterior.initial_points(3, 4)
    values, gradients = posterior.log_probability(points), posterior.gradient(points)
    copy = pickle.loads(pickle.dumps(posterior))
    assert copy.log_probability(points) == pytest.approx(values, abs=1e-3)
    assert copy.gradient(points) == pytest.approx(gradients, rel=1e-4, abs=1e-2)
    assert np.array_equal(copy.initial_points(3, np.random.default_rng(4)), points)


def test_far_points_are_finite_and_improbable_with_one_warning(posterior):
    fresh, near = replace(posterior), posterior.initial_points(20, 5)
    directions = np.random.default_rng(0).standard_normal((4, len(fresh.names)))
    far = np.vstack([fresh.mode + size * directions for size in (3, 100, 1e6, 1e300)])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lowest = fresh.log_probability(near).min()
        assert not caught
        values = [f(far[:, :-2]) for f in (fresh.energies, fresh.jacobian)]
        values += [f(far) for f in (fresh.log_likelihood, fresh.gradient, fresh.log_probability)]
    assert [("trained region" in str(w.message), w.filename) for w in caught] == [(True, __file__)]
    assert all(np.isfinite(each).all() for each in values)
    assert values[-1].max() < lowest
    assert fresh.is_outside(far[:4, :-2]).all()
    assert not fresh.is_outside(near[:, :-2]).any()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_point_that_is_not_finite_is_impossible_and_spoils_no_other(posterior, bad):
    points = posterior.initial_points(2, 6)
    expected = posterior.log_probability(points[1])
    points[0, 0] = bad
    assert posterior.log_probability(points) == pytest.approx([-np.inf, expected], abs=1e-3)
    assert posterior.is_outside(points[:, :-2]).tolist() == [True, False]
