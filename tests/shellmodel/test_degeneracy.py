"""Interactions with degenerate states: energies against the dense twin and against counting, and
the warning on values that depend on a choice among such states."""

import json
from dataclasses import replace

import numpy as np
import pytest

import bayes_sd
from bayes_sd.cli import predictions
from bayes_sd.emulator.building import build
from bayes_sd.emulator.region import Region
from bayes_sd.formats.interactions import usdb, write_interaction
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD
from bayes_sd.shellmodel.terms import two_body_terms
from bayes_sd.shellmodel.transitions.targets import Targets
from bayes_sd.tasks import Runner


def weakened(factor):
    return usdb().with_values(usdb().values * np.r_[1, 1, 1, [factor] * 63])


def pure_pairing():
    omega = [orbit.two_j / 2 + 0.5 for orbit in SD.orbits]
    pairs = [
        -0.3 * (omega[a] * omega[c]) ** 0.5 * (j == 0) for a, _, c, _, j, _ in two_body_terms(SD)
    ]
    return Interaction(SD, np.r_[0, 0, 0, pairs])


INTERACTIONS = {
    "no two-body": weakened(0),
    "weak": weakened(1e-3),
    "zero": Interaction(SD, np.zeros(66)),
    "pairing": pure_pairing(),
}


@pytest.mark.parametrize("kind", INTERACTIONS)
def test_energies_against_the_dense_twin(kind):
    interaction, nucleus = INTERACTIONS[kind], Nucleus(10, 10)
    dense = dense_levels(interaction, nucleus)
    for count in (1, 10, 30):
        found = dict(lowest_levels(interaction, nucleus, count))
        assert list(found.values()) == pytest.approx(sorted(dense.values())[:count], abs=1e-4)
        assert found == pytest.approx({state: dense[state] for state in found}, abs=1e-4)

    states = [state for state in dense if state.rank <= 2 and state.two_j <= 4]
    energies, jacobian = ExactEnergies(interaction, states).linearise(interaction.values)
    assert energies == pytest.approx([dense[state] for state in states], abs=1e-4)
    # Whichever eigenstate is taken, its occupations add up, and E = Σ λᵢ ⟨Oᵢ⟩.
    assert jacobian[:, :3].sum(axis=1) == pytest.approx(4, abs=1e-4)
    assert jacobian @ interaction.values == pytest.approx(energies, abs=1e-4)


def test_no_state_of_a_degenerate_set_is_missed():
    """In 22Ne, the lowest configuration (d5/2)⁶ alone has more than 20 states."""
    levels = lowest_levels(weakened(0), Nucleus(10, 12), 20)
    assert [energy for _, energy in levels] == pytest.approx([6 * -3.9257] * 20, abs=1e-4)
    order = [(state.two_t, state.two_j, state.rank) for state, _ in levels]
    assert order == sorted(set(order))


@pytest.mark.parametrize("kind", ["pairing", "zero"])
def test_an_emulator_trains_at_a_degenerate_point(kind):
    interaction, nucleus = INTERACTIONS[kind], Nucleus(8, 12)
    states = [
        SD.state(nucleus, j, nucleus.lowest_two_t, rank) for j in (0, 4) for rank in (1, 2, 3)
    ]
    region = Region(interaction, 0.02 * np.eye(66))
    (draw,) = region.draw(1, np.random.default_rng(0))
    dense = dense_levels(interaction.with_values(draw), nucleus)
    smallest = build(region, Targets(SD, states), Runner())
    assert np.isfinite(smallest.curvatures(interaction.values)).all()
    emulator = replace(
        build(region, Targets(SD, states), Runner(), {nucleus: 2}), extrapolates=True
    )
    assert emulator.outputs(draw[None])[0] == pytest.approx([dense[s] for s in states], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "arbitrary", "definite"),
    [
        (
            # The seniority-2 states of one J are degenerate, and the ground state is alone.
            "pairing",
            ["BE2(20O, 2_1 -> 0_1)", "Q(20O, 2_2(T=2))", "Q(20O, 2_1) / Ex(20O, 2_1)"],
            ["Ex(20O, 2_1)", "occupation(20O, 0_1, n d5/2)", "occupation(20O, 2_1, p d5/2)"],
        ),
        (
            # All states of (d5/2)⁴ are degenerate, and share their occupations. In 18F, J fixes T.
            "no two-body",
            ["Q(20Ne, 2_1)", "BGT(20F, 2_1 -> 20Ne, 2_1)", "BE2(20Ne, 2_2 -> 2_1)"],
            ["Ex(20Ne, 2_1)", "occupation(20Ne, 2_1, p d5/2)", "BM1(18F, 0_1 -> 1_1)"],
        ),
    ],
)
def test_only_values_that_depend_on_the_choice_are_flagged(kind, arbitrary, definite):
    """The control is the definition: only they jump between two slightly split interactions."""
    names, interaction = arbitrary + definite, INTERACTIONS[kind]
    values = bayes_sd.evaluate(names, interaction, runner=Runner())
    flagged = [value.name for value in values if any("degenerate" in w for w in value.warnings)]
    assert flagged == [value.name for value in values[: len(arbitrary)]]
    assert values.to_pandas()["warnings"].notna().sum() == len(arbitrary)

    first, second = (
        np.array([v.value for v in bayes_sd.evaluate(names, split, runner=Runner())])
        for shift in np.random.default_rng(0).normal(0, 0.005, (2, 66))
        for split in [interaction.with_values(interaction.values + shift)]
    )
    jumps = np.abs(first - second) > 0.05 * np.maximum(np.abs(first), 1)
    assert jumps.tolist() == [name in arbitrary for name in names]


def test_the_command_says_so(tmp_path, capsys):
    write_interaction(pure_pairing(), tmp_path / "pairing.csv")
    names = ["BE2(20O, 2_1 -> 0_1)", "Ex(20O, 2_1)"]
    predictions.evaluate(names, interaction=tmp_path / "pairing.csv", workers=1, json=True)
    printed = capsys.readouterr()
    strength, energy = json.loads(printed.out)["observables"]
    assert "20O 2_1 is degenerate" in strength["warnings"][0]
    assert strength["warnings"][0] in printed.err
    assert energy["warnings"] == []
