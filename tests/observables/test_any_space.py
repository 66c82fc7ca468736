"""Observables with broken isospin, two parities and unequal orbits, on interactions of our own."""

from dataclasses import replace

import numpy as np
import pytest

from bayes_sd import spectrum
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.formats.ground_masses import from_name
from bayes_sd.formats.interactions import read_interaction, usdb
from bayes_sd.formats.strength_tables import read_strengths
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.observables import Constants, evaluate, propagate
from bayes_sd.quantities.coulomb import unbound_excess
from bayes_sd.quantities.measured import MeasuredStrength, to_amplitudes
from bayes_sd.quantities.names import parse_observable
from bayes_sd.quantities.phase_space import phase_space
from bayes_sd.resources import MODELS
from bayes_sd.results.calibrating import built_in_measurements
from bayes_sd.shellmodel.counting import count_states
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.onebody import oscillator_length
from bayes_sd.shellmodel.space import PF, SD, Orbit, P, ValenceSpace
from bayes_sd.shellmodel.terms import parameter_names, proton_neutron_names
from bayes_sd.shellmodel.transitions.coulomb import coulomb_elements
from bayes_sd.tasks import Runner

ABOVE_CARBON = ValenceSpace.symmetric((Orbit(0, 1, 1), Orbit(0, 2, 5), Orbit(1, 0, 1)), 6, "zbm")
P_SD = ValenceSpace.symmetric(P.orbits + SD.orbits, 2, "psd")


def random_interaction(space: ValenceSpace, seed: int = 0) -> Interaction:
    values = np.random.default_rng(seed).normal(-0.5, 0.7, len(parameter_names(space)))
    values[: len(space.orbits)] = [3.0 * orbit.quanta - orbit.two_j / 4 for orbit in space.orbits]
    return Interaction(space, values).truncated(lawson=0)


def without_isospin(interaction: Interaction) -> Interaction:
    return Interaction(interaction.space, interaction.elements(1), proton_neutron=True)


def with_coulomb(interaction: Interaction, of_core: float) -> Interaction:
    space = interaction.space
    elements = coulomb_elements(space) / 1.8
    elements[: len(space.orbits)] += of_core
    return replace(interaction, fixed=[Interaction(space, elements, proton_neutron=True)])


def values(names: list[str], interaction: Interaction, **options) -> list[float]:
    return [found.value for found in evaluate(names, interaction, **options)]


def test_the_proton_neutron_form_gives_what_the_isospin_form_does():
    interaction = random_interaction(ABOVE_CARBON)
    names = [
        "Ex(16O, 3-_1)",
        "E(15O, 5/2+_2)",
        "Sn(16O)",
        "BE2(16O, 3- -> 1-)",
        "BM1(15O, 3/2+ -> 5/2+)",
        "BE1(16O, 1- -> 0+)",
        "BM2(15O, 5/2+ -> 1/2-)",
        "BE3(15N, 5/2+ -> 1/2-)",
        "tau(15N, 3/2+)",
        "mu(15O, 1/2-)",
        "Q(15N, 5/2+)",
        "BGT(15O, 5/2+ -> 15N, 3/2+)",
        "logft(15O, 1/2- -> 15N, 1/2-)",
        "occupation(15O, 5/2+, p d5/2)",
        "spin(15O, 5/2+, n)",
        "C2S(16O, 3- -> 15N, 1/2-, p d5/2)",
    ]
    expected = values(names, interaction)
    assert values(names, without_isospin(interaction)) == pytest.approx(expected, 2e-3, 2e-4)


def test_the_ground_state_is_the_lowest_of_both_parities():
    interaction = random_interaction(ABOVE_CARBON)
    inverted = interaction.with_values(np.r_[9.0, interaction.values[1:]])
    for each, sign in ((interaction, "1/2-"), (inverted, "5/2+")):
        assert values([f"Ex(13C, {sign})"], each) == [0]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Ex(16O, 2_1)", "needs its sign, like 2\\+ or 3-"),
        ("Ex(16O, 2+_1(T=0))", "breaks isospin.*Leave out T"),
        ("BE2(16O, 2- -> 0+)", "E2 keeps the parity"),
        ("logft(16N, 1- -> 16O, 0+)", "GT keeps the parity"),
        ("BE1(16O, 1- -> 2-)", "E1 changes the parity"),
        ("Sp(16O)", "needs the Coulomb energy, which this interaction lacks"),
        ("Ex(13C, 3/2-)", "has no states with J = 3/2 and parity -"),
    ],
)
def test_what_has_no_meaning_is_refused(name, reason):
    with pytest.raises(InputError, match=reason):
        evaluate(name, without_isospin(random_interaction(ABOVE_CARBON)))


def test_emulated_draws_agree_with_exact_ones():
    centre = without_isospin(random_interaction(ABOVE_CARBON))
    rng = np.random.default_rng(1)
    centre = centre.along({k: rng.normal(size=len(centre.values)) for k in "abc"})
    region, draws = Region(centre, 0.02 * np.eye(3)), rng.normal(0, 0.02, (24, 3))
    names = ["Ex(15N, 5/2+)", "BM1(15N, 3/2+ -> 5/2+)", "logft(15O, 1/2- -> 15N, 1/2-)"]
    emulated, exact = (
        propagate(names, centre, region, draws, method=method) for method in ("emulator", "exact")
    )
    for found, true in zip(emulated, exact, strict=True):
        assert found.draws == pytest.approx(true.draws, abs=0.1 * true.draws.std())


def test_single_nucleon_strengths_are_those_of_the_closed_forms():
    """From j = L + 1/2 to j = 1/2, B(EL) = e² ⟨r^L⟩²/4π, and
    B(ML) = (g_s − 2 g_l/(L + 1))² L² ⟨r^(L−1)⟩²/4π."""
    orbits = Orbit(0, 0, 1), Orbit(0, 1, 3), Orbit(0, 2, 5), Orbit(0, 3, 7), Orbit(0, 1, 1)
    space = ValenceSpace(orbits, (), Nucleus(8, 8)).truncated(lawson=0)
    interaction = Interaction(
        space, np.zeros(len(proton_neutron_names(space))), proton_neutron=True
    )
    b = oscillator_length(17)
    # For oscillator orbits, ⟨0s|r^L|0L⟩² = (2L + 1)!! (b²/2)^L, and ⟨0p|r|0d⟩² = 5b²/2.
    expected = {
        "BE1(17F, 3/2- -> 1/2+)": (8 / 17) ** 2 * 1.5 * b**2 / (4 * np.pi),
        "BE3(17F, 7/2- -> 1/2+)": 1.36**2 * 105 / 8 * b**6 / (4 * np.pi),
        "BM2(17F, 5/2+ -> 1/2-)": (5.586 - 2 / 3) ** 2 * 4 * 2.5 * b**2 / (4 * np.pi),
    }
    assert values(list(expected), interaction) == pytest.approx(list(expected.values()), 1e-5)


@pytest.mark.parametrize(("kind", "unit"), [("E1", 0.06446), ("M2", 1.650), ("E3", 0.05940)])
def test_weisskopf_units_are_the_tabulated_ones(kind, unit):
    """The coefficients of A^(2/3), A^(2/3) and A², as tables of Weisskopf units give them."""
    states = "15N, 1/2+ -> 1/2-" if kind == "E1" else "15N, 5/2+ -> 1/2-"
    (ratio,) = values(
        [f"B{kind}({states}) / B{kind}_Wu({states})"], random_interaction(ABOVE_CARBON)
    )
    assert ratio == pytest.approx(unit * 15 ** (2 if kind == "E3" else 2 / 3), 1e-3)


def test_e1_without_spurious_motion_ignores_the_isoscalar_charge():
    def strengths(lawson: float) -> list[float]:
        interaction = random_interaction(P_SD).truncated(hw=1, lawson=lawson)
        interaction = interaction.with_values(interaction.values / 5)
        return [
            values(["BE1(15N, 1/2+ -> 1/2-)"], interaction, constants=constants)[0]
            for charges in (["e1_p=1", "e1_n=0"], ["e1_p=0", "e1_n=-1"])
            for constants in [Constants.from_assignments(charges)]
        ]

    assert np.divide(*strengths(100)) == pytest.approx(1, abs=0.02)
    assert np.divide(*strengths(0)) != pytest.approx(1, abs=0.2)


def test_widths_across_parities_have_the_tabulated_rates():
    """The usual rates per unit strength, in 1/s with Eγ in MeV."""
    interaction, rates = (
        random_interaction(ABOVE_CARBON),
        {"E1": 1.59e15, "M2": 1.356e7, "E3": 570.8},
    )
    states = "16O, 2- -> 2+"
    names = [f"B{kind}({states})" for kind in rates]
    *strengths, gap, width, delta = values(
        [*names, "E(16O, 2-) - E(16O, 2+)", f"Gamma({states})", f"delta({states})"], interaction
    )
    parts = [
        rates[k] * gap ** (2 * int(k[1]) + 1) * b for k, b in zip(rates, strengths, strict=True)
    ]
    assert width == pytest.approx(6.582e-16 * sum(parts), 3e-3)
    assert delta**2 == pytest.approx(parts[1] / parts[0], 3e-3)


def test_computed_fermi_strength_obeys_its_sum_rule_and_is_shared_out():
    """β⁺ less β⁻ is Z − N, and 18Ne has no neutron to decay."""
    interaction, daughter = with_coulomb(usdb(), 3.5), Nucleus(9, 9)
    ranks = range(1, count_states(SD, daughter, 0, 1) + 1)
    names = [f"logft(18Ne, 0_1 -> 18F, 0_{rank})" for rank in ranks]
    strengths = 6144 / 10 ** np.array(values(names, interaction))
    assert strengths.sum() == pytest.approx(2, abs=1e-5)
    assert 1e-5 < strengths[1:].sum() < 1e-2


def test_half_life_with_broken_isospin_is_the_sum_of_its_branches():
    interaction, parent, daughter = with_coulomb(usdb(), 3.5), Nucleus(10, 8), Nucleus(9, 9)
    finals = [f"18F, {j}_{rank}" for j, last in ((0, 3), (1, 5)) for rank in range(1, last + 1)]
    names = [f"{form}{f})" for form in ("Ex(", "logft(18Ne, 0_1 -> ") for f in finals]
    life, q, *rest = values(["halflife(18Ne)", "Qbeta(18Ne)", *names], interaction)
    heights, log_ft = np.split(np.array(rest), 2)
    assert 1 / life == pytest.approx(phase_space(parent, daughter, q - heights) @ 10**-log_ft, 1e-3)


@pytest.mark.parametrize("parent", ["19Ne", "18Ne"])
def test_half_life_is_the_same_in_the_proton_neutron_form(parent):
    known = replace(built_in_measurements(SD), tables=[], shipped={})
    centre = usdb().at_mass(int(parent[:2]))
    lives = [
        values([f"halflife({parent})"], each, measurements=known)
        for each in (centre, without_isospin(centre))
    ]
    assert lives[1] == pytest.approx(lives[0], 1e-3)


def test_an_own_coulomb_part_is_not_added_again():
    names = ["Sp(18Ne)", "Qbeta(18Ne)", "E(18Ne, 0_1)", "E(17F, 5/2_1)", "E(18F, 1_1)"]
    separation, q, neon, lighter, daughter = values(names, with_coulomb(usdb(), 3.5))
    rest_mass = unbound_excess(Nucleus(10, 8)) - unbound_excess(Nucleus(9, 9))
    assert (separation, q) == pytest.approx((lighter - neon, neon - daughter + rest_mass), abs=1e-4)


def test_unequal_orbits_refuse_what_they_lack_and_name_borrowed_constants():
    space = ValenceSpace((Orbit(0, 4, 7),), (Orbit(1, 3, 7), Orbit(0, 6, 13)), Nucleus(50, 82))
    elements = np.random.default_rng(0).normal(0, 0.2, len(proton_neutron_names(space)))
    elements[:3] = -9.6, -2.4, 0.3
    interaction = Interaction(space, elements, proton_neutron=True)
    for name, reason in {
        "occupation(134Sb, 1-, p f7/2)": "no orbit f7/2 for protons",
        "BE1(134Sb, 3+ -> 2-)": "vanishes in the valence space",
    }.items():
        with pytest.raises(InputError, match=reason):
            evaluate(name, interaction)
    life, moment, separation = evaluate(
        ["tau(134Sb, 3+)", "Q(134Sb, 1-)", "Sp(133Sb)"], interaction
    )
    assert any("lacks the open E1 branch" in remark for remark in life.remarks)
    assert moment.remarks == ["sd-shell e_p and e_n"]
    assert separation.value == pytest.approx(9.6)


def test_a_half_life_says_where_forbidden_branches_compete():
    interaction, known = random_interaction(ABOVE_CARBON), built_in_measurements(ABOVE_CARBON)
    attractive = ["T=0" in name for name in interaction.names]  # It lifts the analogue state.
    interaction = interaction.with_values(interaction.values - 4.0 * np.array(attractive))
    slow = Constants.from_assignments(["quenching=0.01"])
    (life,) = evaluate("halflife(16N, 1-)", interaction, measurements=known, constants=slow)
    assert any("lacks forbidden branches, as to 16O" in remark for remark in life.remarks)
    (life,) = evaluate("halflife(15O)", interaction, measurements=known)
    assert not any("forbidden" in remark for remark in life.remarks)


def test_a_table_of_strengths_takes_parities_and_ranks_again_without_isospin(tmp_path):
    path = tmp_path / "strengths.csv"
    path.write_text(
        "observable,nucleus,Ji,Jf,value,error\nBE2,16O,3-_1,1-_1,5,1\nmu,15N,1/2-_1,,-0.28,0"
    )
    names = [row.name for row in read_strengths(path, random_interaction(ABOVE_CARBON))]
    assert names == ["BE2(16O, 3-_1 -> 1-_1)", "mu(15N, 1/2-_1)"]
    # The second 2+ of 18F is the first with T = 0 or 1, whichever lies higher.
    higher = max((0, 1), key=lambda t: values([f"E(18F, 2_1(T={t}))"], usdb()))
    path.write_text(f'observable,value,error\n"mu(18F, 2_1(T={higher}))",1,0.1')
    assert read_strengths(path, with_coulomb(usdb(), 3.5))[0].name == "mu(18F, 2_2)"


def test_a_measured_log_ft_loses_its_computed_fermi_strength():
    row, centre = MeasuredStrength("logft(19Ne, 1/2_1 -> 19F, 1/2_1)", 3.23, 0.01), usdb()
    (whole,), (broken,) = (
        to_amplitudes([row], each, Runner()) for each in (centre, with_coulomb(centre, 3.5))
    )
    assert broken.value == pytest.approx(whole.value, 1e-3)


@pytest.mark.parametrize("step", [1, -1])
def test_phase_space_rises_with_the_energy_in_heavy_nuclei(step):
    f = phase_space(Nucleus(82, 130), Nucleus(82 + step, 130 - step), np.linspace(0.5, 20, 40))
    assert np.all(np.diff(f) > 0)


@pytest.mark.parametrize(("space", "is_shifted"), [(SD, True), (ABOVE_CARBON, False)])
def test_a_measured_energy_gets_the_sd_mirror_shift_only_in_the_sd_shell(space, is_shifted):
    energy, state = parse_observable("E(18Ne, 0+_1)"), space.state(Nucleus(10, 8), 0, 2, 1, 1)
    table = LevelTable((Level(state, "absolute", -12.0, 0.01),))
    known = replace(built_in_measurements(space), tables=[table])
    assert (known.of(energy, {energy.level: state}, {}, 0).value != -12.0) == is_shifted


@pytest.mark.parametrize("of_core", [None, 7.4])
def test_a_pf_interaction_that_fits_two_masses_gives_their_separation_energy(of_core):
    """AME2020 has 11.550 MeV for 42Sc."""
    interaction = read_interaction(MODELS / "gxpf1a.csv")
    interaction = with_coulomb(interaction, of_core) if of_core else interaction
    grounds = [spectrum(name, 1, interaction, runner=Runner())[0] for name in ("41Sc", "42Sc")]
    lighter, own = (energy - from_name(state, interaction)[0] for state, energy in grounds)
    (separation,) = values(["Sn(42Sc)"], interaction)
    assert separation - (lighter - own) == pytest.approx(11.550, abs=1e-3)


def test_a_half_life_names_a_ground_state_that_only_the_model_vouches_for():
    """GXPF1A has the 7+ isomer of 42Sc, which lives 100 times longer, below the 0+."""
    interaction, known = read_interaction(MODELS / "gxpf1a.csv"), built_in_measurements(PF)
    names = ["halflife(42Sc)", "halflife(42Sc, 7_1)"]
    guessed, named = evaluate(names, interaction, measurements=known)
    assert guessed.remarks == ["of the model's lowest state, 7_1(T=0)", *named.remarks]
