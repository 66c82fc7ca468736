"""C²S against KSHELL and the sum rules, spins against closed forms, and folded densities."""

import csv
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from bayes_sd import densities, predict
from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import usdb
from bayes_sd.observables import evaluate, propagate
from bayes_sd.quantities.spectroscopic import ERROR_SCALE
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.angular import triangle
from bayes_sd.shellmodel.counting import allowed_spins, count_states
from bayes_sd.shellmodel.nucleus import Nucleus, format_spin
from bayes_sd.shellmodel.space import SD
from bayes_sd.tasks import Runner

KSHELL = Path(__file__).parents[1] / "data" / "spectroscopic_factors.csv"


@pytest.mark.parametrize(
    "heavy", ["19F", "20Ne", "21Ne", "21Na", pytest.param("23Al", marks=pytest.mark.slow)]
)
def test_spectroscopic_factors_match_kshell(heavy, values):
    expected = {
        "C2S({heavy}, {state} -> {light}, {core_state}, {orbit})".format(**row): float(row["C2S"])
        for row in csv.DictReader(KSHELL.read_text().splitlines())
        if row["heavy"] == heavy
    }
    assert values(list(expected)) == pytest.approx(np.array(list(expected.values())), abs=2e-4)


def states_near(nucleus, two_j):
    """All that a d5/2 nucleon can reach from this 2J, with their own 2J."""
    nucleus = Nucleus.from_name(nucleus)
    return [
        (f"{nucleus}, {format_spin(other)}_{rank + 1}", other)
        for other in allowed_spins(SD, nucleus, 1)
        for rank in range(count_states(SD, nucleus, other, 1))
        if triangle(two_j, 5, other)
    ]


@pytest.mark.parametrize(("kind", "lighter"), [("p", "18O"), ("n", "18F")])
def test_removal_sums_to_the_occupation(kind, lighter, values):
    names = [f"C2S(19F, 1/2+ -> {state}, {kind} d5/2)" for state, _ in states_near(lighter, 1)]
    occupation, *factors = values([f"occupation(19F, 1/2+, {kind} d5/2)", *names])
    assert sum(factors) == pytest.approx(occupation, abs=1e-4)


@pytest.mark.parametrize(("kind", "heavier", "holes"), [("p", "18F", 6), ("n", "18O", 5)])
def test_addition_sums_to_the_holes(kind, heavier, holes, values):
    states, spins = zip(*states_near(heavier, 5), strict=True)
    factors = values([f"C2S({state} -> 17O, 5/2+, {kind} d5/2)" for state in states])
    assert factors @ (np.array(spins) + 1) / 6 == pytest.approx(holes, abs=1e-4)


def test_emulated_factors_agree_with_exact_ones(region):
    names = ["C2S(19F, 1/2+ -> 18O, 0+, p s1/2)", "C2S(17O, 5/2+ -> 16O, 0+, n d5/2)"]
    draws = region.draw(20, np.random.default_rng(3))
    emulated, exact = (
        propagate(names, region.centre, region, draws, method=m) for m in ("emulator", "exact")
    )
    assert emulated[0].method == "emulator"
    assert emulated[0].draws == pytest.approx(exact[0].draws, abs=0.1 * exact[0].band.half_width)
    assert emulated[1].draws == pytest.approx(np.ones(20), abs=1e-6)
    assert emulated[0].remarks == ["no reaction quenching"]


def test_spins_of_one_nucleon_and_one_hole(values):
    """⟨s_z⟩ is 1/2 for j = l + 1/2, and −j/(2j + 2) for j = l − 1/2."""
    names = ["spin(17O, 5/2+, n)", "spin(17O, 5/2+, p)", "spin(39K, 3/2+, p)"]
    assert values(names) == pytest.approx([0.5, 0, -0.3], abs=1e-6)


def test_folded_densities_give_the_strength_in_every_draw():
    rho = densities("18F, 3+ -> 1+", 2, draws=20, runner=Runner())
    (strength,) = predict("BE2(18F, 3+ -> 1+)", draws=20, theory_error=False, runner=Runner())
    e_p, e_n, b = (strength.constants[name].value for name in ("e_p", "e_n", "b"))
    operator = b**2 * np.multiply.outer([e_p, e_n], onebody.multipole(SD, 2))
    element = np.tensordot(rho.values, operator, 3)
    assert element**2 / 7 == pytest.approx(strength.draws, rel=2e-3)
    assert np.all(element * element[0] > 0)


def test_densities_between_isobars_lead_from_b_to_a(values):
    """One neutron in d3/2 becomes one proton in d5/2."""
    pairs = list(product(["d3/2", "d5/2"], repeat=2))
    found = values([f"rho(17O, 3/2+ -> 17F, 5/2+, K=1, p {a} {b})" for a, b in pairs])
    assert np.abs(found) == pytest.approx([0, 0, 1, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("C2S(18O, 0+ -> 19F, 1/2+, p s1/2)", "heavier nucleus first"),
        ("C2S(19F, 1/2+ -> 18O, 0+, n s1/2)", "less a neutron is 18F"),
        ("C2S(19F, 1/2+ -> 18O, 0+, p d5/2)", "J_i"),
        ("C2S(19F, 1/2+ -> 18O, 0+, p f7/2)", "no orbit f7/2"),
        ("C2S(19F, 1/2+ -> 18O, 0+)", "p or n"),
        ("C2S(19F, 5/2_1(T=3/2) -> 18F, 1+, n d5/2)", "T by 1/2"),
        ("spin(18O, 0+, p)", "J ≥ 1/2"),
        ("spin(19F, 1/2+)", "p or n"),
        ("rho(18O, 2+ -> 0+, K=1, n d5/2 d5/2)", "cannot connect J = 2"),
        ("rho(18O, 2+ -> 0+, K=2, n s1/2 s1/2)", "cannot connect s1/2"),
        ("rho(18O, 0+ -> 18F, 1+, K=1, n d5/2 d5/2)", "it is a proton"),
        ("rho(18O, 0+, n d5/2)", "the rank"),
    ],
)
def test_impossible_ones_say_why(name, message):
    with pytest.raises(InputError, match=message):
        evaluate(name, usdb())


def test_c2s_and_spin_have_a_theory_error():
    """ENSDF has C²S = 0.42/2 for 18O(3He, d)19F, far outside the interaction's share alone."""
    factor = "C2S(19F, 1/2_1 -> 18O, 0_1, p s1/2)"
    names = [factor, factor.replace("_1", "+"), "spin(19F, 1/2_1, p)", "spin(19F, 1/2_1, n)"]
    found = predict([*names, "spin(19O, 5/2_1, p)"], draws=400, runner=Runner())
    first, again, of_protons, of_neutrons, empty = found
    assert np.array_equal(first.draws, again.draws)
    assert first.parameter_draws.min() > 0.3 > 0.21 > first.draws.min()
    assert np.percentile(np.abs(first.draws**0.5 - first.parameter_draws**0.5), 68) == (
        pytest.approx(1.14 * ERROR_SCALE, rel=0.15)  # The 84th percentile of t₄.
    )
    assert of_protons.band.half_width > 3 * of_protons.parameter.half_width
    assert abs(np.corrcoef(of_protons.draws, of_neutrons.draws)[0, 1]) < 0.2
    assert not empty.draws.any()
    assert not any("lacks" in remark for each in found for remark in each.remarks)


def test_linear_draws_keep_within_what_is_possible():
    """This B(M1) is weak, so its linear form alone would often be negative."""
    names = ["BM1(19O, 3/2_1 -> 5/2_1)", "Gamma(19O, 3/2_1)", "branch(20O, 2_2 -> 2_1)"]
    found = predict(names, draws=400, method="linear", runner=Runner())
    for each in found:
        assert min(each.draws.min(), each.parameter_draws.min(), each.p16) >= 0
    assert found[2].draws.max() <= 1
