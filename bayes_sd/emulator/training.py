"""Training the emulator of one nucleus.

At the region's centre we solve for the emulated levels and a few states above them, then for the
response of each to every direction of the region. Those vectors, with exact eigenvectors at a few
draws once the basis has had to grow, are compressed to the ones that carry most energy.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.emulator.block import ReducedBlock, second_order
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.response import Response, preconditioner, solve_responses
from bayes_sd.shellmodel.counting import count_with_j, count_with_jt
from bayes_sd.shellmodel.coupled import CoupledBasis, Vectors
from bayes_sd.shellmodel.davidson import orthonormalise
from bayes_sd.shellmodel.energies import Counts, effort
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.limits import require_room
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.solver import (
    ENERGY_RESIDUAL,
    Eigenstates,
    penalised,
    project_operators,
    solve,
)


@dataclass(frozen=True)
class Fineness:
    """How large a basis to build. Energies are MeV, and means over the region.

    Attributes:
        guards: exact states kept above the emulated levels.
        window: a guard this close above the last level gets response vectors of its own.
        pair_window: low states this close to each other get an off-diagonal tail.
        tail: the second-order energy per level that may be left to the tail.
        lost: the second-order energy per level that the response solves may miss.
        snapshots: draws whose exact eigenvectors join the response vectors.
    """

    guards: int = 2
    window: float = 0.7
    pair_window: float = 2.0
    tail: float = 3e-3
    lost: float = 1e-4
    snapshots: int = 0

    def grown(self) -> "Fineness":
        snapshots = 2 * self.snapshots + 12 if self.tail < 2e-3 else 0
        return Fineness(
            self.guards + 1,
            self.window + 0.5,
            self.pair_window,
            self.tail / 3,
            self.lost / 2,
            snapshots,
        )


@dataclass(frozen=True, eq=False)
class Training:
    """Everything that one nucleus's emulator depends on."""

    region: Region
    host: Nucleus
    counts: Counts
    fineness: Fineness

    @property
    def cost(self) -> int:
        return effort(self.region.centre.space, self.host)


class Trained(NamedTuple):
    """For each 2J, the block and the basis vectors that it is written in."""

    blocks: dict[int, ReducedBlock]
    vectors: dict[int, Floats]
    basis: CoupledBasis


class _Outer(NamedTuple):
    """Vectors beyond the low states in which H(λ₀) is diagonal, and ⟨outer|Oᵢ|low⟩."""

    vectors: Floats
    energies: Floats
    coupling: Floats


class _Candidates(NamedTuple):
    """The whole outer space, and the snapshots' components in it."""

    space: _Outer
    snapshots: Floats


def require_room_to_train(interaction: Interaction, host: Nucleus, counts: Counts) -> None:
    """The response solve holds about six float32 vectors for each low state and parameter."""
    space = interaction.space
    amplitudes = sum(count_with_j(space, host, two_j) * (n + 1) for two_j, n in counts.items())
    require_room(space, host, max(counts.values()), 6 * 4 * len(interaction.values) * amplitudes)


def train_blocks(training: Training) -> Record:
    """The blocks alone, as they are cached."""
    blocks = train(training).blocks
    return {k: v for two_j, block in blocks.items() for k, v in block.to_record(str(two_j)).items()}


def train(training: Training) -> Trained:
    centre, host = training.region.centre, training.host
    counts, fineness = training.counts, training.fineness
    require_room_to_train(centre, host, counts)
    states = solve(centre, host, _with_guards(training), tolerance=3e-3)
    outer = _outer_space(training, states)

    vectors, energies, tails, pairs = {}, {}, {}, {}
    for two_j, levels in counts.items():
        low, full = states.energies[two_j], outer.pop(two_j)
        anchors, weights = _anchors(low, levels), _importance(low, levels, fineness)
        a, b = np.triu_indices(len(low))
        has_tail = (weights[a] > 0) & (low[b] - low[a] < fineness.pair_window)
        pairs[two_j] = np.column_stack([a, b])[has_tail]
        amplitudes = np.tensordot(training.region.axes.T, full.space.coupling, 1)
        amplitudes *= weights / np.maximum(full.space.energies[:, None] - anchors, 0.05)
        columns = np.hstack([*amplitudes[:, :, weights > 0], full.snapshots])
        kept = _compress(full.space, columns, anchors[levels - 1], fineness.tail * levels)
        tails[two_j] = second_order(full.space.coupling, full.space.energies, anchors, pairs[two_j])
        tails[two_j] -= second_order(kept.coupling, kept.energies, anchors, pairs[two_j])
        vectors[two_j] = np.ascontiguousarray(np.hstack([states.vectors[two_j], kept.vectors]))
        energies[two_j] = np.r_[low, kept.energies]

    blocks = {}
    for two_j, operators in project_operators(centre, states.basis, vectors).items():
        rows, columns = np.triu_indices(len(energies[two_j]))
        packed = np.ascontiguousarray(operators[:, rows, columns].T, np.float32)
        sizes = (counts[two_j], len(states.energies[two_j]))
        blocks[two_j] = ReducedBlock(energies[two_j], packed, pairs[two_j], tails[two_j], *sizes)
    return Trained(blocks, vectors, states.basis)


def _with_guards(training: Training) -> Counts:
    space, host = training.region.centre.space, training.host
    return {
        two_j: min(
            levels + training.fineness.guards, count_with_jt(space, host, two_j, host.lowest_two_t)
        )
        for two_j, levels in training.counts.items()
    }


def _anchors(low: Floats, levels: int) -> Floats:
    """The energy in each state's denominators. A guard matters only as part of the last level."""
    return np.minimum(low, low[levels - 1])


def _importance(low: Floats, levels: int, fineness: Fineness) -> Floats:
    """1 for a level; for a guard, roughly its amplitude in the last level, or 0 if it is far."""
    gaps = low - _anchors(low, levels)
    return np.where(gaps < fineness.window, 1 / np.hypot(1, gaps / 0.2), 0)


def _outer_space(training: Training, states: Eigenstates) -> dict[int, _Candidates]:
    centre, basis, low = training.region.centre, states.basis, states.vectors
    coefficients, offset = penalised(centre, training.host, states.penalty)
    zero = min(energies[0] for energies in states.energies.values())
    multiply = partial(basis.apply, basis.operator(coefficients, zero + offset))
    diagonal = basis.approximate_diagonal(coefficients)

    # Oᵢ|a⟩, with shape (low states, parameters, dimension).
    driven = {
        j: np.empty((v.shape[1], len(coefficients), len(v)), np.float32) for j, v in low.items()
    }
    operators = np.diag(centre.mass_factors(training.host.mass))
    for i, products in enumerate(basis.apply_each(low, operators)):
        for two_j, columns in products.items():
            driven[two_j][:, i] = columns.T

    responses = {
        j: _response(
            training, j, states.energies[j] - zero, low[j], diagonal[j] - zero - offset, driven[j]
        )
        for j in low
    }
    solutions = solve_responses(responses, multiply)
    del responses
    snapshots = _snapshots(training, states)
    spans = {j: orthonormalise(np.hstack([solutions.pop(j), snapshots[j]]), low[j]) for j in low}
    candidates = {}
    for two_j, product in multiply(spans).items():
        energies, mixing = np.linalg.eigh((spans[two_j].T @ product).astype(float))
        outer = spans.pop(two_j) @ mixing.astype(np.float32)
        coupling = (driven.pop(two_j) @ outer).transpose(1, 2, 0).astype(float)
        candidates[two_j] = _Candidates(
            _Outer(outer, energies + zero, coupling), outer.T @ snapshots[two_j]
        )
    return candidates


def _response(
    training: Training, two_j: int, energies: Floats, low: Floats, diagonal: Floats, driven: Floats
) -> Response:
    """Set up (H − E_a) x = Q δH |a⟩ for those directions δH of the region that move state a."""
    levels, lost = training.counts[two_j], training.fineness.lost
    anchors, weights = _anchors(energies, levels), _importance(energies, levels, training.fineness)
    sources, targets = [], []
    for state in np.flatnonzero(weights):
        rows = (weights[state] * training.region.axes.T).astype(np.float32) @ driven[state]
        rows -= rows @ low @ low.T
        scaled = rows * preconditioner(diagonal, anchors[[state]]).T
        strengths, directions = np.linalg.eigh((scaled @ rows.T).astype(float))
        kept = np.cumsum(strengths) > lost / 2
        sources.append(directions[:, kept].T.astype(np.float32) @ rows)
        targets += [anchors[state]] * np.count_nonzero(kept)
    columns = np.ascontiguousarray(np.vstack(sources).T)
    return Response(low, diagonal, np.array(targets), columns, lost / 25)


def _snapshots(training: Training, states: Eigenstates) -> Vectors:
    """Exact eigenvectors at seeded draws, scaled so that their sum of squares is a mean."""
    count = training.fineness.snapshots
    found = {two_j: [vectors[:, :0]] for two_j, vectors in states.vectors.items()}
    for values in training.region.draw(count, np.random.default_rng(count)):
        interaction = training.region.centre.with_values(values)
        moved = solve(
            interaction, training.host, training.counts, tolerance=ENERGY_RESIDUAL, near=states
        )
        for two_j, vectors in moved.vectors.items():
            low = states.vectors[two_j]
            found[two_j].append((vectors - low @ (low.T @ vectors)) / np.float32(count**0.5))
    return {two_j: np.hstack(parts) for two_j, parts in found.items()}


def _compress(outer: _Outer, columns: Floats, top: float, allowed: float) -> _Outer:
    """The fewest vectors that leave out no more than `allowed` of the columns' ⟨H − top⟩."""
    metric = np.sqrt(np.maximum(outer.energies - top, 0.05))[:, None]
    strengths, directions = np.linalg.eigh((metric * columns) @ (metric * columns).T)
    span = np.linalg.qr(directions[:, np.cumsum(strengths) > allowed] / metric)[0]
    energies, mixing = np.linalg.eigh(span.T * outer.energies @ span)
    span = span @ mixing
    return _Outer(outer.vectors @ span.astype(np.float32), energies, span.T @ outer.coupling)
