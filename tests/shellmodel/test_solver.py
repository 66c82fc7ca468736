"""The compiled solver against its dense twin, which shares no table with it."""

import json

import numpy as np
import pytest

from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.shellmodel.angular import clebsch_gordan
from bayes_sd.shellmodel.counting import count_states, dimension
from bayes_sd.shellmodel.eigen import davidson
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.interaction import Interaction, MassScaling
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.product import pairs
from bayes_sd.shellmodel.space import PF, SD, Orbit, P, ValenceSpace
from bayes_sd.shellmodel.terms import isospin_squared, parameter_names

G9 = ValenceSpace.symmetric((Orbit(0, 4, 9),), 20)
CASES = [
    (SD, "17O"),
    (SD, "18F"),
    (SD, "20Ne"),
    (SD, "21O"),
    (SD, "21F"),
    (SD, "21Mg"),
    (SD, "22F"),
    (SD, "30Ne"),
    (P, "10B"),
    (P, "9Be"),
    (P, "16O"),
    (PF, "43Sc"),
    (G9, "44Ti"),
]


def random_interaction(space, seed):
    values = np.random.default_rng(seed).normal(0, 1.5, len(parameter_names(space)))
    return Interaction(space, values, MassScaling(18, 0.3))


@pytest.mark.parametrize(("space", "name"), CASES)
def test_random_interactions(space, name):
    nucleus = Nucleus.from_name(name)
    interaction = random_interaction(space, nucleus.mass)
    expected = dense_levels(interaction, nucleus)
    assert len(expected) == dimension(space, nucleus)
    lowest = {state: expected[state] for state in sorted(expected, key=expected.get)[:25]}
    assert dict(lowest_levels(interaction, nucleus, 25)) == pytest.approx(lowest, abs=1e-4)

    # By name, these reach every J and T, however high they lie.
    states = [state for state in expected if state.rank <= 3]
    found = ExactEnergies(interaction, states).energies(interaction.values[None])[0]
    assert found == pytest.approx([expected[state] for state in states], abs=1e-4)
    for state in states:
        count = sum((s.two_j, s.two_t) == (state.two_j, state.two_t) for s in expected)
        assert count_states(space, nucleus, state.two_j, state.parity, state.two_t) == count


def test_degenerate_levels_are_all_found():
    """With H = −T², every state of the highest T lies at −T(T + 1)."""
    levels = lowest_levels(Interaction(SD, -isospin_squared(SD)), Nucleus(9, 10), 30)
    assert [energy for _, energy in levels] == pytest.approx([-3.75] * 30, abs=1e-4)
    assert {state.two_t for state, _ in levels} == {3}
    assert len(dict(levels)) == 30


@pytest.mark.parametrize("keeps_matrices", [True, False])
@pytest.mark.parametrize("name", ["20Ne", "22O", "21F"])
def test_derivatives_against_differences_of_the_dense_twin(
    start, monkeypatch, name, keeps_matrices
):
    """In 22O and 21F, most values of the neutrons' M do not occur."""
    if not keeps_matrices:
        monkeypatch.setattr(pairs, "_SMALL_MATRIX", 0)
    nucleus = Nucleus.from_name(name)
    two_j, two_t = nucleus.mass % 2, nucleus.lowest_two_t
    states = [State(nucleus, two_j, two_t, 1, +1), State(nucleus, two_j + 4, two_t, 3, +1)]
    states += [State(nucleus, two_j + 4, two_t + 2, 1, +1)] * (nucleus.protons > 8)
    jacobian = ExactEnergies(start, states).linearise(start.values)[1]
    for direction in np.random.default_rng(0).standard_normal((3, 66)):
        up, down = (
            dense_levels(start.with_values(start.values + h * direction), nucleus)
            for h in (1e-4, -1e-4)
        )
        assert jacobian @ direction == pytest.approx(
            [(up[s] - down[s]) / 2e-4 for s in states], abs=2e-3
        )


def test_an_unconverged_solve_is_an_error(start, monkeypatch):
    monkeypatch.setattr(davidson, "MAX_ITERATIONS", 3)
    with pytest.raises(ConvergenceError):
        lowest_levels(start, Nucleus.from_name("22Ne"), 5)


def test_a_processor_without_wide_vectors(command, start, tmp_path):
    generic = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    levels = json.loads(command("spectrum", "20Ne", "--json", **generic).stdout)["levels"]
    expected = sorted(dense_levels(start, Nucleus(10, 10)).values())[:10]
    assert [level["energy"] for level in levels] == pytest.approx(expected, abs=1e-4)


def test_clebsch_gordan_against_the_particle_data_groups_table():
    assert clebsch_gordan(1, -1, 1, 1, 0) == pytest.approx(-(0.5**0.5))
    assert clebsch_gordan(2, 0, 1, 1, 1) == pytest.approx(-((1 / 3) ** 0.5))
    assert clebsch_gordan(4, 0, 4, 0, 4) == pytest.approx(-((2 / 7) ** 0.5))
    assert clebsch_gordan(2, 0, 2, 0, 2) == 0


def test_limits():

    with pytest.raises(InputError, match=r"1,087,455,228 M-scheme states.*GiB"):
        lowest_levels(random_interaction(PF, 0), Nucleus(28, 28), 1)
    with pytest.raises(InputError, match="limit is 500"):
        lowest_levels(random_interaction(SD, 0), Nucleus(14, 14), 10**9)
