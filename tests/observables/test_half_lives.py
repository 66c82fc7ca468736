from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import bayes_sd
from bayes_sd.calibration import regression
from bayes_sd.calibration.half_lives import draw_error, half_life_rows
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import proton_rich_levels, sd_levels
from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.observables import emulating, propagate
from bayes_sd.observables.request import Request
from bayes_sd.observables.theory import calibrated_constants
from bayes_sd.quantities.analogues import MIRROR_SPREAD
from bayes_sd.quantities.beta_branches import OPERATOR
from bayes_sd.quantities.beta_following import unfollowed
from bayes_sd.quantities.constants import DEFAULT_CONSTANTS, Constant, Constants
from bayes_sd.quantities.phase_space import capture, phase_space
from bayes_sd.results.calibrating import built_in_measurements
from bayes_sd.results.predicting import propagate_draws
from bayes_sd.results.shipped import borrowed_strengths, half_life_calibration
from bayes_sd.shellmodel.counting import count_states
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD
from bayes_sd.shellmodel.transitions.strength_function import StrengthFunction
from bayes_sd.tasks import Runner

named = Nucleus.from_name
PARTS = list(OPERATOR.parts(SD).values())


@pytest.fixture(scope="module")
def runner():
    return Runner()


def decays_of(parents, start, runner, constants=DEFAULT_CONSTANTS):
    names, tables = [f"halflife({p})" for p in parents], built_in_measurements(start.space)
    return Request.prepare(names, start, constants, {}, runner, tables).observables


@pytest.mark.parametrize(
    ("parent", "daughter", "energy", "partial_half_life", "log_ft", "captured"),
    [
        ("35S", "35Cl", 0.16733, 7.54877e6, 5.0088, 0),
        ("28Al", "28Si", 2.8633, 134.713, 4.8664, 0),
        ("20N", "20O", 16.3004, 0.451827, 5.838, 0),
        ("18F", "18O", 1.6555, 6586.2, 3.5700, 0.0327),
        ("34Cl", "34S", 1.5232, 420001, 5.081, 0.193 / 0.457),
        ("28P", "28Si", 12.5661, 0.39116, 4.851, 0.0021 / 69.1),
    ],
)
def test_f_is_what_ensdf_implies(parent, daughter, energy, partial_half_life, log_ft, captured):
    """From ENSDF's decay data sets of June 2023: Q less the level energy, intensities, log ft."""
    f = phase_space(named(parent), named(daughter), np.array(energy))
    assert f == pytest.approx(10**log_ft / partial_half_life, rel=0.01)
    if captured:
        assert capture(named(parent), np.array(energy)) / f == pytest.approx(captured, rel=0.03)


@pytest.mark.parametrize(
    ("parent", "two_j", "two_t"), [("21F", 5, 3), ("21Mg", 5, 3), ("19F", 5, 3), ("18F", 2, 0)]
)
def test_the_strength_obeys_the_ikeda_sum_rule(start, runner, parent, two_j, two_t):
    nucleus, sums = named(parent), []
    excess = nucleus.neutrons - nucleus.protons
    for daughter in (nucleus.isobar(excess - 2), nucleus.isobar(excess + 2)):
        function = StrengthFunction(start, SD.state(nucleus, two_j, two_t, 1), daughter, PARTS)
        lines = function.lines(start.values[None], runner, exact=True)
        sums.append(sum(np.sum(each.amplitudes[0] ** 2) for each in lines) / (two_j + 1))
    assert sums[0] - sums[1] == pytest.approx(3 * excess, abs=1e-3)


def test_the_half_life_is_the_sum_over_explicit_states(start, runner):
    """Every 1+ state of 20Na in the window, from the dense solver and `logft`, and the analogue."""
    parent, daughter = named("20Mg"), named("20Na")
    levels, masses = dense_levels(start, daughter), built_in_measurements(SD).masses
    q = masses[daughter].energy - masses[parent].energy - 0.782347
    lowest = min(levels.values())
    finals = [s for s, e in levels.items() if s.two_j == 2 and s.two_t < 6 and e - lowest < q]
    finals.append(SD.state(daughter, 0, 4, 1))
    constants = Constants(delta_l=Constant(0.03), delta_t=Constant(0.05))
    names = [f"logft(20Mg, 0_1 -> 20Na, {state.label})" for state in finals]
    log_ft = [each.value for each in bayes_sd.evaluate(names, constants=constants, runner=runner)]
    f = phase_space(parent, daughter, q + lowest - np.array([levels[s] for s in finals]))
    without_levels = replace(built_in_measurements(SD), tables=[], shipped={})
    (found,) = bayes_sd.observables.evaluate(
        "halflife(20Mg)", start, constants=constants, measurements=without_levels, runner=runner
    )
    assert len(finals) > 7
    assert count_states(SD, daughter, 2, 1) > 48
    assert found.value == pytest.approx(1 / np.sum(f / 10 ** np.array(log_ft)), rel=1e-3)


@pytest.mark.parametrize("parent", ["20O", "20F, 2_2", "20Ne, 2_1(T=1)"])
def test_the_slope_by_the_interaction_is_that_of_exact_solves(start, runner, parent):
    (decay,) = decays_of([parent], start, runner)
    step = np.random.default_rng(0).normal(0, 0.02, len(start.values))
    near = replace(decay.at_centre, points=start.values + np.outer([-1, 1], step), exact_rows={})
    exact = replace(near, exact_rows=dict.fromkeys(near.solved, range(2)))
    found, true = (np.diff(np.log(decay.values(s, {}))).item() for s in (near, exact))
    assert abs(true) > 1e-4
    assert found == pytest.approx(true, rel=0.03)


def test_a_failed_half_life_follows_its_main_branches(region, monkeypatch):
    """Without tables, the final states have the model's energies with a Coulomb shift."""
    tables, runner = replace(built_in_measurements(SD), tables=[]), Runner()
    draws, name = region.draw(18, np.random.default_rng(3)), "halflife(20Mg)"
    ask = partial(propagate, name, region.centre, region, draws, measurements=tables, runner=runner)
    (plain,), (exact,), check = ask(), ask(method="exact"), emulating.check_of

    def failing(request, observable, *others):
        found = check(request, observable, *others)
        return replace(found, allowed=0.0) if unfollowed(observable) else found

    monkeypatch.setattr(emulating, "check_of", failing)
    del runner.store[next(key for key in runner.store if key.startswith("solve_once"))]
    (followed,) = ask()
    before, after = (
        np.std(each.parameter_draws / exact.parameter_draws) for each in (plain, followed)
    )
    assert (followed.method, followed.emulator.growths) == ("emulator", 0)
    assert after < before / 2
    assert followed.parameter_draws == pytest.approx(exact.parameter_draws, rel=0.005)


def test_pure_fermi_decay_and_pure_capture_agree_with_measurement(runner):
    """NUBASE2020 has 0.9244 s for the isomer of 38K, and 35.01 days for 37Ar."""
    fermi, captured = bayes_sd.evaluate(["halflife(38K, 0+)", "halflife(37Ar)"], runner=runner)
    assert fermi.value == pytest.approx(0.9244, rel=0.01)
    assert fermi.remarks == ["beta decay alone, without gamma decay"]
    assert captured.value == pytest.approx(35.01 * 86400, rel=0.4)


@pytest.mark.parametrize(
    ("parent", "reason"),
    [
        ("18O", "stable against beta decay"),
        ("26O", "unbound to two-neutron emission"),
        ("19Na", "unbound to proton emission"),
        ("36Cl", "Only forbidden decays"),
        ("16N", "outside the sd space"),
    ],
)
def test_what_has_no_half_life_is_refused_with_the_reason(runner, parent, reason):
    with pytest.raises(InputError, match=reason):
        bayes_sd.evaluate(f"halflife({parent})", runner=runner)


def test_another_shell_needs_measured_masses_alone(p_shell_truth, runner):
    """6He has Q = 3.505 MeV in AME2020. The interaction is an invented one."""
    (decay,) = decays_of(["6He"], p_shell_truth, runner)
    main = decay.main_branches()[0]
    name = f"logft(6He, {decay.state.label} -> 6Li, {main.state.label})"
    (log_ft,) = bayes_sd.evaluate(name, p_shell_truth, runner=runner)
    f = phase_space(named("6He"), named("6Li"), np.array(3.505 - main.excitation))
    assert main.share * decay.central_rate == pytest.approx(f / 10**log_ft.value, rel=0.01)


def test_a_prediction_has_its_errors_and_the_measured_value(runner):
    names = ["halflife(18Ne)", "halflife(39Ca)", "halflife(22Si)", "halflife(18Ne, 0+)"]
    neon, calcium, silicon, again = bayes_sd.predict(names, draws=200, runner=runner)
    assert neon.measured.value == 1.6642  # NUBASE2020
    assert all(abs(each.pull) < 2 for each in (neon, calcium, silicon))
    assert neon.band.half_width > 2 * neon.parameter.half_width
    assert calcium.band.half_width / calcium.median < neon.band.half_width / neon.median
    assert neon.method == "emulator"
    assert neon.emulator.max_error > 0
    assert neon.constants["quenching"].error > 0
    assert "Q is predicted" in silicon.remarks
    assert not neon.remarks
    assert np.array_equal(neon.draws, again.draws)


def test_a_ground_state_that_the_space_lacks_does_not_shift_the_daughter(start, runner):
    """31Mg has a 1/2+ intruder for its ground state. No sd level may come out below it."""
    (decay,) = decays_of(["31Na"], start, runner)
    assert min(branch.excitation for branch in decay.main_branches(0)) == 0


def test_branches_agree_with_ensdf(runner):
    """18Ne: 92.1% to the ground state of 18F, and 7.7% to the analogue at 1.042 MeV."""
    ground, analogue = bayes_sd.beta_branches("18Ne", runner=runner)
    assert (ground.final, analogue.final) == ("18F 1_1(T=0)", "18F 0_1(T=1)")
    assert (analogue.fermi, analogue.gamow_teller) == (2, 0)
    assert analogue.excitation == pytest.approx(1.042, abs=0.005)
    assert [ground.share, analogue.share] == pytest.approx([0.921, 0.077], abs=0.015)


def test_the_shipped_error_covers_measured_half_lives(start, runner):
    """The control, with a fifth of the scales, must fail."""
    parents = ["17F", "18Ne", "20O", "20F", "20Na", "37K", "37Ca", "38Ca", "39Ca", "19O", "18F"]
    operators = borrowed_strengths(bayes_sd.load_model("usdb")).operators
    constants = Constants(**calibrated_constants(DEFAULT_CONSTANTS, operators, with_errors=False))
    decays, scales = decays_of(parents, start, runner, constants), half_life_calibration()
    rows = half_life_rows(decays, np.array([[1 / each.central_rate] for each in decays]))
    rng = np.random.default_rng(0)
    narrow = replace(scales, mean=scales.mean - np.log(5))
    right, wrong = (regression.judge(rows, s.draw(100, rng), rng) for s in (scales, narrow))
    assert right.summarise().p95 > 0.9 > 0.7 > wrong.summarise().p95
    # 32P, with log ft = 7.9, has such an exposure.
    strong, weak = (
        np.median(np.abs(draw_error(scales, decays[2].exposures | {"amplitude": size}, 500, rng)))
        for size in (2, 300)
    )
    assert weak > 10 * strong


def test_a_mirror_energy_is_marked_and_shifted(start, runner):
    """20Na is known by 20F's levels alone. The spread is that of ENSDF's proton-rich levels."""
    tables, grounds = built_in_measurements(SD), measured_ground_states(sd_levels())
    pulls = [
        (level.energy - mirror.value) / (MIRROR_SPREAD * level.state.two_t)
        for level in proton_rich_levels()
        if (mirror := tables.gap(level.state.hosted, grounds[level.state.host]))
    ]
    assert np.mean(np.square(pulls)) ** 0.5 == pytest.approx(1, abs=0.1)

    mirrored, own = decays_of(["20Mg", "20O"], start, runner)
    borrowed, measured = (each.main_branches()[0] for each in (mirrored, own))
    # ENSDF has the first 1+ at 0.984 MeV in 20Na, and at 1.057 MeV in 20F.
    assert abs(borrowed.excitation - 0.984) < min(borrowed.coulomb_error, 1.057 - 0.984 - 0.02)
    assert (borrowed.source[:9], measured.source) == ("mirror, ±", "measurement")
    assert not borrowed.is_measured

    def change(decay):
        raised = replace(decay.at_centre, errors={decay: np.array([[0.0], [0.0], [1.0]])})
        return decay.values(raised, {}).item() / decay.values(decay.at_centre, {}).item()

    # f goes as about the fifth power of the 9 MeV that are left.
    assert change(mirrored) == pytest.approx((1 + borrowed.coulomb_error / 9) ** -5, abs=0.02)
    assert change(own) == 1


def test_every_propagation_of_a_result_has_the_measurements(runner):
    """Without the mass table, 18F would be stable."""
    result, name = bayes_sd.Run.open(), "halflife(18F)"
    (shown,) = bayes_sd.predict(name, draws=20, theory_error=False, runner=runner)
    (found,) = propagate_draws(result, name, result.draws(20), theory_error=False, runner=runner)
    assert found.draws == pytest.approx(shown.draws)
