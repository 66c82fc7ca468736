"""What `suggest` promises, against real refits of a p-shell model with one synthetic row more."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import bayes_sd
from bayes_sd import suggest
from bayes_sd.cli import suggestions
from bayes_sd.likelihood.levels import Level
from bayes_sd.results.planning.dependence import Dependence
from bayes_sd.results.planning.gains import Gains
from bayes_sd.results.planning.lessons import Lesson

FITTED = ("6He", "6Li", "7Li", "8Be", "14N", "15N")
TOLERANCE = 0.06
"""In the share of the bar. Two widths of 4,000 draws differ by 0.02 by chance, and a refit infers
its error scales again."""


@pytest.fixture(scope="module")
def runner():
    with bayes_sd.open_runner(workers=1) as own:
        yield own


@pytest.fixture(scope="module")
def sparse(p_shell_truth, p_shell_table, runner, tmp_path_factory):
    """A run with a gap in the middle of the shell."""
    table = [level for level in p_shell_table.levels if str(level.state.nucleus) in FITTED]
    errors, prior = bayes_sd.Errors("nucleus"), bayes_sd.Prior(width=0.5)
    model = bayes_sd.Model(p_shell_truth, bayes_sd.LevelTable(tuple(table)), errors, prior)
    return bayes_sd.run(
        model, tmp_path_factory.mktemp("sparse") / "run", samplers=(), runner=runner
    )


def fitted(model, runner):
    return bayes_sd.Result(bayes_sd.posterior(model, runner=runner), {})


def sampled(model, runner):
    posterior = bayes_sd.posterior(model, runner=runner)
    return bayes_sd.sample(posterior, "pymc", seed=1, runner=runner)


def delivered(observable, result, candidate, runner, refit=fitted, percentile=50):
    """The share of the bar that goes, if the candidate is found at this predicted percentile."""
    model, (found,) = result.model, bayes_sd.predict(candidate.name, result, runner=runner)
    value = float(np.percentile(found.draws, percentile))
    if candidate.unit == "MeV":
        state, *zero = found.states.values()
        rows = [Level(state, "excitation" if zero else "absolute", value, candidate.precision)]
        rows += [Level(s, "excitation", 0.0, 0.0) for s in zero if s not in model.table.states]
        model = replace(model, table=bayes_sd.LevelTable((*model.table.levels, *rows)))
    else:
        row = bayes_sd.MeasuredStrength(candidate.name, value, candidate.precision)
        model = replace(model, strengths=(*model.strengths, row))
    draws = 4000 if refit is fitted else 3000  # The chains have no more.
    before, after = (
        bayes_sd.predict(observable, each, draws=draws, runner=runner)[0].band.half_width
        for each in (result, refit(model, runner))
    )
    return 1 - after / before


def test_a_refit_with_a_level_delivers_the_promise(sparse, runner):
    found = suggest("Ex(12C, 2_1)", sparse, runner=runner)
    top, control = found.best, found.candidates[-1]
    assert top.shrinkage - control.shrinkage > 3 * TOLERANCE
    for candidate in (top, control):
        shrinkage = delivered("Ex(12C, 2_1)", sparse, candidate, runner)
        assert shrinkage == pytest.approx(candidate.shrinkage, abs=TOLERANCE)


def test_a_mass_that_the_fit_lacks_is_not_to_be_measured_again(sparse, runner):
    found = suggest("Sn(12C)", sparse, runner=runner)
    top = found.candidates[0]
    assert top.is_mass
    assert not found.best.is_mass
    assert "the fit lacks the mass of 12C, which is measured already" in found.answer
    assert delivered("Sn(12C)", sparse, top, runner) == pytest.approx(top.shrinkage, abs=TOLERANCE)


@pytest.fixture(scope="module")
def isoscalar_fit(sparse, runner):
    """Transitions between T = 0 states leave e_p − e_n open."""
    names = [
        f"BE2({nucleus}, {upper}_{rank}(T=0) -> {lower}_1(T=0))"
        for nucleus, pairs in {
            "8Be": ((2, 0), (4, 2), (3, 2), (1, 2)),
            "6Li": ((2, 1), (3, 1)),
        }.items()
        for upper, lower in pairs
        for rank in (1, 2)[: 1 + (nucleus == "8Be")]
    ]
    values = bayes_sd.evaluate(names, sparse.model.interaction, runner=runner)
    rows = [bayes_sd.MeasuredStrength(each.name, each.value, each.value / 20) for each in values]
    return fitted(replace(sparse.model, strengths=rows), runner)


@pytest.fixture(scope="module")
def held_scales(isoscalar_fit):
    """A promise is for the present error scales. These rows have no scatter, so with each further
    one a refit would infer a smaller theory error."""
    scales = {"E2_floor": 0.046, "E2_share": 0.03, "E2_moment_share": 0.05}
    return replace(isoscalar_fit.model, fixed_constants=scales)


@pytest.mark.parametrize("refit", [fitted, pytest.param(sampled, marks=pytest.mark.slow)])
def test_the_promise_is_for_a_refit_of_the_draws_own_kind(refit, held_scales, runner):
    """Q fixes a sum of the charges and the interaction. MCMC keeps their correlation, and Laplace
    forgets it: a promise that counted it there would be 0.1 too high."""
    name, result = "Q(8Li, 2_1)", refit(held_scales, runner)
    top = suggest(name, result, runner=runner).best
    # The promise is a mean over outcomes.
    found = [delivered(name, result, top, runner, refit, percentile) for percentile in (17, 50, 83)]
    assert np.mean(found) == pytest.approx(top.shrinkage, abs=0.04)


def test_a_strength_that_teaches_the_charges_delivers_the_promise(isoscalar_fit, runner):
    result = isoscalar_fit
    observable, isoscalar = "BE2(6He, 2_1 -> 0_1)", "Q(8Be, 2_1(T=0))"
    found = suggest(observable, result, candidates=isoscalar, runner=runner)
    (control,) = (each for each in found.candidates if each.is_named)
    assert found.best.unit != "MeV"
    assert found.best.shrinkage - control.shrinkage > 3 * TOLERANCE
    for candidate in (found.best, control):
        shrinkage = delivered(observable, result, candidate, runner)
        # This bar is as wide as the value, and so moves with the refitted value.
        assert shrinkage == pytest.approx(candidate.shrinkage, abs=0.1)


def test_a_lifetime_gains_from_its_measured_transition_energy(sparse, runner):
    """τ goes as E⁻⁵, and a decay uses a measured energy without its theory error."""
    observable = "tau(12C, 2_1) * BE2(12C, 2_1 -> 0_1)"
    found = suggest(observable, sparse, runner=runner)
    assert found.best.name == "Ex(12C, 2_1)"
    shrinkage = delivered(observable, sparse, found.best, runner)
    assert shrinkage > 0.9
    assert shrinkage == pytest.approx(found.best.shrinkage, abs=TOLERANCE)


@pytest.mark.parametrize("observable", ["E(4He, 0_1)", "Ex(13C, 1/2_1)"])
def test_a_constant_has_no_bar_to_shrink(observable, sparse, runner):
    with pytest.raises(bayes_sd.InputError, match="no error bar to shrink"):
        suggest(observable, sparse, runner=runner)


def test_an_imprecise_experiment_is_said_not_to_help(sparse, runner):
    found = suggest("Ex(12C, 2_1)", sparse, level_error=2, runner=runner)
    assert found.best is None
    assert found.answer.startswith("No new measurement would help.")


@pytest.mark.parametrize("slope", [0, 1])
def test_noise_makes_no_promise_among_many_candidates(slope):
    """O = slope x₀ + noise. Knowing x₀ leaves a bar of 1/√(1 + slope²), and no other x matters."""
    rng, size = np.random.default_rng(0), 60
    inputs = rng.standard_normal((400, size))
    values = slope * inputs[:, 0] + rng.standard_normal(len(inputs))
    nothing = np.zeros((0, 0))
    gains = Gains(Dependence.from_draws(values, inputs, {}), inputs, nothing, np.zeros(0), False)
    others = rng.standard_normal((200, size)) * (np.arange(size) > 0)
    first, *rest = (
        gains.shrinkage(Lesson(0, 1e4 * np.outer(row, row), nothing))
        for row in (np.eye(size)[0], *others)
    )
    assert first == pytest.approx(1 - (1 + slope**2) ** -0.5, abs=0.06 * slope)
    assert not any(rest)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": "Ex(6Li, 3_1)"}, "The fit has Ex.6Li, 3_1. already"),
        ({"candidates": "Sn(9Be)"}, "nothing that a fit can take"),
        ({"candidates": "BE2(8Be, 2_1 -> 0_1)"}, "borrows its E2 calibration"),
        ({"candidates": "24Mg"}, "outside the p space"),
        ({"strength_error": 10}, "Write 0.1 for 10%"),
        ({"level_error": -1}, "0 or more MeV"),
        ({"draws": 20}, "Use at least"),
    ],
)
def test_bad_input_is_refused(options, message, sparse, runner):
    with pytest.raises(bayes_sd.InputError, match=message):
        suggest("Ex(12C, 2_1)", sparse, runner=runner, **options)


def test_the_command_leads_with_the_answer_and_lists_what_was_named(sparse):
    words = ["suggest", "Ex(12C, 2_1)", "--run", str(sparse.folder), "--workers", "1", "--top", "1"]
    words += ["--candidate", "Ex(8He, 2_1)"]
    text, document = (
        CliRunner().invoke(suggestions.o.app, words + more, catch_exceptions=False).stdout
        for more in ([], ["--json"])
    )
    assert text.startswith("Measure Ex(12C, 2_1).")
    assert "\nEx(8He, 2_1) " in text
    found = json.loads(document)
    assert found["best"] == found["candidates"][0]["name"] == "Ex(12C, 2_1)"
    assert [each["name"] for each in found["candidates"] if each["is_named"]] == ["Ex(8He, 2_1)"]
