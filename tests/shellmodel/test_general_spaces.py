"""Broken isospin, unequal orbits, two parities, truncation and the Lawson term, on random
interactions. Expected values are the dense twin's, unless a test names another source."""

from dataclasses import replace

import numpy as np
import pytest

from bayes_sd.emulator.building import build
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.centre_of_mass import centre_of_mass
from bayes_sd.shellmodel.counting import count_states, dimension
from bayes_sd.shellmodel.eigen import limits, spectrum
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels, lowest_states
from bayes_sd.shellmodel.interaction import Interaction, MassScaling
from bayes_sd.shellmodel.jscheme import multiplets
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product import basis, determinants, pairs
from bayes_sd.shellmodel.space import PF, SD, Orbit, P, ValenceSpace
from bayes_sd.shellmodel.terms import parameter_names, proton_neutron_names, two_body_terms
from bayes_sd.shellmodel.transitions.targets import Targets
from bayes_sd.tasks import Runner

PSD = ValenceSpace.symmetric(P.orbits + SD.orbits, 2, "psd")
UPPER = (Orbit(1, 0, 1), Orbit(0, 2, 3), Orbit(0, 3, 7))
UNEQUAL = ValenceSpace((Orbit(0, 1, 1), Orbit(0, 2, 5)), UPPER, Nucleus(6, 14))
NEUTRONS = ValenceSpace((), UPPER, Nucleus(6, 14))
CASES = [
    (SD, True, "19Ne"),
    (SD, True, "38Ar"),
    (UNEQUAL, True, "24O"),
    (UNEQUAL, True, "32N"),
    (UNEQUAL.truncated(["f7/2,d5/2=2", "n:d3/2=2"]), True, "27F"),
    (NEUTRONS, True, "25C"),
    (NEUTRONS, True, "30C"),
    (ValenceSpace(UPPER, (), Nucleus(14, 14)), True, "31Cl"),
    (SD.truncated("d3/2,s1/2=1"), False, "21Ne"),
    (PSD.truncated(hw=1, lawson=0), False, "7Li"),
    (PSD.truncated(hw=2), False, "6Li"),
]


def random(space, proton_neutron=False, seed=0):
    names = (proton_neutron_names if proton_neutron else parameter_names)(space)
    values = np.random.default_rng(seed).normal(size=len(names))
    return Interaction(space, values, MassScaling(18, 0.3), proton_neutron=proton_neutron)


@pytest.mark.parametrize(("space", "proton_neutron", "name"), CASES)
def test_levels_against_the_dense_twin(space, proton_neutron, name, monkeypatch):
    interaction, nucleus = random(space, proton_neutron), Nucleus.from_name(name)
    expected = dense_levels(interaction, nucleus)
    for state in expected:
        alike = [
            s
            for s in expected
            if (s.two_j, s.parity, s.two_t) == (state.two_j, state.parity, state.two_t)
        ]
        assert count_states(space, nucleus, state.two_j, state.parity, state.two_t) == len(alike)

    def check():
        found = dict(lowest_levels(interaction, nucleus, 8))
        assert found == pytest.approx({state: expected[state] for state in found}, abs=5e-5)
        if not space.lawson:
            assert list(found.values()) == pytest.approx(sorted(expected.values())[:8], abs=5e-5)

    check()
    # Again on the paths of large nuclei: only the needed M, no matrix of H_pp, and no step merged.
    monkeypatch.setattr(basis, "FEW_DETERMINANTS", 0)
    monkeypatch.setattr(basis, "large_species", determinants.Species)
    monkeypatch.setattr(pairs, "_SMALL_MATRIX", 0)
    monkeypatch.setattr(multiplets, "_COST_OF_A_STEP", -1000)
    check()


def test_both_forms_of_one_interaction_agree():
    isospin, nucleus = random(PSD.truncated(hw=1)), Nucleus.from_name("6Li")
    converted = Interaction(isospin.space, isospin.elements(6), proton_neutron=True)
    first, second = (sorted(dense_levels(each, nucleus).values()) for each in (isospin, converted))
    assert first == pytest.approx(second, abs=1e-9)


def test_slopes_of_combinations_against_differences():
    whole = random(UNEQUAL, True)
    directions = np.random.default_rng(1).normal(size=(2, len(whole.values)))
    shifts = whole.along(dict(zip("ab", directions, strict=True)))
    nucleus = Nucleus.from_name("23N")
    states = [UNEQUAL.state(nucleus, 3, None, 2, parity) for parity in (1, -1)]
    _, jacobian = ExactEnergies(shifts, states).linearise(np.zeros(2))
    for column, direction in zip(jacobian.T, directions, strict=True):
        above, below = (
            dense_levels(whole.with_values(whole.values + step * direction), nucleus)
            for step in (1e-5, -1e-5)
        )
        assert column == pytest.approx([(above[s] - below[s]) / 2e-5 for s in states], abs=2e-3)


def test_slopes_and_the_emulator_beside_a_lawson_term():
    """Feynman-Hellmann alone misses the change of the contamination. These are all the 0ħω states
    of their J, so the emulator's buffer is spurious and must keep its Lawson energy."""
    whole, nucleus = random(PSD.truncated(hw=2)), Nucleus.from_name("6Li")
    direction = np.random.default_rng(1).normal(size=len(whole.values))
    shifts = whole.with_values(whole.values / 2).along({"a": direction})
    states = [PSD.state(nucleus, two_j, 0, 1, 1) for two_j in (4, 6)]
    above, below = (
        np.array([levels[state] for state in states])
        for step in (5e-3, -5e-3)
        for levels in [dense_levels(shifts.with_values([step]), nucleus)]
    )
    _, jacobian = ExactEnergies(shifts, states).linearise(np.zeros(1))
    assert jacobian[:, 0] == pytest.approx((above - below) / 1e-2, abs=2e-3)
    emulator = build(Region(shifts, np.array([[5e-3]])), Targets(shifts.space, states), Runner())
    assert emulator.outputs(np.array([[5e-3]]))[0] == pytest.approx(above, abs=5e-5)


def test_the_centre_of_mass_has_whole_quanta():
    """In a complete 1ħω space. Each 0ħω state, with J_cm = 1, gives the spurious ones."""
    space, nucleus = PSD.truncated(hw=1, lawson=0), Nucleus.from_name("16O")
    number = Interaction(space, centre_of_mass(space) / 16, proton_neutron=True)
    found = lowest_levels(number, nucleus, 100, parity=-1)
    assert [(s.two_j, round(quanta, 5)) for s, quanta in found if quanta > 1e-5] == [(2, 1)]


def test_a_spurious_state_is_left_out_or_refused():
    interaction, nucleus = random(PSD.truncated(hw=1)), Nucleus.from_name("16O")
    found = lowest_states(interaction, nucleus, 100, parity=-1)
    assert len(found) == dimension(interaction.space, nucleus, parity=-1) - 1
    last = count_states(interaction.space, nucleus, 2, -1, 0)
    states = [PSD.state(nucleus, 2, 0, last, -1)]
    with pytest.raises(InputError, match=r"1\.00 quanta .* spurious"):
        ExactEnergies(interaction, states).energies(interaction.values[None])
    region = Region(interaction.along({"scale": interaction.values}), np.array([[0.01]]))
    with pytest.raises(InputError, match=r"1\.00 quanta .* spurious"):
        build(region, Targets(interaction.space, states), Runner())


@pytest.mark.parametrize(
    ("name", "given", "orbits"),
    [
        ("56Ni", (), "f5/2,p1/2,p3/2"),
        ("56Ni", "f5/2,p1/2,p3/2=9", "f5/2,p1/2,p3/2"),
        ("58Fe", (), "f5/2,p1/2"),
    ],
)
def test_a_refusal_names_one_limit_that_fits_and_keeps_isospin(name, given, orbits, monkeypatch):
    """The bare p3/2 is lowest here, but the mean field puts f7/2 below it."""
    monkeypatch.setattr(limits, "shared_memory_limit", lambda: 2**28)
    attraction = [-0.2 * (term[:4] == (0, 0, 0, 0)) for term in two_body_terms(PF)]
    interaction = Interaction(PF, np.r_[0, -0.1, 6, 4, attraction])
    with pytest.raises(InputError, match=rf"`--limit {orbits}=\d`") as refusal:
        lowest_levels(interaction.truncated(given), Nucleus.from_name(name), 5)
    limit = str(refusal.value).split("`--limit ")[1].split("`")[0]
    limits.require_room(interaction.truncated(limit), Nucleus.from_name(name), 5)


def test_a_refusal_names_no_orbit_of_an_absent_kind(monkeypatch):
    monkeypatch.setattr(limits, "shared_memory_limit", lambda: 2**16)
    for space in (NEUTRONS, replace(NEUTRONS, proton_orbits=UPPER)):
        with pytest.raises(InputError, match=r"`--limit [^:]*`"):
            lowest_levels(random(space, True), Nucleus.from_name("27C"), 1)


def test_isospin_returns_with_a_symmetric_truncation():
    shifts = random(SD.truncated("p:d3/2=0")).along({"a": np.ones(66)})
    assert not shifts.conserves_isospin
    assert shifts.truncated().conserves_isospin


def test_an_odd_core_is_refused():
    with pytest.raises(InputError, match="must be even"):
        replace(SD, core=Nucleus(8, 9))


@pytest.mark.parametrize(
    ("limit", "cause"),
    [("g9/2=1", "not in the sd space"), ("d3/2", "no limit"), ("d5/2,d3/2=1", "no state")],
)
def test_bad_limits(limit, cause):
    with pytest.raises(InputError, match=cause):
        lowest_levels(random(SD).truncated(limit), Nucleus.from_name("24Mg"), 1)


@pytest.mark.parametrize("name", ["22Na", "44Ca", "45Sc"])
def test_threads_change_nothing(name, monkeypatch):
    monkeypatch.setattr(spectrum, "_WORTH_THREADS", 0)
    nucleus, shares = Nucleus.from_name(name), []
    interaction = random(SD if nucleus in SD else PF)
    runner = Runner(threads=3, progress=lambda label, done, total: shares.append(done / total))
    found = lowest_states(interaction, nucleus, 3, runner=runner)
    assert found == lowest_states(interaction, nucleus, 3)
    assert (shares[0], shares[-1]) == (0, 1)
