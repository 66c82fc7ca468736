"""H = H₀ + Σ λᵢ sᵢ(A) Oᵢ, against one plain interaction that holds the sum, added by hand."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_sd
from bayes_sd.emulator.building import build
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import usdb, write_interaction
from bayes_sd.formats.models import save_model
from bayes_sd.likelihood.identity import digest, of_interaction
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.interaction import Interaction, MassScaling
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import P
from bayes_sd.shellmodel.transitions.targets import Targets
from bayes_sd.tasks import Runner

FREE, FIRST, SECOND = np.random.default_rng(0).normal(0, 1.5, (3, 17))
HELD = [Interaction(P, FIRST, MassScaling(16, 1.0)), Interaction(P, SECOND)]
WHOLE = Interaction(P, FREE, MassScaling(6, 0.3), HELD)


def by_hand(values, mass):
    def scaled(part, factor):
        return np.r_[part[:2], factor * part[2:]]

    return Interaction(P, scaled(values, (6 / mass) ** 0.3) + scaled(FIRST, 16 / mass) + SECOND)


@pytest.mark.parametrize("name", ["7Li", "10B"])
def test_every_solver_includes_it(name):
    nucleus = Nucleus.from_name(name)

    def expected(values):
        levels = dense_levels(by_hand(values, nucleus.mass), nucleus)
        return np.array([levels[state] for state in states])

    levels = dense_levels(by_hand(FREE, nucleus.mass), nucleus)
    assert dense_levels(WHOLE, nucleus) == pytest.approx(levels, abs=1e-9)
    states = sorted(levels, key=levels.get)[:8]
    lowest = {state: levels[state] for state in states}
    assert dict(lowest_levels(WHOLE, nucleus, 8)) == pytest.approx(lowest, abs=1e-4)

    region = Region(WHOLE, 0.05 * np.eye(17))
    (draw,) = region.draw(1, np.random.default_rng(1))
    step = 1e-3 * (draw - FREE)
    slope = (expected(draw + step) - expected(draw - step)) / 2e-3
    for solver in (ExactEnergies(WHOLE, states), build(region, Targets(P, states), Runner())):
        energies, jacobian = solver.linearise(draw)
        assert energies == pytest.approx(expected(draw), abs=1e-3)
        assert jacobian @ (draw - FREE) == pytest.approx(slope, abs=2e-3)


def test_remembered_results_tell_fixed_parts_apart():
    runner = Runner()
    for interaction in (replace(WHOLE, fixed=()), WHOLE):
        (found,) = bayes_sd.evaluate("E(8Be, 0_1(T=0))", interaction, runner=runner)
    levels = dense_levels(by_hand(FREE, 8), Nucleus(4, 4))
    assert found.value == pytest.approx(levels[P.state(Nucleus(4, 4), 0, 0, 1)], abs=1e-4)


def test_it_is_part_of_a_runs_identity():
    rescaled = replace(HELD[0], scaling=MassScaling(16, 0.5))
    choices = [(), HELD[:1], HELD[1:], HELD, [rescaled]]
    assert len({digest(of_interaction(replace(WHOLE, fixed=each))) for each in choices}) == 5


def test_no_file_drops_it(tmp_path):
    for suffix in (".csv", ".int", ".snt"):
        with pytest.raises(InputError, match="has a fixed part"):
            write_interaction(WHOLE, tmp_path / f"a{suffix}")
    model = bayes_sd.load_model("quick")
    model = replace(model, interaction=replace(model.interaction, fixed=[usdb()]))
    assert not list(tmp_path.iterdir())
    save_model(model, tmp_path)
    assert bayes_sd.load_model(tmp_path).interaction.elements(20) == pytest.approx(
        2 * usdb().elements(20)
    )


def test_what_cannot_be_a_fixed_part():
    with pytest.raises(InputError, match="is in the sd space, and the interaction in the p space"):
        replace(WHOLE, fixed=[usdb()])
    for wrong in (HELD[0], FIRST, [FIRST]):
        with pytest.raises(InputError, match="takes a list of interactions"):
            replace(WHOLE, fixed=wrong)
