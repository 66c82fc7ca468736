"""The calibration of energies against its equations written out, and on synthetic residuals."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_sd
from bayes_sd.calibration.coverage import ALL_LEVELS, cover_levels
from bayes_sd.calibration.drift import (
    ENERGY_FORM,
    PF_SCALES,
    Levels,
    bulk_slopes,
    energy_form,
    mean_slopes,
)
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.numerics import differences
from bayes_sd.resources import PF_RUN, USDB_RUN
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.nucleus import Nucleus

S = ENERGY_FORM.prior.values | {"isospin_length": 5.0, "element_drift": 0.04}
SCALES = replace(ENERGY_FORM.prior, mean=np.log(list(S.values())))


@pytest.fixture(scope="module")
def shipped():
    return bayes_sd.Run.open(USDB_RUN)


def part_of(run, keep, *, unanchored=(), width=0.3):
    """The shipped fit's linear model, for some of its nuclei and under a Gaussian prior."""
    mode, rows = run.fit.mode, [k for k, s in enumerate(run.model.table.states) if keep(s.nucleus)]
    levels = [
        replace(lv, kind="excitation", energy=0.0)
        if lv.kind == "absolute" and str(lv.state.nucleus) in unanchored
        else replace(lv, error=0.02)
        for lv in (run.model.table.levels[k] for k in rows)
    ]
    return replace(
        mode,
        likelihood=Likelihood(replace(mode.errors, table=LevelTable(tuple(levels)))),
        prior=replace(mode.prior, precision=np.eye(len(mode.parameters)) / width**2),
        outputs=mode.energies[rows],
        slopes=mode.jacobian[rows].astype(float),
    )


def written_out(interaction, levels, known):
    """The covariance of the theory error as docs/calibration.md gives it, pair by pair."""
    numbers = np.array([(host.protons, host.neutrons) for host in levels.hosts])
    g, x = levels.slopes - bulk_slopes(interaction, known, numbers), levels.excitations
    e = np.exp(-np.minimum(numbers - 8, 20 - numbers).min(axis=1) / 1.5)
    matrix = np.diag(S["level"] ** 2 + (S["growth"] * x) ** 2)
    for a, b in np.ndindex(matrix.shape):
        dz, dn = numbers[a] - numbers[b]
        own = S["nucleus"] ** 2 + S["edge"] ** 2 * e[a] + S["stretch"] ** 2 * x[a] * x[b]
        distance = ((dn + dz) / S["mass_length"]) ** 2 + ((dn - dz) / S["isospin_length"]) ** 2
        drift = S["drift"] ** 2 * np.exp(-distance / 4)
        drift += S["element_drift"] ** 2 * np.sqrt(e[a] * e[b]) * (dz == 0)
        matrix[a, b] += own * (dz == dn == 0) + drift * g[a] @ g[b]
        matrix[a, b] += S["element"] ** 2 * (dz == 0) + S["isotone"] ** 2 * (dn == 0)
    return matrix


def test_a_left_out_nucleus_follows_the_gaussian_conditional(shipped):
    mode = part_of(shipped, lambda n: n.mass <= 21, unanchored=["19O"])
    table, jacobian = mode.errors.table, mode.jacobian
    calibration = EnergyCalibration.from_mode(shipped.model.interaction, mode, SCALES)
    levels, out = calibration.kriging.levels, table.nucleus_index == 5
    theory = written_out(shipped.model.interaction, levels, levels[np.flatnonzero(~out)])
    theory += 0.3**2 * jacobian @ jacobian.T
    same = table.nucleus_index[:, None] == table.nucleus_index
    is_excited = ~np.isin(np.arange(len(table)), table.references)
    errors = (
        np.diag(0.02**2 * is_excited)
        + same * np.where(table.has_binding_energy, 0.02, 1e3)[table.nucleus_index] ** 2
    )
    gain = theory[np.ix_(out, ~out)] @ np.linalg.inv((theory + errors)[np.ix_(~out, ~out)])
    prior_mean = jacobian @ (mode.prior.centre - mode.parameters)

    mean, covariance = replace(calibration.kriging, kept=~out).predict(
        S, levels[np.flatnonzero(out)]
    )
    assert mean == pytest.approx(
        prior_mean[out] + gain @ (mode.residuals - prior_mean)[~out], abs=1e-4
    )
    expected = theory[np.ix_(out, out)] - gain @ theory[np.ix_(~out, out)]
    assert covariance == pytest.approx(expected, abs=1e-5)


def test_the_gradient_of_the_marginal_density(shipped):
    mode = part_of(shipped, lambda n: n.mass <= 22)
    whole = EnergyCalibration.from_mode(shipped.model.interaction, mode, SCALES).kriging
    kriging = replace(whole, kept=mode.errors.table.nucleus_index != 3)
    expected = differences(lambda point: kriging.log_marginal(SCALES, point)[0], SCALES.mean, 1e-3)
    assert kriging.log_marginal(SCALES, SCALES.mean)[1] == pytest.approx(expected, abs=1e-3)


def test_mean_slopes_are_the_trace_of_the_dense_twin(start):
    nucleus = Nucleus.from_name("19F")
    own = {s: e for s, e in dense_levels(start, nucleus).items() if s.two_t == 1}
    mean = np.average(list(own.values()), weights=[state.two_j + 1 for state in own])
    assert mean_slopes(start, np.array([[9, 10]])) @ start.values == pytest.approx(mean, abs=1e-4)


def test_inferred_scales_cover_synthetic_levels_and_narrow_ones_do_not(shipped):
    mode, interaction = part_of(shipped, lambda n: n.mass <= 26), shipped.model.interaction
    kriging = EnergyCalibration.from_mode(interaction, mode, SCALES).kriging
    covariance = written_out(interaction, kriging.levels, kriging.levels)
    rng, table = np.random.default_rng(0), mode.errors.table
    residuals = rng.multivariate_normal(
        np.zeros(len(table)), covariance + kriging.experimental_covariance
    )
    synthetic = replace(mode, outputs=table.energies - residuals)
    calibration = EnergyCalibration.from_mode(interaction, synthetic)
    for subset in cover_levels(table, calibration.miss).subsets.values():
        assert abs(subset.p68 - 0.683) < 3 * subset.p68_error
        assert abs(subset.p95 - 0.95) < 3 * subset.p95_error

    def narrowed(nuclei):
        miss = calibration.miss(nuclei)
        return miss._replace(covariance=miss.covariance * 0.6**2)

    control = cover_levels(table, narrowed).subsets[ALL_LEVELS]
    assert control.p68 < 0.683 - 3 * control.p68_error


def test_a_fold_knows_nothing_of_its_nucleus(shipped):
    """Spoiling a nucleus's levels moves its misses by just that, scales included."""
    mode, interaction = part_of(shipped, lambda n: n.mass <= 23), shipped.model.interaction
    rows = np.flatnonzero(mode.errors.table.nucleus_index == 9)
    spoilt = replace(
        mode, outputs=mode.energies - 0.5 * np.isin(np.arange(len(mode.energies)), rows)
    )
    clean, other = (EnergyCalibration.from_mode(interaction, each) for each in (mode, spoilt))
    assert other.scales.values["nucleus"] > 1.5 * clean.scales.values["nucleus"]
    before, after = clean.miss([9]), other.miss([9])
    sigmas = np.sqrt(np.diag(before.covariance))
    moved = after.residuals - before.residuals - 0.5 * (rows == rows[0])
    assert np.abs(moved / sigmas).max() < 0.1
    assert np.sqrt(np.diag(after.covariance)) == pytest.approx(sigmas, rel=0.1)


def test_draws_have_the_calibrated_spread_and_the_linear_models_covariance_with_lambda(shipped):
    """An amplitude is a·λ to first order, so an excitation energy must keep Σ(g − g₀) with λ."""
    calibration, axes = shipped.energy_calibration, shipped.fit.region.axes
    names = [str(state) for state in shipped.model.table.states]
    levels = calibration.kriging.levels[[names.index(f"24Mg {s}(T=0)") for s in ("0_1", "2_2")]]
    rng, count = np.random.default_rng(0), 40_000
    white = rng.standard_normal((count, 66))
    draws = calibration.draw(levels, axes, white @ axes.T, None, rng)
    mean, covariance = calibration.predict(levels)
    assert draws.mean(axis=0) == pytest.approx(mean, abs=2e-3)
    assert np.cov(draws.T) == pytest.approx(covariance, abs=0.03 * covariance.max())

    excitation, expected = draws[:, 1] - draws[:, 0], np.diff(levels.slopes, axis=0)[0] @ axes
    error = excitation.std() / count**0.5
    assert np.abs((excitation - excitation.mean()) @ white / count - expected).max() < 4 * error
    assert np.abs(expected).max() > 20 * error  # Draws cut loose from λ would fail.


def test_intervals_widen_away_from_the_data(shipped):
    """A fit of A ≤ 22 knows less and less of the N = Z ground states beyond it."""
    whole, mode = shipped.energy_calibration.kriging, part_of(shipped, lambda n: n.mass <= 22)
    rows = [
        k
        for k in shipped.model.table.references
        if str(whole.levels.hosts[k]) in ("20Ne", "24Mg", "28Si", "32S")
    ]
    calibration = EnergyCalibration.from_mode(shipped.model.interaction, mode)
    targets = Levels([whole.levels.hosts[k] for k in rows], np.zeros(4), whole.levels.slopes[rows])
    sigmas = np.sqrt(np.diag(calibration.predict(targets)[1]))
    assert np.all(sigmas[1:] > 1.3 * sigmas[:-1])


def test_the_shipped_fit_is_a_good_interaction(shipped):
    """USDB itself has 150 keV on absolute energies."""
    table, residuals = shipped.model.table, shipped.fit.mode.residuals
    excited = np.delete(
        residuals - residuals[table.references][table.nucleus_index], table.references
    )
    assert table.rms(shipped.fit.mode.energies) < 0.150
    assert np.sqrt(np.mean(excited**2)) < 0.143


def test_the_terms_of_the_pf_shell_written_out():
    """A left-out nucleus shares neither with the others, so they add to its covariance alone."""
    calibration = bayes_sd.Run.open(PF_RUN).energy_calibration
    whole, scales = calibration.kriging, calibration.scales.values
    rows = np.flatnonzero([str(host) == "46Sc" for host in whole.levels.hosts])
    levels, none = whole.levels[rows], dict.fromkeys(PF_SCALES, 0.0)
    lone = replace(whole, kept=np.array([host.mass > 51 for host in whole.levels.hosts]))
    known = whole.levels[np.flatnonzero(lone.kept)]
    g = levels.slopes - bulk_slopes(whole.interaction, known, np.array([[21, 25]]))
    expected = 0.1**2 * np.exp(-6 / 3) * g @ g.T
    expected += 0.2**2 * np.diag([state.rank > 1 for state in levels.states])
    lone = replace(
        lone, known_variance=np.full(len(lone.kept), 1e6)
    )  # So the others teach nothing.
    with_them = lone.predict(scales | {"core_drift": 0.1, "non_yrast": 0.2}, levels)[1]
    assert with_them - lone.predict(scales | none, levels)[1] == pytest.approx(expected, abs=1e-5)


def test_stored_scales_keep_their_form_and_the_sd_shell_keeps_its_own(shipped):
    run = bayes_sd.Run.open(PF_RUN)
    earlier = EnergyCalibration.from_mode(run.model.interaction, run.fit.mode, SCALES)
    assert earlier.form == ENERGY_FORM != run.energy_calibration.form
    assert np.isfinite(earlier.miss([3]).log_score)
    assert energy_form(shipped.model.interaction, holds=False) == ENERGY_FORM


@pytest.mark.slow
def test_the_terms_of_the_pf_shell_raise_its_left_out_score():
    run = bayes_sd.Run.open(PF_RUN)
    without = EnergyCalibration.from_mode(run.model.interaction, run.fit.mode, form=ENERGY_FORM)
    assert (
        run.energy_coverage.scores.sum() > cover_levels(run.model.table, without.miss).scores.sum()
    )


@pytest.mark.slow
def test_the_shipped_calibration_covers_the_real_levels(shipped):
    for subset in shipped.energy_coverage.subsets.values():
        assert abs(subset.p68 - 0.683) < 3 * subset.p68_error
        assert abs(subset.p95 - 0.95) < 3 * subset.p95_error
    assert shipped.energy_coverage.scores.sum() > 460
