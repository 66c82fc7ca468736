"""The emulator against the exact solver, and its compiled path against plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from bayes_sd.emulator import building
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.building import Accuracy, build, grow_until_accurate
from bayes_sd.emulator.region import OutsideTrainedRegion, Region
from bayes_sd.emulator.stack import Stack
from bayes_sd.emulator.surrogate import Surrogate
from bayes_sd.errors import ConvergenceError
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner

NA22, NE21 = Nucleus(11, 11), Nucleus(10, 11)
STATES = [State(NA22, 2, 0, rank) for rank in (3, 1, 2)] + [
    State(NA22, 0, 2, 1),
    State(NE21, 3, 1, 1),
    State(NE21, 5, 1, 2),
    State(Nucleus(11, 10), 3, 1, 1),
    State(Nucleus(8, 9), 1, 1, 1),
]
PULL = np.random.default_rng(0).standard_normal(len(STATES))


@pytest.fixture(scope="module")
def runner():
    return Runner()


@pytest.fixture(scope="module")
def emulator(start, runner):
    return build(Region(start, 0.08 * np.eye(66)), STATES, runner)


@pytest.fixture(scope="module")
def draws(emulator):
    return emulator.region.draw(21, np.random.default_rng(5))


@pytest.fixture(scope="module")
def exact(start, draws):
    return ExactEnergies(start, STATES).energies(draws)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_accuracy_at_unseen_draws(start, emulator, draws, exact):
    assert rms(emulator.energies(draws) - exact) < 1e-3
    by_rank = [rms(Surrogate.folded(emulator, PULL, k).energies(draws) - exact) for k in (1, 5, 99)]
    assert by_rank[0] > by_rank[1] > by_rank[2]
    assert by_rank[2] < 3e-3
    # The rank that the samplers start with.
    assert rms(Surrogate.folded(emulator, PULL, 48).energies(draws) - exact) < 3e-3
    energies, jacobian = emulator.linearise(start.values)
    assert rms(energies + (draws - start.values) @ jacobian.T - exact) > 10e-3


def test_continuation_alone_is_variational(emulator, draws, exact):
    bare = {key: replace(block, tails=0 * block.tails) for key, block in emulator.blocks.items()}
    errors = replace(emulator, blocks=bare).energies(draws) - exact
    assert errors.min() > -1e-4
    assert errors.max() > 1e-3


def test_compiled_paths_against_numpy(emulator, draws):
    expected = np.array([emulator.linearise(each)[0] for each in draws])
    whole = Surrogate.whole(emulator)
    assert whole.energies(draws) == pytest.approx(expected, abs=2e-5)
    assert emulator.energies(draws) == pytest.approx(expected, abs=2e-5)
    assert np.array_equal(emulator.energies(draws, Runner(threads=2)), emulator.energies(draws))
    assert whole.pull_back(draws[0])[1](PULL) == pytest.approx(
        emulator.pull_back(draws[0])[1](PULL), abs=2e-3
    )


@pytest.mark.parametrize("rank", [1, 3, 99])
def test_the_surrogates_gradient_against_differences(emulator, draws, rank):
    surrogate, steps = Surrogate.folded(emulator, PULL, rank), 5e-3 * np.eye(66)
    differences = surrogate.energies(draws[0] + steps) - surrogate.energies(draws[0] - steps)
    energies, gradient = surrogate.pull_back(draws[0])
    assert energies == pytest.approx(surrogate.energies(draws)[0], abs=2e-5)
    assert gradient(PULL) == pytest.approx(differences @ PULL / 1e-2, abs=2e-3)


def test_compression_keeps_the_mean_and_the_direction_of_the_pull(emulator):
    near = replace(emulator.region, axes=emulator.region.axes / 10)
    emulator, draws = replace(emulator, region=near), near.draw(2000, np.random.default_rng(0))
    uncompressed = Surrogate.folded(emulator, PULL, 1000).energies(draws)
    errors, control = (
        Surrogate.folded(emulator, pull, 1).energies(draws) - uncompressed
        for pull in (PULL, PULL[::-1])
    )
    assert np.abs(errors.mean(axis=0)).max() < 0.1 * errors.std(axis=0).max()
    assert np.std(errors @ PULL) < 0.1 * np.std(control @ PULL)


def test_compiled_path_where_levels_cross_and_mix():
    rng, blocks = np.random.default_rng(1), []
    for size, levels in [(1, 1), (2, 2), (9, 3), (30, 5)]:
        operators = rng.standard_normal((size * (size + 1) // 2, 3)).astype(np.float32)
        blocks.append(
            ReducedBlock(
                np.arange(size) / 3,
                operators,
                np.zeros((1, 2), int),
                np.ones((1, 3, 3), np.float32),
                levels,
                levels,
            )
        )
    shifts = rng.normal(0, 0.3, (37, 3))
    expected = np.hstack([np.linalg.eigvalsh(b.matrices(shifts))[:, : b.levels] for b in blocks])
    assert Stack(blocks).energies(shifts) == pytest.approx(expected, abs=1e-3)


def test_derivatives(start, emulator, draws):
    exact = ExactEnergies(start, STATES).linearise(start.values)[1]
    assert emulator.linearise(start.values)[1] == pytest.approx(exact, abs=2e-3)
    step = 1e-4 * np.random.default_rng(0).standard_normal(66)
    (high, steep), (low, shallow) = (emulator.linearise(draws[0] + s * step) for s in (1, -1))
    assert emulator.linearise(draws[0])[1] @ step == pytest.approx((high - low) / 2, rel=1e-4)
    assert emulator.curvatures(draws[0]) @ step == pytest.approx((steep - shallow) / 2, abs=1e-7)


def test_far_draws_are_refused(start, emulator, draws):
    far = start.values + 5 * (draws - start.values)
    assert emulator.covers(draws)
    assert not emulator.covers(start.values + 1.7 * (draws - start.values))
    for ask in (emulator.energies, lambda points: emulator.linearise(points[0])):
        with pytest.raises(OutsideTrainedRegion):
            ask(far)


def test_a_stray_draw_is_solved_exactly(start, emulator, draws, runner):
    stray = start.values + 8 * (draws[0] - start.values)
    found = emulator.energies_with_strays(np.vstack([stray, np.tile(draws, (20, 1))]), runner)
    assert found[0] == pytest.approx(
        ExactEnergies(start, STATES).energies(stray[None])[0], abs=1e-4
    )
    assert found[-len(draws) :] == pytest.approx(emulator.energies(draws), abs=2e-5)
    with pytest.raises(OutsideTrainedRegion):
        emulator.energies_with_strays(np.vstack([stray, draws]), runner)


def test_the_basis_grows_until_it_is_accurate(emulator, draws, exact, runner, monkeypatch):
    before = rms(emulator.energies(draws) - exact)
    limit, flat = Accuracy(before / 4, 1, 1), lambda energies: 0 * energies[:, 0]
    grown, growth, accuracy = grow_until_accurate(emulator, draws, flat, runner, limit)
    assert growth
    assert accuracy.rms_error == pytest.approx(rms(grown.energies(draws) - exact), abs=1e-6)
    assert accuracy.rms_error <= before / 4
    monkeypatch.setattr(building, "MAX_GROWTH", 1)
    with pytest.raises(ConvergenceError, match="largest basis"):
        grow_until_accurate(emulator, draws, flat, runner, Accuracy(1e-9, 1, 1))


def test_only_what_changed_is_trained(emulator, runner):
    totals = []
    watched = replace(runner, progress=lambda label, done, total: totals.append(total))
    build(emulator.region, STATES, watched)
    assert not totals
    build(emulator.region, [*STATES, State(NE21, 1, 1, 1)], watched)
    assert set(totals) == {1}
    build(replace(emulator.region, axes=0.05 * np.eye(66)), STATES[-1:], watched)
    assert len(totals) == 4
