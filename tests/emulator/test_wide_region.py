"""A region so wide that the fourth order matters, against the exact solver."""

import numpy as np
import pytest

import bayes_sd
from bayes_sd.emulator import building, push
from bayes_sd.emulator.building import build, grow_until_accurate
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.surrogate import Surrogate
from bayes_sd.resources import USDB_RUN
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.transitions.targets import Targets
from bayes_sd.tasks import Runner

NE22 = Nucleus(10, 12)
STATES = [State(NE22, 0, 2, 1, +1)]


def lowered_and_plain(start, monkeypatch, growth, *off):
    """The errors at the centre and at 20 draws, with the outer states lowered and without."""
    region = Region(start, 0.3 * np.eye(66))
    draws = np.vstack([start.values, region.draw(20, np.random.default_rng(5))])
    exact = ExactEnergies(start, STATES).energies(draws)

    def errors():
        emulator = build(region, Targets(start.space, STATES), Runner(), {NE22: growth})
        return emulator.outputs(draws) - exact

    lowered = errors()
    monkeypatch.setattr(push, *off)
    return lowered, errors()


def test_a_push_that_is_fitted_removes_the_bias(start, monkeypatch):
    lowered, plain = lowered_and_plain(start, monkeypatch, 2, "_WORTH_FITTING", np.inf)
    assert abs(lowered[0, 0]) < 1e-4
    assert plain.mean() > 1e-3
    assert abs(lowered.mean()) < plain.mean() / 3
    assert np.linalg.norm(lowered) < np.linalg.norm(plain) / 2


def test_a_basis_without_snapshots_has_a_fitted_push_too(start, monkeypatch):
    lowered, plain = lowered_and_plain(start, monkeypatch, 0, "_LINKED", 0)
    assert abs(lowered[0, 0]) < 1e-4
    assert abs(lowered.mean()) < plain.mean() / 3
    assert np.linalg.norm(lowered) < np.linalg.norm(plain) / 2


def test_a_push_that_follows_the_draw_lessens_the_error(start, monkeypatch):
    """In a region with the shape of a posterior. Its constant comes from pf nuclei."""
    laplace = bayes_sd.Run.open(USDB_RUN).fit.laplace
    region = Region(start.with_values(laplace.mean), 2.5 * laplace.axes)
    states = [State(Nucleus(10, 16), two_j, 6, 1, +1) for two_j in (0, 4)]
    draws = region.draw(20, np.random.default_rng(5))
    exact = ExactEnergies(start, states).energies(draws)

    def error():
        emulator = build(region, Targets(start.space, states), Runner())
        return np.linalg.norm(emulator.outputs(draws) - exact)

    following = error()
    monkeypatch.setattr(push, "_FOLLOWS", 0)
    assert following < error()


def test_the_push_has_its_share_in_slopes_and_curvatures(start):
    region = Region(start, 0.3 * np.eye(66))
    emulator = build(region, Targets(start.space, STATES), Runner())
    assert emulator.blocks[0].push > 0.1
    draw, step = region.draw(1, np.random.default_rng(0))[0], 1e-4 * np.cos(np.arange(66))
    (high, steep), (low, shallow) = (emulator.linearise(draw + s * step) for s in (1, -1))
    slopes = emulator.linearise(draw)[1]
    assert slopes @ step == pytest.approx((high - low) / 2, rel=1e-4)
    assert emulator.curvatures(draw) @ step == pytest.approx((steep - shallow) / 2, abs=1e-8)
    fast = Surrogate.whole(emulator).pull_back(draw)[1](np.ones(1))
    assert fast == pytest.approx(slopes[0], abs=2e-4)


@pytest.mark.parametrize(("width", "growth"), [(0.05, 1), (0.4, 2)])
def test_only_a_wide_region_skips_growths_and_never_to_the_last(start, width, growth):
    emulator = build(Region(start, width * np.eye(66)), Targets(start.space, STATES), Runner())
    grown, _ = grow_until_accurate(emulator, lambda e: [] if e.growth else [NE22], 3, Runner())
    assert grown.growth == {NE22: growth}


def test_a_large_nucleus_starts_smaller_and_a_stored_growth_keeps_its_meaning(start, monkeypatch):
    given = Region(start, 0.1 * np.eye(66)), Targets(start.space, STATES), Runner()
    usual = build(*given).blocks[0].size
    monkeypatch.setattr(building, "_LARGE_DIMENSION", 0)
    small = build(*given)
    grown, _ = grow_until_accurate(small, lambda e: [NE22] * -e.growth[NE22], 3, Runner())
    assert small.blocks[0].size < usual == grown.blocks[0].size == build(*given, {}).blocks[0].size
