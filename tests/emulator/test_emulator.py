"""The emulator against the exact solver, and its compiled path against plain NumPy."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from bayes_sd.emulator import responses
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.building import Accuracy, build, grow_until_accurate
from bayes_sd.emulator.region import OutsideTrainedRegion, Region
from bayes_sd.emulator.stack import Stack
from bayes_sd.emulator.surrogate import Surrogate
from bayes_sd.emulator.training import Cutoff, Training, train
from bayes_sd.formats.interactions import usdb
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.solver import Wanted
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.transitions.targets import Targets
from bayes_sd.tasks import Runner

NA22, NE21 = Nucleus(11, 11), Nucleus(10, 11)
STATES = [State(NA22, 2, 0, rank, +1) for rank in (3, 1, 2)] + [
    State(NA22, 0, 2, 1, +1),
    State(NE21, 3, 1, 1, +1),
    State(NE21, 5, 1, 2, +1),
    State(Nucleus(11, 10), 3, 1, 1, +1),
    State(Nucleus(8, 9), 1, 1, 1, +1),
]
PULL = np.random.default_rng(0).standard_normal(len(STATES))


@pytest.fixture(scope="module")
def runner():
    return Runner()


@pytest.fixture(scope="module")
def emulator(start, runner):
    return build(Region(start, 0.08 * np.eye(66)), Targets(start.space, STATES), runner)


@pytest.fixture(scope="module")
def draws(emulator):
    return emulator.region.draw(21, np.random.default_rng(5))


@pytest.fixture(scope="module")
def exact(start, draws):
    return ExactEnergies(start, STATES).energies(draws)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_accuracy_at_unseen_draws(start, emulator, draws, exact):
    assert rms(emulator.outputs(draws) - exact) < 1e-3
    by_rank = [
        rms(Surrogate.reduced(emulator, emulator.low_blocks, PULL, k).outputs(draws) - exact)
        for k in (1, 5, 99)
    ]
    assert by_rank[0] > by_rank[1] > by_rank[2]
    assert by_rank[2] < 3e-3
    # The rank that the samplers start with.
    assert (
        rms(Surrogate.reduced(emulator, emulator.low_blocks, PULL, 48).outputs(draws) - exact)
        < 3e-3
    )
    energies, jacobian = emulator.linearise(start.values)
    assert rms(energies + (draws - start.values) @ jacobian.T - exact) > 10e-3


def test_a_block_cut_down_to_what_its_levels_take_in(emulator, draws):
    """Against the whole block. The directions that carry least are the control."""
    block, shifts = max(emulator.blocks, key=lambda b: b.size), 3 * (draws - emulator.centre)
    directions = block.outer_directions(shifts)[1]

    def error(kept):
        cut, whole = (np.linalg.eigvalsh(b.matrices(shifts)) for b in (block.within(kept), block))
        return rms(cut[:, : block.levels] - whole[:, : block.levels])

    half = directions.shape[1] // 2
    assert error(directions) < 1e-5
    assert error(directions[:, half:]) < error(directions[:, :half])


def test_continuation_alone_is_variational(emulator, draws, exact):
    def bare(own):
        blocks = {
            k: replace(b, second_order=0 * b.second_order, push=0) for k, b in own.blocks.items()
        }
        return replace(own, blocks=blocks)

    reduced = {group: bare(own) for group, own in emulator.reduced.items()}
    errors = replace(emulator, reduced=reduced).outputs(draws) - exact
    assert errors.min() > -1e-4
    assert errors.max() > 1e-3


def test_compiled_paths_against_numpy(emulator, draws):
    expected = np.array([emulator.linearise(each)[0] for each in draws])
    whole = Surrogate.whole(emulator)
    assert whole.outputs(draws) == pytest.approx(expected, abs=2e-5)
    assert emulator.outputs(draws) == pytest.approx(expected, abs=2e-5)
    assert np.array_equal(emulator.outputs(draws, Runner(threads=2)), emulator.outputs(draws))
    assert whole.pull_back(draws[0])[1](PULL) == pytest.approx(
        emulator.pull_back(draws[0])[1](PULL), abs=2e-3
    )


@pytest.mark.parametrize("rank", [1, 3, 99])
def test_the_surrogates_gradient_against_differences(emulator, draws, rank):
    surrogate, steps = (
        Surrogate.reduced(emulator, emulator.low_blocks, PULL, rank),
        5e-3 * np.eye(66),
    )
    differences = surrogate.outputs(draws[0] + steps) - surrogate.outputs(draws[0] - steps)
    energies, gradient = surrogate.pull_back(draws[0])
    assert energies == pytest.approx(surrogate.outputs(draws)[0], abs=2e-5)
    assert gradient(PULL) == pytest.approx(differences @ PULL / 1e-2, abs=2e-3)


def test_compression_keeps_the_mean_and_the_direction_of_the_pull(emulator):
    near = replace(emulator.region, axes=emulator.region.axes / 10)
    emulator, draws = replace(emulator, region=near), near.draw(2000, np.random.default_rng(0))
    uncompressed = Surrogate.reduced(emulator, emulator.low_blocks, PULL, 1000).outputs(draws)
    errors, control = (
        Surrogate.reduced(emulator, emulator.low_blocks, pull, 1).outputs(draws) - uncompressed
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
                -np.eye(3, dtype=np.float32),
                0.4,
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
    for ask in (emulator.outputs, lambda points: emulator.linearise(points[0])):
        with pytest.raises(OutsideTrainedRegion):
            ask(far)


def test_a_stray_draw_is_solved_exactly(start, emulator, draws, runner):
    stray = start.values + 8 * (draws[0] - start.values)
    found = emulator.checked_outputs(np.vstack([stray, np.tile(draws, (20, 1))]), runner)
    assert found[0] == pytest.approx(
        ExactEnergies(start, STATES).energies(stray[None])[0], abs=1e-4
    )
    assert found[-len(draws) :] == pytest.approx(emulator.outputs(draws), abs=2e-5)
    with pytest.raises(OutsideTrainedRegion):
        emulator.checked_outputs(np.vstack([stray, draws]), runner)


def test_the_basis_grows_until_it_is_accurate(emulator, draws, exact, runner):
    hosts, limit = np.array(emulator.targets.hosts), rms(emulator.outputs(draws) - exact) / 4

    def too_coarse(candidate):
        errors = candidate.outputs(draws) - exact
        return {host for host in hosts if rms(errors[:, hosts == host]) > limit}

    grown, failed = grow_until_accurate(emulator, too_coarse, 4, runner)
    assert not failed
    assert set(grown.growth) == too_coarse(emulator) != set(hosts)
    assert rms(grown.outputs(draws) - exact) <= limit
    largest, failed = grow_until_accurate(emulator, lambda _: {NE21}, 1, runner)
    assert (largest.growth, failed) == ({NE21: 1}, {NE21})


def test_accuracy_counts_only_energies_but_the_whole_likelihood():
    emulated = np.array([[3.0, 0.0, 10.0], [-4.0, 0.0, 21.0]])
    found = Accuracy.measure(emulated, 0 * emulated, 2, lambda outputs: outputs.sum(axis=1))
    assert astuple(found) == pytest.approx((2.5, 4, 8**0.5))
    assert found.meets(Accuracy(3, 5, 3))
    assert not any(found.meets(Accuracy(*limit)) for limit in [(2, 5, 3), (3, 3, 3), (3, 5, 2)])


def test_a_region_widens_only_for_draws_that_need_it(start):
    rng, region = np.random.default_rng(0), Region(start, 0.1 * np.eye(66)[:, :2])
    draws = region.draw(50, rng)
    assert region.covering(draws) is region
    for shifts in (3 * (draws - start.values), draws - start.values + 0.05 * np.eye(66)[7]):
        axes = region.covering(start.values + shifts).axes
        expected = region.axes @ region.axes.T + np.mean([np.outer(s, s) for s in shifts], axis=0)
        assert axes @ axes.T == pytest.approx(expected, abs=1e-12)
        assert axes.shape[1] == np.linalg.matrix_rank(expected, 1e-12)


def test_only_what_changed_is_trained(start, emulator, runner):
    totals = []
    watched = replace(runner, progress=lambda label, done, total: totals.append(total))
    build(emulator.region, Targets(start.space, STATES), watched)
    assert not totals
    build(emulator.region, Targets(start.space, [*STATES, State(NE21, 1, 1, 1, +1)]), watched)
    assert set(totals) == {1}
    build(
        replace(emulator.region, axes=0.05 * np.eye(66)), Targets(start.space, STATES[-1:]), watched
    )
    assert len(totals) == 4


def test_training_in_parts_against_training_at_once(monkeypatch):
    """With a sketch shorter than the vectors, and Oᵢ|a⟩ for only 16 parameters at a time."""
    region = Region(usdb(), 0.08 * np.eye(66))
    task = Training(region, Wanted(Nucleus(10, 12), 1, {0: 1, 4: 2}), Cutoff(trailing=1))
    shifts = region.draw(6, np.random.default_rng(0)) - region.centre.values

    def energies(task):
        blocks = [basis.block for basis in train(task).values()]
        return np.hstack([np.linalg.eigvalsh(b.matrices(shifts))[:, : b.levels] for b in blocks])

    expected = energies(task)
    monkeypatch.setattr(responses, "_BYTES_AT_ONCE", 0)
    monkeypatch.setattr(responses, "_SKETCH", 256)
    assert energies(replace(task, cutoff=Cutoff())) == pytest.approx(expected, abs=1e-3)
