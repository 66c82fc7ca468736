"""The calibration of amplitudes on synthetic tables, and the operators that only it uses."""

from math import pi, sqrt

import numpy as np
import pytest
from scipy import stats

from bayes_sd import Constants, evaluate
from bayes_sd.calibration import regression
from bayes_sd.calibration.amplitudes import amplitude_rows
from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.quantities.measured import MeasuredAmplitude
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import SD, P
from bayes_sd.shellmodel.terms import PN, ProtonNeutronTerm, proton_neutron_terms
from bayes_sd.shellmodel.transitions.coulomb import E_SQUARED, coulomb_elements
from bayes_sd.tasks import Runner

TRUTH = {"e_p": 1.2, "e_n": 0.7, "floor": 0.5, "share": 0.05}


@pytest.fixture(scope="module")
def synthetic():
    """Magnitudes of 150 mirror pairs, whose errors have the correlation 0.7."""
    rng, measured, parts = np.random.default_rng(0), [], []
    for pair in range(150):
        protons, neutrons = rng.normal(0, 5) + rng.normal(0, 3, 2)
        noise = stats.multivariate_t([0, 0], [[1, 0.7], [0.7, 1]], df=4).rvs(random_state=rng)
        host = Nucleus(8 + pair % 10, 10 + pair % 10)
        for nucleus, own, t in zip(
            (host, host.mirror), ((protons, neutrons), (neutrons, protons)), noise, strict=True
        ):
            amplitude = abs(np.dot(own, [TRUTH["e_p"], TRUTH["e_n"]]))
            value = abs(amplitude + t * np.hypot(TRUTH["floor"], TRUTH["share"] * amplitude))
            states = State(nucleus, 4, 2, pair + 1, +1), State(nucleus, 0, 2, 1, +1)
            measured.append(
                MeasuredAmplitude(f"{nucleus} {pair}", "E2", *states, value, 0.01, False, 2.0)
            )
            parts.append({"e_p": np.full(1, own[0]), "e_n": np.full(1, own[1])})
    return measured, parts


def test_the_constants_are_recovered_and_left_out_rows_are_covered(synthetic):
    found = StrengthCalibration.infer(*synthetic)
    operator = found.operators["E2"]
    for name, truth in TRUTH.items():
        assert abs(operator.unknowns.values[name] - truth) < 3 * operator.unknowns.errors[name]
    assert abs(operator.unknowns.values["e_n"] - 0.45) > 10 * operator.unknowns.errors["e_n"]
    assert operator.mirror_correlation == pytest.approx(0.7, abs=0.15)
    for trials in found.subsets.values():
        subset = trials.summarise()
        assert abs(subset.p68 - 0.683) < 3 * subset.p68_error
        assert abs(subset.p95 - 0.95) < 3 * subset.p95_error
        inside = np.mean((trials.p16 < trials.measured) & (trials.measured < trials.p84))
        assert inside == pytest.approx(subset.p68, abs=0.03)


def test_a_wrong_label_is_listed_and_barely_moves_the_constants(synthetic):
    measured, parts = synthetic
    wrong = [*measured[:-1], MeasuredAmplitude(**vars(measured[-1]) | {"value": 80.0})]
    clean, spoilt = (StrengthCalibration.infer(rows, parts) for rows in (measured, wrong))
    assert spoilt.far_off[0] == len(measured) - 1 not in clean.far_off
    assert len(spoilt.trials) == len(measured)
    before, after = (each.operators["E2"].unknowns for each in (clean, spoilt))
    assert abs(after.values["e_p"] - before.values["e_p"]) < before.errors["e_p"] / 2


def test_the_score_is_scipys_folded_student_t(synthetic):
    measured, parts = (each[:40] for each in synthetic)
    stacked = {name: np.array([own[name] for own in parts]) for name in parts[0]}
    rows = amplitude_rows(measured, stacked)
    centre = (1.2 * stacked["e_p"] + 0.7 * stacked["e_n"])[:, 0]
    t = stats.t(4, centre, np.sqrt(0.5**2 + (0.05 * centre) ** 2 + 0.01**2))
    expected = np.log(t.pdf(rows.measured) + t.pdf(-rows.measured))
    assert regression.log_densities(rows, TRUTH) == pytest.approx(expected)


@pytest.mark.parametrize(("state", "j", "spin"), [("5/2_1", 2.5, 0.5), ("3/2_1", 1.5, -0.3)])
def test_the_tensor_moment_of_one_nucleon(state, j, spin):
    """√(8π) [Y₂ s]¹ = s − 3 r̂ (r̂·s), and σ·r̂ swaps l = j ± 1/2, so ⟨r̂_z (r̂·s)⟩ = 1/(4j + 4)."""
    only = Constants.from_assignments(["gs_n=0", "gt_n=1"])
    (moment,) = evaluate(f"mu(17O, {state})", constants=only, runner=Runner())
    assert moment.value == pytest.approx(spin - 3 / (4 * j + 4), abs=1e-5)


def test_the_tensor_between_s_and_d_has_their_radial_overlap():
    """⟨1s|0d⟩ = −√(2/5) for functions positive at the origin."""
    elements, with_overlap = onebody.spin_tensor(SD), -sqrt(2 / 5)
    # At m = 1/2 the element is (3/2) ⟨d3/2|cos θ|p1/2⟩ = 1/√2, and its reduced one √6 times that.
    assert elements[0, 2] / sqrt(6) == pytest.approx(with_overlap / sqrt(2))


@pytest.mark.parametrize(
    ("space", "weights"), [(P, [1 / 2, 0, 1 / 2]), (SD, [3 / 8, 0, 1 / 4, 0, 3 / 8])]
)
def test_coulomb_elements_against_talmi_integrals(space, weights):
    """Two nucleons with m_l = l, from Moshinsky's brackets. I_p = √(2/π) e² 2ᵖ p!/(2p + 1)!!."""
    talmi = sqrt(2 / pi) * E_SQUARED * np.array([1, 2 / 3, 8 / 15, 16 / 35, 128 / 315])
    # Two neutrons or protons cannot share that substate, but a proton and a neutron can.
    top = max(range(len(space.orbits)), key=lambda k: space.orbits[k].two_j)
    stretched = ProtonNeutronTerm(PN, *[top] * 4, space.orbits[top].two_j)
    place = 2 * len(space.orbits) + proton_neutron_terms(space).index(stretched)
    element = coulomb_elements(space, PN)[place]
    assert element == pytest.approx(talmi[: len(weights)] @ weights, rel=1e-6)
