"""Sum rules, symmetries and closed forms, which need no other code's results."""

from math import log10, pi, sqrt

import numpy as np
import pytest

from bayes_sd.formats.interactions import usdb
from bayes_sd.observables import (
    Constants,
    OneBodyOperator,
    evaluate,
    expectation,
    measured_ground_states,
    strength,
)
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.counting import count_states
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_spin
from bayes_sd.shellmodel.onebody import oscillator_length
from bayes_sd.shellmodel.space import PF, SD, P
from bayes_sd.shellmodel.terms import parameter_names

MIRRORED = Constants.from_assignments(
    ["e_p=0.45", "e_n=1.36", "gl_p=0", "gl_n=1", "gs_p=-3.826", "gs_n=5.586"]
)


def random_interaction(space):
    return Interaction(space, np.random.default_rng(3).normal(size=len(parameter_names(space))))


@pytest.mark.parametrize(
    ("space", "name", "two_j"),
    [(SD, "18O", 4), (SD, "18Ne", 0), (SD, "38K", 2), (P, "9Be", 3), (P, "10C", 4), (P, "8Li", 2)],
)
def test_ikeda_sum_rule(space, name, two_j):
    parent, sums = Nucleus.from_name(name), []
    for step in (1, -1):
        daughter = Nucleus(parent.protons + step, parent.neutrons - step)
        initial = f"{name}, {format_spin(two_j)}_1(T={format_spin(parent.lowest_two_t)})"
        names = [
            f"BGT({initial} -> {daughter}, {format_spin(final)}_{rank + 1}(T={format_spin(two_t)}))"
            for final in range(abs(two_j - 2), two_j + 3, 2)
            for two_t in range(daughter.lowest_two_t, parent.lowest_two_t + 3, 2)
            for rank in range(
                count_states(space, daughter, final, space.normal_parity(parent), two_t)
            )
        ]
        results = evaluate(names, random_interaction(space)) if names else []
        sums.append(sum(result.value for result in results))
    assert sums[0] - sums[1] == pytest.approx(3 * (parent.neutrons - parent.protons), abs=2e-3)


@pytest.mark.parametrize(
    ("kind", "first", "last", "ratio"),
    [
        ("BE2", "21Ne, 7/2_1", "21Ne, 3/2_1", 4 / 8),
        ("BM1", "18F, 0_1", "18F, 1_1", 3 / 1),
        ("BM1", "20F, 2_1(T=2)", "20F, 3_1", 7 / 5),
        ("BGT", "20F, 2_1", "20Ne, 3_1", 7 / 5),
        ("BGT", "19Ne, 1/2_1", "19F, 3/2_1", 4 / 2),
    ],
)
def test_detailed_balance(kind, first, last, ratio, values):
    down, up = values([f"{kind}({first} -> {last})", f"{kind}({last} -> {first})"])
    assert down > 1e-4
    assert down == pytest.approx(ratio * up, rel=1e-4)


def test_mirror_nuclei_exchange_protons_and_neutrons(values):
    forms = ["BE2({}, 5/2_1 -> 3/2_1)", "BM1({}, 5/2_1(T=3/2) -> 3/2_1)", "mu({}, 3/2_1)"]
    forms.append("Q({}, 5/2_1(T=3/2))")
    neon, sodium = ([form.format(name) for form in forms] for name in ("21Ne", "21Na"))
    assert values(sodium, constants=MIRRORED) == pytest.approx(values(neon), rel=1e-5)
    assert values(sodium)[2] != pytest.approx(values(neon)[2], rel=0.1)
    plus, minus = values(["BGT(20Na, 2_1 -> 20Ne, 2_1)", "BGT(20F, 2_1 -> 20Ne, 2_1)"])
    assert plus == pytest.approx(minus, rel=1e-5)


@pytest.mark.parametrize(("state", "protons"), [("21Na, 3/2_1", 3), ("20Na, 0_1(T=2)", 3)])
def test_occupations_count_the_protons(state, protons, values):
    found = values([f"occupation({state}, p {orbit})" for orbit in SD.orbits])
    assert found.sum() == pytest.approx(protons, abs=1e-5)


@pytest.mark.parametrize(("state", "j"), [("18F, 1_1", 1), ("20Ne, 2_1(T=1)", 2)])
def test_equal_g_factors_make_m1_the_total_spin(state, j, values):
    """At M = 0 the Clebsch-Gordan coefficient of these J → J elements vanishes."""
    unit = Constants.from_assignments(f"{g}=1" for g in ("gl_p", "gl_n", "gs_p", "gs_n"))
    moment, moved = values([f"mu({state})", f"BM1({state} -> {j}_2)"], constants=unit)
    assert moment == pytest.approx(j, abs=1e-5)
    assert moved == pytest.approx(0, abs=1e-8)


def test_m1_between_spin_one_states_obeys_closure(values):
    """With O = s_p and one proton, Σ_f B = s(s + 1). The 1 → 1 terms are a large part of it."""
    operator, fluorine = OneBodyOperator(1, proton=onebody.spin(SD)), Nucleus(9, 9)
    finals = [(j, n + 1) for j in (0, 1, 2) for n in range(count_states(SD, fluorine, 2 * j, 1))]
    finals.remove((1, 1))
    found = values([strength("B", operator, f"18F, 1_1 -> {j}_{n}") for j, n in finals])
    (moment,) = values([expectation("s", operator, "18F, 1_1")])
    assert found.sum() + 2 * moment**2 == pytest.approx(0.75, abs=1e-5)
    assert found[[j == 1 for j, _ in finals]].sum() > 0.01


def test_single_particle_closed_forms_in_the_pf_shell():
    """Schmidt's moment, Q = −e ⟨r²⟩ (2j − 1)/(2j + 2), and B(GT) = (j + 1)/j."""
    names = ["mu(41Sc, 7/2-_1)", "Q(41Sc, 7/2_1)", "BGT(41Sc, 7/2_1 -> 41Ca, 7/2_1)"]
    found = [result.value for result in evaluate(names, random_interaction(PF))]
    quadrupole = -1.36 * 4.5 * oscillator_length(41) ** 2 * 6 / 9
    assert found == pytest.approx([3 + 5.586 / 2, quadrupole, 9 / 7], rel=1e-5)


def test_weisskopf_units(values):
    """Bohr and Mottelson's 0.0594 A^(4/3) e² fm⁴ and 1.79 μ_N²."""
    e2, m1 = "(21Ne, 5/2_1 -> 3/2_1)", "(18F, 0_1 -> 1_1)"
    found = values([f"BE2{e2} / BE2_Wu{e2}", f"BM1{m1} / BM1_Wu{m1}"])
    assert found == pytest.approx([0.0594 * 21 ** (4 / 3), 1.79], rel=1e-3)


def test_log_ft_adds_fermi_strength_between_analogues(values):
    names = ["logft(18Ne, 0_1 -> 18F, 0_1)", "logft(17F, 5/2_1 -> 17O, 5/2_1)"]
    names += ["logft(17F, 5/2_1 -> 17O, 3/2_1)", "BGT(17F, 5/2_1 -> 17O, 5/2_1)"]
    for options, axial, printed in (
        ([], 1.2754 * 0.75, 1),
        (["quenching=1"], 1.2754, 1),
        (["g_A=1.2", "quenching=0.75"], 0.9, 0.81),
    ):
        strengths = [2, 1 + axial**2 * 7 / 5, axial**2 * 8 / 5]
        expected = [log10(6144 / b) for b in strengths] + [printed * 7 / 5]
        found = values(names, constants=Constants.from_assignments(options))
        assert found == pytest.approx(expected, rel=1e-6)


def test_own_operator_reproduces_the_quadrupole_moment(values):
    shape = sqrt(16 * pi / 5) * oscillator_length(21) ** 2 * onebody.multipole(SD, 2)
    own = expectation("mine", OneBodyOperator(2, 1.36 * shape, 0.45 * shape), "21Ne, 3/2_1")
    assert values([own]) == pytest.approx([10.14641669], rel=1e-4)  # KSHELL


def test_closed_shells(values):
    """USDB's d5/2 energy, and KSHELL's ground states of 18O and 17O."""
    names = ["E(16O, 0_1)", "Sn(17O)", "S2n(18O)", "Sn(18O)", "occupation(40Ca, 0_1, n d5/2)"]
    expected = [0, 3.9257, 11.93179, 11.93179 - 3.9257, 6, 0, 0]
    found = values([*names, "ls(40Ca, 0_1)", "ls(16O, 0_1)"])
    assert found == pytest.approx(expected, abs=1e-4)


def test_ground_states_are_the_measured_ones(table):
    """Spins from NUBASE. Only in 34Cl is the ground state of higher isospin."""
    grounds = measured_ground_states(table)
    known = {"34Cl": (0, 2), "26Al": (10, 0), "38K": (6, 0), "21Na": (3, 1), "28Na": (2, 6)}
    for name, (two_j, two_t) in known.items():
        nucleus = Nucleus.from_name(name)
        assert grounds[nucleus] == State(nucleus, two_j, two_t, 1, +1)
    assert [str(n) for n, state in grounds.items() if state.two_t > n.lowest_two_t] == ["34Cl"]


def test_excitation_counts_from_the_measured_ground_state(table):
    names = ["Ex(29Na, 3/2_1)", "Ex(29Na, 5/2_1)"]
    measured = evaluate(names, usdb(), ground_states=measured_ground_states(table))
    model = evaluate(names, usdb())
    assert measured[0].value == model[1].value == 0
    assert measured[1].value == pytest.approx(-model[0].value)
    assert measured[1].value < 0
    assert "29Na 3/2_1(T=7/2), the measured" in measured[1].notes[0]


def test_island_of_inversion_is_flagged():
    inside, beside, outside = evaluate(["Sn(30Ne)", "Sn(28Ne)", "Sn(27Ne)"], usdb())
    assert [text[:4] for text in inside.warnings] == ["29Ne", "30Ne"]
    assert [text[:16] for text in beside.warnings] == ["28Ne lies beside"]
    assert not outside.warnings


def test_spin_orbit_is_a_derivative_of_the_energy(values):
    """Feynman-Hellmann: an orbit's occupation is ∂E/∂e, and l·s is −3/2 in d3/2 and 1 in d5/2."""
    exact = ExactEnergies(usdb(), [State(Nucleus(12, 12), 0, 0, 1, +1)])
    slopes = exact.linearise(usdb().values, tolerance=3e-4)[1][0]
    assert values("ls(24Mg, 0_1)") == pytest.approx([slopes[1] - 1.5 * slopes[0]], abs=1e-4)
