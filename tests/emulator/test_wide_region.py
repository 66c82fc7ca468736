"""A region so wide that the fourth order matters, against the exact solver."""

import numpy as np
import pytest

from bayes_sd.emulator import training
from bayes_sd.emulator.building import build, grow_until_accurate
from bayes_sd.emulator.region import Region
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.transitions.targets import Targets
from bayes_sd.tasks import Runner

NE22 = Nucleus(10, 12)
STATES = [State(NE22, 0, 2, 1, +1)]


@pytest.mark.parametrize(
    ("growth", "off", "gain"), [(0, ("_LINKED", 0), 1), (2, ("_WORTH_FITTING", np.inf), 2)]
)
def test_lowering_the_outer_states_removes_the_bias(start, monkeypatch, growth, off, gain):
    """A push that is fitted to exact solves must halve the error too, and any must lessen it."""
    region = Region(start, 0.3 * np.eye(66))
    draws = np.vstack([start.values, region.draw(20, np.random.default_rng(5))])
    exact = ExactEnergies(start, STATES).energies(draws)

    def errors():
        emulator = build(region, Targets(start.space, STATES), Runner(), {NE22: growth})
        return emulator.outputs(draws) - exact

    lowered = errors()
    monkeypatch.setattr(training, *off)
    plain = errors()
    assert abs(lowered[0, 0]) < 1e-4
    assert plain.mean() > 1e-3
    assert abs(lowered.mean()) < plain.mean() / 3
    assert np.linalg.norm(lowered) < np.linalg.norm(plain) / gain


@pytest.mark.parametrize(("width", "growth"), [(0.05, 1), (0.4, 2)])
def test_only_a_wide_region_skips_growths_and_never_to_the_last(start, width, growth):
    emulator = build(Region(start, width * np.eye(66)), Targets(start.space, STATES), Runner())
    grown, _ = grow_until_accurate(emulator, lambda e: [] if e.growth else [NE22], 3, Runner())
    assert grown.growth == {NE22: growth}
