"""Sp, S2p and Qbeta. Measured values are those that AME2020 tabulates as reaction energies."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_sd
from bayes_sd.calibration.mirrors import GROUND_FORM, ground_rows
from bayes_sd.calibration.regression import infer, leave_out
from bayes_sd.calibration.subtraction import SUBTRACTION_FORM, subtraction_rows
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import masses, sd_levels
from bayes_sd.likelihood.levels import LevelTable, measured_ground_states
from bayes_sd.quantities.coulomb import MIRROR_COEFFICIENTS, MIRROR_ERROR
from bayes_sd.results.shipped import coulomb_errors, shift_trials
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import P
from bayes_sd.shellmodel.terms import two_body_terms
from bayes_sd.tasks import Runner

RUNNER = Runner()
AME = {
    "Sp(17F)": 0.600,
    "Sp(19Na)": -0.323,
    "S2p(18Ne)": 4.523,
    "Qbeta(18Ne)": 4.445,
    "Qbeta(19O)": 4.820,
    "Qbeta(37Ar)": 0.814,
    "Sp(38Ar)": 10.242,
    "Sp(39K)": 6.381,
    "S2p(39K)": 16.624,
    "Sn(38Ar)": 11.838,
    "Sp(38K)": 5.142,
    "Sn(39K)": 13.078,
}
MIRRORS = "Qbeta(39Ca)"


@pytest.fixture(scope="module")
def prediction():
    return bayes_sd.predict([*AME, MIRRORS, "Sp(21Al)"], draws=400, runner=RUNNER)


@pytest.mark.parametrize("name", AME)
def test_predictions_hold_the_measured_value(prediction, name):
    estimate = prediction[name]
    assert estimate.measured.value == pytest.approx(AME[name], abs=0.001)
    assert abs(estimate.pull) < 2.5
    assert estimate.p84 - estimate.p16 < 0.25


def test_each_nucleus_has_one_error(prediction):
    steps = prediction["Sp(39K)"].draws + prediction["Sp(38Ar)"].draws
    assert steps == pytest.approx(prediction["S2p(39K)"].draws, abs=1e-9)
    # Both ways from 39K to 37Ar.
    first = prediction["Sp(39K)"].draws + prediction["Sn(38Ar)"].draws
    assert first == pytest.approx(prediction["Sn(39K)"].draws + prediction["Sp(38K)"].draws)


def test_between_mirrors_only_the_coulomb_energy_is_left(prediction):
    """Its shift is counted once with the theory error, and once without."""
    value, neon = bayes_sd.evaluate([MIRRORS, "Qbeta(19Ne)"], runner=RUNNER)
    assert value.value == pytest.approx(6.524, abs=0.02)
    assert prediction[MIRRORS].median == pytest.approx(value.value, abs=0.015)
    assert np.ptp(prediction[MIRRORS].parameter_draws) < 1e-6
    # 19Ne's shift of 0.12 MeV would show if it were left out.
    assert neon.value == pytest.approx(3.239, abs=0.08)


def test_an_extrapolated_mass_is_not_shown_as_measured(prediction):
    estimate = prediction["Sp(21Al)"]
    assert estimate.measured is None
    assert "AME2020 extrapolates" in estimate.remarks[0]


def test_the_mirror_shift_is_the_calibrated_one():
    inferred = infer(GROUND_FORM, ground_rows(masses())).values
    assert {k: inferred[k] for k in MIRROR_COEFFICIENTS} == pytest.approx(
        MIRROR_COEFFICIENTS, abs=1e-4
    )
    left_out = shift_trials(bayes_sd.usdb())["proton-rich ground states"].summarise()
    assert left_out.rms == pytest.approx(MIRROR_ERROR, abs=1e-3)


def test_the_coulomb_error_covers_the_elements_that_need_it():
    rows = subtraction_rows(sd_levels(), measured_ground_states(sd_levels()), masses())
    odd = np.array([Nucleus.from_name(name).protons in (15, 17, 19) for name in rows.names])
    found = leave_out(SUBTRACTION_FORM, rows, infer(SUBTRACTION_FORM, rows))[odd].summarise()
    assert abs(found.p68 - 0.683) < 2 * found.p68_error
    assert found.p95 == 1
    # The table's own errors would not do.
    assert np.mean(np.abs(rows.measured[odd]) < 2 * rows.errors[odd]) < 0.3


def test_a_table_with_other_coulomb_energies_widens_the_error_of_sp_but_not_of_sn():
    def spread(levels, left=Nucleus(9, 12)):  # noqa: B008
        neon, rng = Nucleus(10, 12), np.random.default_rng(0)
        errors = coulomb_errors(LevelTable(tuple(levels)), [neon, left], 500, rng)
        return np.percentile(np.abs(errors[neon] - errors[left]), 68)

    own = [lv for lv in sd_levels().levels if lv.kind == "absolute" and lv.state.nucleus.mass < 25]
    assert spread(own) < 0.01
    moved = [replace(lv, energy=lv.energy + 0.5 * (-1) ** lv.state.nucleus.protons) for lv in own]
    assert 0.4 < spread(moved) < 1.2
    assert spread(moved, Nucleus(10, 11)) < 0.01
    assert spread([replace(own[0], kind="excitation", energy=0)]) < 0.1


@pytest.mark.parametrize(
    ("name", "missing"), [("Sp(18O)", "17N"), ("S2p(19F)", "17N"), ("Qbeta(40Ca)", "40K")]
)
def test_the_edge_of_the_space_is_refused(name, missing):
    with pytest.raises(InputError, match=f"needs the mass of {missing}.*outside the sd space"):
        bayes_sd.evaluate(name, runner=RUNNER)


def test_another_space_is_refused():
    interaction = Interaction(P, np.zeros(len(P.orbits) + len(two_body_terms(P))))
    with pytest.raises(InputError, match=r"Coulomb energy.*known only for the sd and pf shells"):
        bayes_sd.evaluate("Sp(12C)", interaction, runner=RUNNER)
