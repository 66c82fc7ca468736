"""Fits with few levels for their parameters, whose error scales may be 0."""

import numpy as np
import pytest
from scipy import stats

import bayes_sd
from bayes_sd import Errors, Interaction, LevelTable, Model, Prior
from bayes_sd.inference.too_wide import loose_directions
from bayes_sd.likelihood.levels import Level
from bayes_sd.samplers.diagnostics import effective_size
from bayes_sd.tasks import Runner

RUNNER = Runner()


def part_of(table, *names):
    return LevelTable(tuple(lv for lv in table.levels if str(lv.state.nucleus) in names))


def test_a_wide_posterior_against_importance_sampling_of_the_prior(p_shell_truth, p_shell_table):
    """The reference draws from the documented priors, and knows nothing of the coordinates."""
    table = LevelTable(part_of(p_shell_table, "7Li").levels[:3])
    model = Model(p_shell_truth, table, Errors(level_growth=0.02), Prior(0.3))
    result = bayes_sd.sample(model, "emcee", runner=RUNNER)
    assert result.chains().diagnostics.converged
    posterior, rng = result.posterior(), np.random.default_rng(0)
    scales = np.log(np.abs(rng.normal(0, [0.5, 0.5, 0.1], (40_000, 3))))
    prior = np.hstack([rng.normal(p_shell_truth.values, 0.3, (len(scales), 17)), scales])
    with pytest.warns(UserWarning, match="outside the emulator"):
        weights = np.exp(posterior.log_likelihood(prior))
    weights /= weights.sum()

    def features(points):
        return np.concatenate([points, (points - weights @ prior) ** 2], axis=-1)

    ours, theirs = features(result.chains().points), features(prior)
    mean = weights @ theirs
    variance = (
        ours.var(axis=(0, 1)) / effective_size(ours, "mean") + weights**2 @ (theirs - mean) ** 2
    )
    assert np.max(np.abs(ours.mean(axis=(0, 1)) - mean) / variance**0.5) < 4
    assert np.max(np.abs(theirs.mean(axis=0) - mean) / variance**0.5) > 8  # The prior would not do.


def test_a_flat_fit_with_two_levels_for_each_parameter_converges(p_shell_truth, p_shell_table):
    rng = np.random.default_rng(0)
    lowest = [
        lv for n in p_shell_table.nuclei[4:] for lv in part_of(p_shell_table, str(n)).levels[:5]
    ]
    noisy = [Level(lv.state, lv.kind, lv.energy + rng.normal(0, 0.3), 0.0) for lv in lowest]
    model = Model(p_shell_truth, LevelTable(tuple(noisy)), Errors("absolute", "chi2"))
    assert bayes_sd.sample(model, "emcee", runner=RUNNER).chains().diagnostics.converged


def test_a_start_without_any_interaction_finds_the_fit(p_shell_truth, p_shell_table):
    """Every level is degenerate there, so the search should leave from the prior's centre. The fit
    from the truth is the reference."""
    zero = Interaction(p_shell_truth.space, 0 * p_shell_truth.values)
    prior = Prior(2.0, centre=p_shell_truth)
    poor, good = (
        bayes_sd.posterior(Model(start, p_shell_table, prior=prior), runner=RUNNER).fit.laplace
        for start in (zero, p_shell_truth)
    )
    assert stats.chi2.cdf(np.sum((good.project(poor.mean) / good.sigmas) ** 2), 17) < 1e-6


def test_loose_directions_are_named_with_a_prior_that_holds_them(p_shell_truth, p_shell_table):
    """5He and 6He have no T = 0 pair, so those parameters are wide but harmless."""
    model = Model(
        p_shell_truth, LevelTable(part_of(p_shell_table, "6He").levels[:2]), prior=Prior(2.0)
    )
    text = loose_directions(bayes_sd.posterior(model, runner=RUNNER).fit.mode, model)
    assert "width = 0.3 under [prior]" in text
    assert "T=1" in text
    assert "T=0" not in text


def test_a_table_of_reference_levels_alone_is_refused(p_shell_truth, p_shell_table):
    table = LevelTable((Level(p_shell_table.states[0], "excitation", 0.0, 0.0),))
    with pytest.raises(bayes_sd.InputError, match="measures nothing"):
        Model(p_shell_truth, table, prior=Prior(0.3))
