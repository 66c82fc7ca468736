"""A fit with measured strengths. They were made with e_p = 1.1 and e_n = 0.8, without noise."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_sd

NAME = "BE2(9Be, 5/2_1 -> 3/2_1)"


@pytest.fixture(scope="module")
def with_strengths(model, p_shell_strengths, runner):
    rows = bayes_sd.read_strengths(p_shell_strengths, model.interaction)
    rows = [row for row in rows if row.name.startswith("BE2")]
    return bayes_sd.posterior(replace(model, strengths=rows), runner=runner)


@pytest.fixture(scope="module")
def result(with_strengths, runner):
    return bayes_sd.sample(with_strengths, min_ess=100, seed=0, runner=runner)


def test_the_gradient_has_the_amplitudes_and_the_constants(with_strengths):
    posterior = with_strengths
    point, steps = posterior.initial_points(1, 0)[0], 0.05 * posterior.axes.T
    ahead, behind = (posterior.log_probability(point + sign * steps) for sign in (1, -1))
    assert steps @ posterior.gradient(point) == pytest.approx((ahead - behind) / 2, abs=3e-3)


def test_the_emulator_is_centred_where_the_strengths_put_the_map(with_strengths, posterior):
    """The amplitudes' errors grow with the way from the centre. The levels' MAP is the control."""
    laplace = with_strengths.fit.laplace
    own, of_levels = (
        np.linalg.norm(laplace.project(p.emulator.centre) / laplace.sigmas)
        for p in (with_strengths, posterior)
    )
    assert own < of_levels / 4


def test_the_true_charges_are_recovered(result):
    """Their priors are 1.5 ± 0.5 and 0.5 ± 0.5."""
    draws = result.chains().posterior
    for name, truth in (("e_p", 1.1), ("e_n", 0.8)):
        assert abs(draws[name].mean() - truth) < 3 * draws[name].std() < 0.3


def test_a_strength_outside_the_fit_is_predicted_with_each_draw_s_own_charges(
    result, p_shell_truth, runner
):
    charges = bayes_sd.Constants.from_assignments(["e_p=1.1", "e_n=0.8"])
    (truth,) = bayes_sd.evaluate(NAME, p_shell_truth, constants=charges, runner=runner)
    # The prior keeps the error's floor off zero, so only a strong transition is known to 5%.
    fitted, moment = max(result.model.strengths, key=lambda row: row.value), "mu(7Li, 3/2_1)"
    new, old, borrowed = bayes_sd.predict([NAME, fitted.name, moment], result, runner=runner)
    assert abs(new.median - truth.value) < 3 * new.band.half_width
    assert new.constants["e_n"].value == pytest.approx(
        float(result.chains().posterior["e_n"].mean()), abs=0.005
    )
    assert not new.provenance
    assert "M1" in borrowed.provenance[0]
    assert "E2" not in borrowed.provenance[0]
    assert old.measured.value == pytest.approx(fitted.value)
    assert old.median == pytest.approx(fitted.value, rel=0.05)


def test_arviz_has_the_strengths_as_their_roots(result):
    data, rows = result.chains().to_arviz(), result.model.strengths
    own = {"measurement": [row.name for row in rows]}
    roots = np.sqrt([row.value for row in rows])
    assert data.observed_data["data"].sel(own).values == pytest.approx(roots)
    simulated = data.posterior_predictive["data"].sel(own).values
    low, median, high = np.percentile(simulated, [16, 50, 84], axis=(0, 1))
    assert np.all((low < roots) & (roots < high))
    assert median[roots > 0.5] == pytest.approx(roots[roots > 0.5], rel=0.05)


def test_it_is_validated_with_its_own_constants(result, runner):
    summary = bayes_sd.validate(result, NAME, exact=2, runner=runner).summary
    operators = summary["calibration"]["operators"]
    assert {name for name, own in operators.items() if not own["borrowed"]} == {"E2"}
    assert summary["calibration"]["subsets"]["B(E2)"]["size"] == len(result.model.strengths)
    assert np.abs(summary["validation"]["exact"]["component_shift"]).max() < 0.1


def test_a_fixed_constant_reaches_predictions_however_few_the_rows(with_strengths, runner):
    model = with_strengths.fit.model
    few = replace(model, strengths=model.strengths[:3], fixed_constants={"e_n": 0.8})
    result = bayes_sd.sample(few, min_ess=20, runner=runner)
    (found,) = bayes_sd.predict([NAME], result, runner=runner)
    assert found.constants["e_n"].value == pytest.approx(0.8)
    assert found.constants["e_n"].error == 0
    assert bayes_sd.validate(result, runner=runner).summary["calibration"]["subsets"]
