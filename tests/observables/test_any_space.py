"""Observables with broken isospin, two parities and unequal orbits, on interactions of our own."""

import numpy as np
import pytest

from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.observables import evaluate, propagate
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.space import Orbit, ValenceSpace
from bayes_sd.shellmodel.terms import parameter_names

ABOVE_CARBON = ValenceSpace.symmetric((Orbit(0, 1, 1), Orbit(0, 2, 5), Orbit(1, 0, 1)), 6, "zbm")


def random_interaction(space: ValenceSpace, seed: int = 0) -> Interaction:
    values = np.random.default_rng(seed).normal(-0.5, 0.7, len(parameter_names(space)))
    values[: len(space.orbits)] = [3.0 * orbit.quanta - orbit.two_j / 4 for orbit in space.orbits]
    return Interaction(space, values).truncated(lawson=0)


def without_isospin(interaction: Interaction) -> Interaction:
    return Interaction(interaction.space, interaction.elements(1), proton_neutron=True)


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
