"""What a default `predict` gives, from the shipped posterior. Measured values are ENSDF's."""

import json
import re
from functools import cache

import numpy as np
import pytest

import bayes_sd
from bayes_sd import Constants
from bayes_sd.formats.built_in_tables import unbound_levels
from bayes_sd.observables import OneBodyOperator, strength
from bayes_sd.resources import REFERENCE_RUN, USDB_RUN
from bayes_sd.results.calibrating import strengths_in_use
from bayes_sd.results.shipped import borrowed_strengths, shift_trials
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.space import SD
from bayes_sd.tasks import Runner

RUNNER = Runner()
E2, DECAY = "BE2(18O, 2_1 -> 0_1)", "(18Ne, 0_1 -> 18F, 1_1)"


def predict(names, **options):
    return bayes_sd.predict(names, runner=RUNNER, **options)


@cache
def shipped_strengths(folder):
    return strengths_in_use(bayes_sd.Run.open(folder))[0]


@pytest.mark.parametrize("folder", [REFERENCE_RUN, USDB_RUN], ids=["sd", "usdb"])
def test_every_shipped_kind_covers_its_left_out_values(folder):
    mirrors, strengths = shift_trials(bayes_sd.usdb()), shipped_strengths(folder)
    for trials in (mirrors | strengths.subsets).values():
        subset = trials.summarise()
        assert abs(subset.p68 - 0.683) < 3 * subset.p68_error
        assert abs(subset.p95 - 0.95) < 3 * subset.p95_error
    assert abs(mirrors["mirror energy differences"].summarise().bias) < 0.03
    assert len(strengths.measured) == 614


@pytest.mark.parametrize("method", ["emulator", "linear"])
def test_predict_gives_the_intervals_that_were_tested(method):
    """Leaving out one mass number changes the unknowns by less than their errors.

    `sd` has fitted these rows, so that moves its centres, and only its widths are compared.
    """
    trials, of_fit = (shipped_strengths(folder).trials for folder in (USDB_RUN, REFERENCE_RUN))
    names = [
        "BE2(20Ne, 2_1(T=0) -> 0_1(T=0))",
        "BM1(20F, 3_1(T=1) -> 2_1(T=1))",
        "mu(20F, 2_1(T=1))",
    ]

    def bands(folder, trials):
        known = [re.sub(r"-> \w+, ", "-> ", name) for name in trials.name]
        for estimate in predict(names, run=folder, method=method):
            row, band = known.index(estimate.name), [estimate.p16, estimate.median, estimate.p84]
            band = np.array(band) if estimate.name.startswith("mu") else np.sqrt(band)
            yield band, np.array([trials.p16[row], trials.median[row], trials.p84[row]])

    for band, expected in bands(USDB_RUN, trials):
        assert band == pytest.approx(expected, abs=float(np.ptp(expected)) / 4)
    for band, expected in bands(REFERENCE_RUN, of_fit):
        assert np.ptp(band) == pytest.approx(float(np.ptp(expected)), rel=0.25)


def test_one_amplitude_has_one_error_under_all_its_names():
    names = [E2, "BE2_Wu(18O, 2_1 -> 0_1)", "BE2(18O, 0_1 -> 2_1)", f"BGT{DECAY}", f"logft{DECAY}"]
    down, weisskopf, up, gamow_teller, logft = predict(names)
    # A draw whose error cancels the amplitude keeps only its rounding. Typical values are 15.
    assert up.draws == pytest.approx(5 * down.draws, rel=1e-3, abs=1e-8)
    assert weisskopf.draws == pytest.approx(down.draws / (0.0594 * 18 ** (4 / 3)), rel=1e-3)
    assert logft.draws == pytest.approx(np.log10(6144 / (1.2754**2 * gamow_teller.draws)))
    assert up.measured.value == pytest.approx(5 * down.measured.value)
    assert gamow_teller.measured.value == pytest.approx(6144 / 10**logft.measured.value / 1.2754**2)
    assert gamow_teller.constants["g_A"].value == 1
    assert gamow_teller.constants["quenching"].value == pytest.approx(0.75, abs=0.04)


def test_mirror_transitions_share_part_of_their_error():
    """Sheppard's formula: the signs of an elliptical pair have the correlation (2/π) arcsin ρ."""
    rho = borrowed_strengths(bayes_sd.Run.open().model).operators["E2"].mirror_correlation
    exact = Constants.from_assignments(["e_p=1.3", "e_n=0.5"])
    names = [E2, "BE2(18Ne, 2_1 -> 0_1)", "BE2(18O, 4_1 -> 2_1)"]
    found = predict(names, constants=exact, posterior="laplace", draws=20_000)
    signs = np.corrcoef([np.sign(e.draws - e.parameter_draws) for e in found])
    assert signs[0, 1] == pytest.approx(2 / np.pi * np.arcsin(rho), abs=0.025)
    assert abs(signs[0, 2]) < 0.025 < signs[0, 1] / 4


def test_set_constants_and_no_theory_error_give_the_bare_model():
    names = [E2, "mu(19F, 1/2_1)", f"BGT{DECAY}"]
    bare = Constants.from_assignments(["e_p=1.36", "gs_p=5.586", "quenching=1"])
    run = bayes_sd.Run.open()
    first = run.model.interaction.with_values(run.draws(4).parameters[0])
    found = predict(names, constants=bare, theory_error=False, draws=4)
    for estimate, value, start in zip(
        found,
        bayes_sd.evaluate(names, first, runner=RUNNER),
        bayes_sd.evaluate(names, runner=RUNNER),
        strict=True,
    ):
        assert estimate.draws[0] == pytest.approx(value.value, rel=1e-3)
        assert estimate.start == pytest.approx(start.value, rel=1e-3)
        assert estimate.theory is None
    alone, whole = (
        predict(E2, theory_error=on, method="exact", draws=50)[0] for on in (False, True)
    )
    assert np.array_equal(alone.draws, whole.parameter_draws)
    assert whole.band.half_width > 5 * alone.band.half_width


def test_a_proton_rich_level_is_shifted_and_its_threshold_named():
    """The 1/2+ of 19Na lies at 0.745 MeV, and that of 19O at 1.472. 19Na is unbound by 0.32 MeV."""
    names = ["Ex(19Na, 1/2_1)", "Ex(19O, 1/2_1)", "Ex(19Na, 1/2_1) - Ex(19O, 1/2_1)"]
    sodium, oxygen, difference, absolute = predict([*names, "E(19Na, 1/2_1)"])
    assert sodium.measured.value == 0.745
    assert abs(sodium.pull) < 3 < (oxygen.p16 - 0.745) / oxygen.band.half_width
    assert difference.p84 < -0.2
    assert difference.draws == pytest.approx(sodium.draws - oxygen.draws)
    assert difference.measured.value == pytest.approx(-0.727, abs=2e-3)
    assert sodium.remarks == absolute.remarks == ["above threshold: proton -0.32 MeV"]
    assert not oxygen.remarks


def test_unbound_levels_come_down_and_those_that_cannot_emit_do_not():
    """ENSDF has 17F 3/2+ at 5.00 MeV, and no table here has it. AME2020 gives Sn(25O)."""
    names = ["Ex(17F, 3/2_1)", "Sn(25O)", "Ex(21O, 9/2_1)"]
    shifted = predict(names)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayes_sd.results.calibrating.continuum_calibration", lambda _: None)
        bound = predict(names)
    for measured, ours, without in zip((5.0, -0.757), shifted, bound, strict=False):
        assert ours.p16 < measured < ours.p84
        assert abs(measured - without.median) > 2 * without.band.half_width
    assert np.array_equal(shifted[2].draws, bound[2].draws)
    assert shifted[1].remarks == ["25O above threshold: neutron -0.76 MeV"]


def test_a_fitted_unbound_level_is_not_shifted_twice():
    """ENSDF has the 3/2+ of 17O at 5.087 MeV. Here it alone fixes the d3/2 energy."""
    usdb = bayes_sd.load_model("usdb")
    light = [level for level in usdb.table.levels if level.state.nucleus.mass <= 18]
    table = bayes_sd.LevelTable((*light, unbound_levels()[0]))
    model = bayes_sd.Model(usdb.interaction, table, prior=bayes_sd.Prior(1.0))
    result = bayes_sd.Result(bayes_sd.posterior(model, runner=RUNNER), {})
    (found,) = predict("Ex(17O, 3/2_1)", run=result)
    assert found.median == pytest.approx(5.087, abs=0.15)


def test_a_multiplet_has_one_energy_where_no_member_is_proton_rich():
    names = ["E(18F, 0_1) - E(18O, 0_1)", "Ex(18F, 0_1(T=1))", "E(18O, 0_1) - E(18F, 1_1)"]
    isobars, inside, across = predict(names, draws=50)
    assert not isobars.draws.any()
    assert inside.draws == pytest.approx(across.draws)
    assert "isospin breaking" in isobars.remarks[0]


def test_the_line_says_what_its_bar_lacks():
    shape = onebody.multipole(SD, 4)
    own = strength("B(E4)", OneBodyOperator(4, neutron=shape), "18O, 4_1 -> 0_1")
    names = [own, "occupation(18O, 0_1, n s1/2)", "logft(18Ne, 0_1 -> 18F, 0_1)", E2]
    remarks = [estimate.remarks for estimate in predict(names, draws=20)]
    assert remarks[:2] == [["bar lacks a theory error"]] * 2
    assert "radiative" in remarks[2][0]
    assert not remarks[3]


def test_output_leads_with_the_answer(command):
    names = ("Ex(30Ne, 2_1)", "E(30Ne, 0_1)", E2)
    brief = command("predict", *names, "--draws", 200)
    lines = brief.stdout.splitlines()
    assert lines[0].split() == [
        "Observable",
        "Median",
        "16%",
        "84%",
        "Unit",
        "Start",
        "Measured",
        "Pull",
    ]
    assert [line.startswith(name) for line, name in zip(lines[2:], names, strict=False)] == [
        True
    ] * 3
    assert ["warning 1" in line for line in lines[2:5]] == [True, True, False]
    assert (brief.stdout + brief.stderr).count("island of inversion") == 1
    detailed = command("predict", *names, "--draws", 200, "--details").stdout
    for part in ("Error budget", "principal component", "exact solves"):
        assert part in detailed
        assert part not in brief.stdout


def test_export_for_a_nucleus_gives_its_predicted_levels(command, tmp_path):
    (path, _), (best, _) = (
        json.loads(command("export", *words, "--out", tmp_path, "--json").stdout)["files"]
        for words in (("--for", "19O"), ("--best",))
    )
    names = ["E(19O, 5/2_1)", "Ex(19O, 1/2_1)", "Ex(19O, 9/2_1)"]
    medians = [estimate.median for estimate in predict(names)]
    local, bare = (
        [v.value for v in bayes_sd.evaluate(names, bayes_sd.read_interaction(each), runner=RUNNER)]
        for each in (path, best)
    )
    assert local == pytest.approx(medians, abs=0.015)
    assert bare != pytest.approx(medians, abs=0.05)
    mean = bayes_sd.Run.open().fit.laplace.mean
    assert bayes_sd.read_interaction(best).values == pytest.approx(mean, abs=1e-6)
    second = bayes_sd.export(tmp_path, 2, "snt")[1].read_text()
    assert "model sd\n! seed 0, pymc chain 2, draw 0\n" in second


def test_only_a_theory_error_that_is_in_the_result_loosens_the_emulator_s_check():
    """The errors of mirror moments are correlated, and so partly cancel in their ratio."""
    name = "BE2(20O, 2_1 -> 0_1)"
    single, ratio = predict([name, "mu(20O, 2_1) / mu(20Mg, 2_1)"], draws=40)
    (bare,) = predict(name, draws=40, theory_error=False)
    shares = [e.emulator.allowed / e.parameter.half_width for e in (single, ratio, bare)]
    assert 0.2 < shares[0] < 0.5001
    assert shares[1:] == pytest.approx([0.1, 0.1], rel=1e-3)
