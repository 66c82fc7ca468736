"""The emulator and the linear method against exact solves, and errors against closed forms."""

import json
from dataclasses import replace

import numpy as np
import pytest
import xarray

from bayes_sd import decay, predict
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Cutoff, Cutoffs
from bayes_sd.errors import InputError
from bayes_sd.observables import Constants, checking, emulating, evaluate, propagate
from bayes_sd.observables.statistics import varies
from bayes_sd.plots.observables import histograms, level_scheme
from bayes_sd.shellmodel.eigen import limits
from bayes_sd.tasks import Runner

MIXED = [
    "BE2(20Ne, 2_1 -> 0_1)",
    "BGT(20F, 2_1 -> 20Ne, 2_1)",
    "mu(20Na, 2_1)",
    "Ex(20Ne, 4_1) / Ex(20Ne, 2_1)",
    "Sn(20F)",
]


def run(names, region, draws, **options):
    if isinstance(draws, int):
        draws = region.draw(draws, np.random.default_rng(5))
    return propagate(names, region.centre, region, draws, **options)


def worst_error(prediction, exact):
    """Over all draws, in half-widths."""
    pairs = zip(prediction, exact, strict=True)
    return max(np.abs(a.draws - b.draws).max() / b.band.half_width for a, b in pairs)


def test_emulator_agrees_with_exact_on_every_draw(region):
    emulated, exact = run(MIXED, region, 40), run(MIXED, region, 40, method="exact")
    assert {e.method for e in emulated} == {"emulator"}
    assert worst_error(emulated, exact) < 0.1
    last = region.centre.with_values(region.draw(40, np.random.default_rng(5))[-1])
    alone = [result.value for result in evaluate(MIXED, last)]
    assert [e.draws[-1] for e in exact] == pytest.approx(alone, rel=1e-3)


@pytest.mark.parametrize("columns", [66, 10])
def test_draws_far_outside_the_region_are_still_right(region, columns):
    draws = Region(region.centre, 4 * region.axes).draw(30, np.random.default_rng(2))
    narrow = Region(region.centre, region.axes[:, :columns])
    emulated, exact = (run(MIXED[0], narrow, draws, method=m) for m in ("emulator", "exact"))
    assert worst_error(emulated, exact) < 0.1


def test_a_poor_basis_is_caught(region, monkeypatch):
    exact = run(MIXED[0], region, 30, method="exact")
    poor = Cutoff(dropped=50.0, lost=1.0)
    monkeypatch.setattr(emulating, "FOR_PREDICTIONS", Cutoffs(poor, poor))
    rescued = run(MIXED[0], region, 30)
    assert rescued[0].method == "exact"
    assert worst_error(rescued, exact) < 0.01
    monkeypatch.setattr(checking, "ALLOWED_SHARE", np.inf)
    assert worst_error(run(MIXED[0], region, 30), exact) > 0.1


def test_only_an_observable_that_fails_gets_a_larger_basis(region, monkeypatch):
    names = ["BE2(20Ne, 2_1 -> 0_1)", "Q(20Ne, 4_1)", "Ex(20Ne, 4_1)"]
    before, exact = run(names, region, 30), run(names, region, 30, method="exact")
    check = emulating.check_of

    def failing_once(request, observable, *others):
        found = check(request, observable, *others)
        fails = observable.name == names[1] and not found.growths
        return replace(found, allowed=0.0) if fails else found

    monkeypatch.setattr(emulating, "check_of", failing_once)
    after = run(names, region, 30)
    assert [e.emulator.growths for e in after] == [0, 1, 0]
    assert np.array_equal(after[0].draws, before[0].draws)
    assert not np.array_equal(after[1].draws, before[1].draws)
    assert worst_error(after, exact) < 0.1


@pytest.mark.parametrize(
    "names",
    [
        ["Ex(20O, 2_1)", "Ex(20O, 4_1)"],
        ["E(20Ne, 0_1) - E(16O, 0_1)"],
        ["Ex(20O, 2_1)", "Sn(21O)"],
        ["Sn(21O)", "Sn(17O)"],
    ],
)
def test_one_that_fails_later_joins_the_growth_which_skips_the_core(region, monkeypatch, names):
    check, grown = emulating.check_of, set()

    def failing_in_turn(request, observable, *others):
        found = check(request, observable, *others)
        grown.update([observable.name] * found.growths)
        fails = not found.growths and (observable.name == names[0] or grown)
        return replace(found, allowed=0.0) if fails else found

    exact = run(names, region, 30, method="exact")
    monkeypatch.setattr(emulating, "check_of", failing_in_turn)
    found = run(names, region, 30)
    assert [each.emulator.growths for each in found] == [1] * len(names)
    assert worst_error(found, exact) < 5e-3


def test_the_weakest_draws_of_a_failed_log_ft_are_solved_exactly(region, monkeypatch):
    """This amplitude passes through zero, so its logarithm errs most where it is weakest."""
    name, check, errors = "logft(19O, 5/2_1 -> 19F, 5/2_2)", emulating.check_of, [np.inf]
    before, exact = run(name, region, 60), run(name, region, 60, method="exact")

    def failing_once(*given):
        return replace(check(*given), max_error=errors.pop()) if errors else check(*given)

    monkeypatch.setattr(emulating, "check_of", failing_once)
    monkeypatch.setattr(emulating, "MAX_GROWTHS", 0)
    after, strongest = run(name, region, 60), np.argsort(exact[0].draws)[:10]
    assert after[0].method == "emulator"
    assert worst_error(after, exact) < worst_error(before, exact) / 3
    assert np.array_equal(after[0].draws[strongest], before[0].draws[strongest])


def test_a_nucleus_too_large_to_emulate_is_refused_before_any_solve(monkeypatch):
    """This is room enough to solve 48Cr, but not to train on it."""
    monkeypatch.setattr(limits, "shared_memory_limit", lambda: 2**31)
    runner = Runner(progress=lambda label, done, total: pytest.fail(label))
    with pytest.raises(InputError, match="48Cr has 1,963,461 M-scheme states"):
        predict("Ex(48Cr, 2_1)", runner=runner)
    with pytest.raises(InputError, match="50Ti has"):
        decay("50Sc", runner=runner)


def test_what_vanishes_is_zero_but_what_is_weak_still_varies(region):
    """20O has no valence protons, so its B(E2) is proportional to e_n²."""
    names = ["occupation(20O, 0_1, p d5/2)", "BE2(20O, 2_1 -> 0_1)"]
    empty, usual = run(names, region, 50)
    assert not empty.draws.any()
    assert (empty.method, empty.emulator.growths, empty.drivers) == ("emulator", 0, None)
    _, weak = run(names, region, 50, constants=Constants.from_assignments(["e_n=0.45e-3"]))
    assert weak.draws == pytest.approx(1e-6 * usual.draws, rel=1e-6, abs=0)
    assert varies(weak.draws)


def test_other_constants_and_draws_reuse_the_training(region):
    labels = []
    runner = Runner(progress=lambda label, done, total: labels.append(label))
    before = run("BE2(20O, 2_1 -> 0_1)", region, 100, runner=runner)
    assert "Training the emulator" in labels
    labels.clear()
    doubled = Constants.from_assignments(["e_n=0.9"])
    after = run("BE2(20O, 2_1 -> 0_1)", region, 150, runner=runner, constants=doubled)
    assert "Training the emulator" not in labels
    assert after[0].draws[:100] == pytest.approx(4 * before[0].draws)


@pytest.mark.parametrize("method", ["emulator", "linear"])
def test_a_single_particle_energy_has_its_parameter_s_distribution(region, method):
    prediction = run(["Sn(17O)", "E(17O, 1/2_1)", "mu(17O, 5/2_1)"], region, 3000, method=method)
    covariance, estimate = region.axes @ region.axes.T, prediction["Sn(17O)"]
    assert estimate.median == pytest.approx(3.9257, abs=0.004)
    assert estimate.band.half_width == pytest.approx(np.sqrt(covariance[1, 1]), rel=0.05)
    expected = -covariance[1, 2] / np.sqrt(covariance[1, 1] * covariance[2, 2])
    assert prediction.correlation[0] == pytest.approx([1, expected, 0], abs=0.05)
    shares = region.axes[1] ** 2 / covariance[1, 1]
    assert estimate.drivers.components == pytest.approx(shares, abs=0.02)
    assert next(iter(estimate.drivers.matrix_elements.items())) == ("e(d5/2)", pytest.approx(1))
    assert prediction[2].drivers is None


def test_linear_width_is_that_of_exact_differences(region):
    name, few = "BE2(20Ne, 2_1 -> 0_1)", Region(region.centre, region.axes[:, -4:])
    ends = [
        [
            evaluate(name, few.centre.with_values(few.centre.values + s * axis))[0].value
            for s in (0.2, -0.2)
        ]
        for axis in few.axes.T
    ]
    sigma = np.linalg.norm(np.diff(ends) / 0.4)
    (estimate,) = run(name, few, 100, method="linear")
    assert estimate.median == pytest.approx(49.19809588, rel=1e-4)  # KSHELL
    assert estimate.band.half_width == pytest.approx(0.9945 * sigma, rel=0.02)


def test_linear_method_warns_where_it_fails(region):
    """This strength is the square of an amplitude that passes through zero among the draws."""
    weak, strong = run(
        ["BE2(20Ne, 2_2 -> 0_1)", MIXED[0]],
        Region(region.centre, 2 * region.axes),
        100,
        method="linear",
    )
    assert any("far from linear" in text for text in weak.warnings)
    assert not strong.warnings


@pytest.mark.parametrize("method", ["emulator", "linear"])
def test_errors_of_constants_are_propagated_and_shared(region, method):
    uncertain = Constants.from_assignments(["gs_n=-3.826+-0.2"])
    names = ["mu(17O, 5/2_1)", "mu(17O, 1/2_1)", "mu(17F, 5/2_1)"]
    prediction = run(names, region, 2000, constants=uncertain, method=method)
    assert [e.band.half_width for e in prediction] == pytest.approx(
        [0.1, 0.1, 0], rel=0.06, abs=1e-6
    )
    assert prediction[0].parameter.half_width < 1e-6
    assert prediction.correlation[0, 1] == pytest.approx(1)


def test_swaps_and_changes_of_order_are_reported(region):
    """In USDB the 2+ T=1 and first 2+ T=0 states of 18F are close, and its 1+ states are not."""
    wide = Region(region.centre, 8 * region.axes)
    names = ["Ex(18F, 2_1)", "E(18O, 2_3)", "E(18F, 1_1)"]
    reordered, swapped, _ = run(names, wide, 300)
    assert any("changes places" in text for text in reordered.warnings)
    assert any("swaps character" in text for text in swapped.warnings)
    assert not any(e.warnings for e in run(names, Region(region.centre, region.axes / 8), 300))


def test_results_are_seeded_and_can_be_saved(tmp_path):
    names = ["Ex(18O, 4_1) / Ex(18O, 2_1)", "mu(17O, 5/2_1)"]
    first, again, other = (predict(names, draws=50, seed=s, runner=Runner()) for s in (1, 1, 2))
    assert first.to_dict() == again.to_dict() != other.to_dict()
    row = json.loads(json.dumps(first.to_dict(), allow_nan=False))["observables"][0]
    assert row["name"] == names[0]
    assert [row["p16"], row["median"], row["p84"]] == list(
        np.percentile(first[0].draws, [16, 50, 84])
    )
    first.to_dataset().to_netcdf(tmp_path / "draws.nc", engine="h5netcdf")
    saved = xarray.load_dataset(tmp_path / "draws.nc", engine="h5netcdf")
    assert np.array_equal(saved["value"].sel(observable=names[0]), first[0].draws)


def test_figures_draw_the_predicted_and_measured_values(table):
    names = ["Ex(18O, 2_1)", "Ex(18O, 4_1)", "mu(17O, 5/2_1)"]
    prediction = predict(names, draws=50, runner=Runner())
    panels = histograms(prediction, {names[0]: (1.982, 0.01), names[2]: -1.894})
    assert [line.get_xdata()[0] for line in panels.axes[0].lines] == [prediction[0].median, 1.982]
    scheme = level_scheme(prediction, table)
    heights = [ln.get_ydata()[0] for ln in scheme.axes[0].lines if ln.get_xdata()[0] == 0]
    assert heights == pytest.approx([0, 1.982, 3.555], abs=2e-3)  # ENSDF
    for figure in (panels, scheme):
        figure.draw_without_rendering()
    with pytest.raises(InputError, match="not predicted"):
        histograms(prediction, {"Sn(18O)": 8.0})
    with pytest.raises(InputError, match="exactly one nucleus"):
        level_scheme(predict("Sn(18O)", draws=5, runner=Runner()))
