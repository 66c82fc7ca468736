"""Training the emulator of one nucleus: choosing a small basis, and projecting H onto it.

At λ = λ₀ + δ, an eigenstate |a⟩ of H(λ₀) becomes, to first order,

    |a⟩ + Σᵢ δᵢ |x_ai⟩,    (H(λ₀) − E_a) |x_ai⟩ = −Q Oᵢ |a⟩.

The *low states* are the wanted levels and a few buffer states above them, and Q projects them out.
The *response vectors* x, with exact eigenvectors at a few draws once a basis has had to grow, span
the *outer space*. Its eigenstates |q⟩ have the energies ε_q, so that x_ai = Σ_q |q⟩⟨q|Oᵢ|a⟩/(E_a −
ε_q).

The basis is the low states, and the part of the outer space that carries most of the second-order
energy ⟨x|H − E|x⟩ over the region. What it drops is kept by perturbation theory: at second order in
the energies, and as the `dropped` response, at first order, in transition densities.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.block import MIN_GAP, ReducedBlock, second_order, unperturbed_energies
from bayes_sd.emulator.region import Region
from bayes_sd.shellmodel.counting import count_states
from bayes_sd.shellmodel.eigen.davidson import orthonormalise
from bayes_sd.shellmodel.eigen.response import Response, preconditioner, solve_responses
from bayes_sd.shellmodel.eigen.solver import (
    ENERGY_RESIDUAL,
    Eigenstates,
    Wanted,
    penalised,
    project_operators,
    solve,
)
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.jscheme.coupled import Vectors

_MIXING = 0.2
"""MeV: about the coupling that a draw puts between neighbouring states."""
_FAR = 12.0
"""MeV: a fourth-order energy is about the square of the second-order one, divided by this."""
_WORTH_FITTING, _FITTED_DRAWS = 5e-4, 16
"""From this fourth-order energy in MeV, its mean is fitted to so many exact solves."""


@dataclass(frozen=True)
class Truncation:
    """Where a basis is cut off. Energies are MeV, and means over the region.

    Attributes:
        buffer: exact states kept above the wanted levels.
        window: a buffer state this close above the last level gets response vectors of its own.
        pair_window: low states this close to each other are also coupled at second order.
        dropped: the second-order energy per level that the basis may leave to perturbation theory.
        lost: the second-order energy per level that the response solves may miss altogether.
        snapshots: draws whose exact eigenvectors join the response vectors.
        residual: |(H − E)|a⟩| of the low states.
    """

    buffer: int = 2
    window: float = 0.7
    pair_window: float = 2.0
    dropped: float = 3e-3
    lost: float = 1e-4
    snapshots: int = 0
    residual: float = 3e-3

    def grown(self, times: int = 1) -> "Truncation":
        if not times:
            return self
        return Truncation(
            self.buffer + 1,
            self.window + (1.5 if self.snapshots else 0.5),
            self.pair_window,
            self.dropped / 3,
            self.lost / 2,
            2 * self.snapshots + 12 if self.dropped < 2e-3 else 0,
            self.residual,
        ).grown(times - 1)


class Truncations(NamedTuple):
    """Densities need more than energies, since what a basis loses enters them at first order."""

    for_energies: Truncation
    for_densities: Truncation


@dataclass(frozen=True, eq=False)
class Training:
    """Everything that one nucleus's emulator depends on."""

    region: Region
    wanted: Wanted
    truncation: Truncation


class Basis(NamedTuple):
    """One J's block and its basis `vectors`, with shape (dimension, size).

    The part of x_ai that they lack is outer @ dropped[a], for each wanted level a. Those have the
    shapes (dimension, outer) and (levels, outer, parameters).
    """

    block: ReducedBlock
    vectors: Floats
    outer: Floats
    dropped: Floats


class _Outer(NamedTuple):
    """Vectors |q⟩ in which H(λ₀) is diagonal, their ε_q, and ⟨q|Oᵢ|a⟩ with the axes (i, q, a)."""

    vectors: Floats
    energies: Floats
    coupling: Floats

    def responses(self, unperturbed: Floats) -> Floats:
        """⟨q|x_ai⟩, with the axes (i, q, a)."""
        return -self.coupling / np.maximum(self.energies[:, None] - unperturbed, MIN_GAP)


def require_room_to_train(interaction: Interaction, wanted: Wanted) -> None:
    wanted.require_room(interaction, _response_bytes(interaction, wanted))


def memory_to_train(interaction: Interaction, wanted: Wanted) -> int:
    return wanted.memory(interaction.space) + _response_bytes(interaction, wanted)


def _response_bytes(interaction: Interaction, wanted: Wanted) -> int:
    """The response solve holds about six float32 vectors for each low state and parameter."""
    space, (host, parity, counts) = interaction.space, wanted
    amplitudes = sum(count_states(space, host, j, parity) * (n + 1) for j, n in counts.items())
    return 6 * 4 * len(interaction.values) * amplitudes


def train(training: Training) -> dict[int, Basis]:
    """The basis of each 2J."""
    centre, truncation = training.region.centre, training.truncation
    require_room_to_train(centre, training.wanted)
    states = solve(centre, _with_buffer(training), tolerance=truncation.residual)
    outer_spaces = _outer_spaces(training, states)

    vectors, parts = {}, {}
    for two_j, levels in training.wanted.counts.items():
        low, (whole, snapshots) = states.energies[two_j], outer_spaces.pop(two_j)
        unperturbed, weights = unperturbed_energies(low, levels), _weights(low, levels, truncation)
        responses = whole.responses(unperturbed)
        along_axes = np.tensordot(training.region.axes.T, responses * weights, 1)
        columns = np.hstack([*along_axes[:, :, weights > 0], snapshots])
        gaps = whole.energies[:, None] - low[:levels]
        fourth = (np.sum(along_axes[:, :, :levels] ** 2 * gaps) / levels) ** 2 / _FAR
        # What is far below the fourth order, which only snapshots mend, is not worth a vector.
        allowed = max(truncation.dropped, fourth / (20 + truncation.snapshots / 4))
        span, kept = _compress(whole, columns, low[levels - 1], allowed * levels)

        a, b = np.triu_indices(len(low))
        pairs = np.column_stack([a, b])[
            (weights[a] > 0) & (low[b] - low[a] < truncation.pair_window)
        ]
        correction = second_order(whole.coupling, whole.energies, unperturbed, pairs)
        correction -= second_order(kept.coupling, kept.energies, unperturbed, pairs)
        dropped = (responses - span @ kept.responses(unperturbed)).T[:levels].astype(np.float32)
        vectors[two_j] = np.ascontiguousarray(np.hstack([states.vectors[two_j], kept.vectors]))
        parts[two_j] = np.r_[low, kept.energies], pairs, correction, whole.vectors, dropped

    bases = {}
    for two_j, operators in project_operators(centre, states.basis, vectors).items():
        energies, pairs, correction, outer, dropped = parts[two_j]
        rows, columns = np.triu_indices(len(energies))
        packed = np.ascontiguousarray(operators[:, rows, columns].T, np.float32)
        sizes = (training.wanted.counts[two_j], len(states.energies[two_j]))
        block = ReducedBlock(energies, packed, pairs, correction, *sizes)
        bases[two_j] = Basis(block, vectors[two_j], outer, dropped)
    blocks = {two_j: basis.block for two_j, basis in bases.items()}
    if truncation.snapshots and fourth_order(blocks.values(), training.region) > _WORTH_FITTING:
        draws = training.region.draw(_FITTED_DRAWS, np.random.default_rng(1))
        exact = [moved.energies for moved in _solves(training, states, draws)]
        for two_j, block in blocks.items():
            lowered = _lowered(block, draws - centre.values, np.array([e[two_j] for e in exact]))
            bases[two_j] = bases[two_j]._replace(block=lowered)
    return bases


def fourth_order(blocks: Iterable[ReducedBlock], region: Region) -> float:
    """MeV: roughly what a basis of response vectors alone misses, in the worst of these blocks."""
    forms = (block.of_low_states().level_second_order / block.levels for block in blocks)
    return max(float(np.sum(region.axes * (form @ region.axes))) ** 2 for form in forms) / _FAR


def _lowered(block: ReducedBlock, shifts: Floats, exact: Floats) -> ReducedBlock:
    """With its outer states lowered by as much as removes the typical error at these δ.

    In a wide region, the many states that the basis lacks push the outer states down, all about
    alike. A level's error is then that push times its weight in the outer states.
    """
    energies, vectors = np.linalg.eigh(block.matrices(shifts))
    errors = np.sum(energies[:, : block.levels] - exact, axis=1)
    weights = np.sum(vectors[:, block.low :, : block.levels] ** 2, axis=(1, 2))
    if not weights.all():
        return block
    room = (block.energies[block.low] - block.energies[block.levels - 1]) / 4
    push = np.clip(np.median(errors / weights), 0, room) * (np.arange(block.size) >= block.low)
    return replace(block, energies=block.energies - push)


def _with_buffer(training: Training) -> Wanted:
    centre, (host, parity, counts) = training.region.centre, training.wanted
    two_t = host.lowest_two_t if centre.conserves_isospin else None
    more = {
        j: min(
            levels + training.truncation.buffer, count_states(centre.space, host, j, parity, two_t)
        )
        for j, levels in counts.items()
    }
    return Wanted(host, parity, more)


def _weights(low: Floats, levels: int, truncation: Truncation) -> Floats:
    """How much each low state's response counts: 1 for a level, and for a buffer state roughly its
    amplitude in the last level, or 0 if it is far."""
    gaps = low - unperturbed_energies(low, levels)
    return np.where(gaps < truncation.window, 1 / np.hypot(1, gaps / _MIXING), 0)


def _outer_spaces(training: Training, states: Eigenstates) -> dict[int, tuple[_Outer, Floats]]:
    """For each 2J, the whole outer space, and the snapshots' components in it."""
    centre, basis, low = training.region.centre, states.basis, states.vectors
    coefficients, offset = penalised(centre, training.wanted.host, states.penalty)
    zero = min(energies[0] for energies in states.energies.values())
    multiply = partial(basis.apply, basis.operator(coefficients, zero + offset))
    diagonal = basis.approximate_diagonal(coefficients)

    # Oᵢ|a⟩, with shape (low states, parameters, dimension).
    driven = {
        j: np.zeros((v.shape[1], len(centre.values), len(v)), np.float32) for j, v in low.items()
    }
    for i, products in basis.apply_each(low, centre.operators(training.wanted.host.mass)):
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
    spaces: dict[int, tuple[_Outer, Floats]] = {}
    for two_j, product in multiply(spans).items():
        energies, mixing = np.linalg.eigh((spans[two_j].T @ product).astype(float))
        outer = spans.pop(two_j) @ mixing.astype(np.float32)
        coupling = (driven.pop(two_j) @ outer).transpose(1, 2, 0).astype(float)
        spaces[two_j] = _Outer(outer, energies + zero, coupling), outer.T @ snapshots[two_j]
    return spaces


def _response(
    training: Training, two_j: int, energies: Floats, low: Floats, diagonal: Floats, driven: Floats
) -> Response:
    """Set up (H − E_a) x = Q δH |a⟩ for those directions δH of the region that move state a."""
    levels, lost = training.wanted.counts[two_j], training.truncation.lost
    # Conjugate gradients need H − E > 0, also if the low states hold only part of a degenerate set.
    unperturbed = np.minimum(unperturbed_energies(energies, levels), energies[-1] - MIN_GAP)
    weights = _weights(energies, levels, training.truncation)
    sources, targets = [], []
    for state in np.flatnonzero(weights):
        rows = (weights[state] * training.region.axes.T).astype(np.float32) @ driven[state]
        rows -= rows @ low @ low.T
        scaled = rows * preconditioner(diagonal, unperturbed[[state]]).T
        strengths, directions = np.linalg.eigh((scaled @ rows.T).astype(float))
        kept = np.cumsum(strengths) > lost / 2
        sources.append(directions[:, kept].T.astype(np.float32) @ rows)
        targets += [unperturbed[state]] * np.count_nonzero(kept)
    columns = np.ascontiguousarray(np.vstack(sources).T)
    return Response(low, diagonal, np.array(targets), columns, lost / 25)


def _snapshots(training: Training, states: Eigenstates) -> Vectors:
    """Exact eigenvectors at seeded draws, scaled so that their sum of squares is a mean."""
    count = training.truncation.snapshots
    found = {two_j: [vectors[:, :0]] for two_j, vectors in states.vectors.items()}
    draws = training.region.draw(count, np.random.default_rng(count))
    for moved in _solves(training, states, draws):
        for two_j, vectors in moved.vectors.items():
            low = states.vectors[two_j]
            found[two_j].append((vectors - low @ (low.T @ vectors)) / np.float32(count**0.5))
    return {two_j: np.hstack(parts) for two_j, parts in found.items()}


def _solves(training: Training, states: Eigenstates, draws: Floats) -> Iterator[Eigenstates]:
    for values in draws:
        interaction = training.region.centre.with_values(values)
        yield solve(interaction, training.wanted, tolerance=ENERGY_RESIDUAL, near=states)


def _compress(outer: _Outer, columns: Floats, top: float, allowed: float) -> tuple[Floats, _Outer]:
    """The fewest vectors that leave out no more than `allowed` of the columns' ⟨H − top⟩, and their
    components in the outer space."""
    metric = np.sqrt(np.maximum(outer.energies - top, MIN_GAP))[:, None]
    strengths, directions = np.linalg.eigh((metric * columns) @ (metric * columns).T)
    span = np.linalg.qr(directions[:, np.cumsum(strengths) > allowed] / metric)[0]
    energies, mixing = np.linalg.eigh(span.T * outer.energies @ span)
    span = span @ mixing
    return span, _Outer(outer.vectors @ span.astype(np.float32), energies, span.T @ outer.coupling)
