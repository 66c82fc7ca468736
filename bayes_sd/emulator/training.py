"""Training the emulator of one nucleus: choosing a small basis, and projecting H onto it.

At λ = λ₀ + δ, an eigenstate |a⟩ of H(λ₀) becomes, to first order,

    |a⟩ + Σᵢ δᵢ |x_ai⟩,    (H(λ₀) − E_a) |x_ai⟩ = −Q Oᵢ |a⟩.

The *low states* are the wanted levels and a few buffer states above them, and Q projects them out.
The *response vectors* x, with exact eigenvectors at a few draws once a basis has had to grow, span
the *outer space*. Its eigenstates |q⟩ have the energies ε_q, so that

    |x_ai⟩ = Σ_q |q⟩⟨q|Oᵢ|a⟩ / (E_a − ε_q).

The basis is the low states, and the part of the outer space that carries most of the second-order
energy ⟨x|H − E|x⟩ over the region. What it drops is kept by perturbation theory: at second order in
the energies, and as the `dropped` response, at first order, in transition densities.

Projecting takes one product for each Oᵢ and each 16 vectors, so it is done only for the low states
and the *leading* outer vectors. Among the remaining ones, whose couplings enter an energy at third
order and with two small amplitudes, each Oᵢ is taken to be its mean over the leading ones.

The states that the basis lacks also lower its outer states: see `push.py`.

With a Lawson term, H includes it throughout. It is taken off the levels at the end.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayes_sd.arrays import Floats
from bayes_sd.emulator.block import (
    MIN_GAP,
    ReducedBlock,
    second_order,
    unperturbed_energies,
    upper_triangle,
    weightiest_directions,
)
from bayes_sd.emulator.push import fourth_order, pushed
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.responses import Outer, in_groups, outer_spaces
from bayes_sd.shellmodel.counting import count_states, dimension
from bayes_sd.shellmodel.eigen.derivatives import lawson_slopes
from bayes_sd.shellmodel.eigen.solver import (
    ENERGY_RESIDUAL,
    Eigenstates,
    Wanted,
    solve,
)
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.jscheme.coupled import Vectors
from bayes_sd.shellmodel.simd import LANES

_MIXING = 0.2
"""MeV: about the coupling that a draw puts between neighbouring states."""


@dataclass(frozen=True)
class Cutoff:
    """Where a basis is cut off. Energies are MeV, and means over the region.

    Attributes:
        buffer: exact states kept above the wanted levels.
        window: a buffer state this close above the last level gets response vectors of its own.
        pair_window: low states this close to each other are also coupled at second order.
        dropped: the second-order energy per level that the basis may leave to perturbation theory.
        lost: the second-order energy per level that the response solves may miss altogether.
        trailing: the second-order energy beyond the leading vectors, in units of the dropped one.
        snapshots: draws whose exact eigenvectors join the response vectors.
        residual: |(H − E)|a⟩| of the low states.
        push_draws: exact solves that the push is fitted to, in a wide region.
    """

    buffer: int = 2
    window: float = 1.5
    pair_window: float = 2.0
    dropped: float = 3e-3
    lost: float = 2e-4
    snapshots: int = 0
    residual: float = 3e-3
    trailing: float = 4.0
    push_draws: int = 3

    def grown(self, times: int = 1) -> "Cutoff":
        if not times:
            return self
        snapshots = 2 * self.snapshots + 12 if self.dropped < 2e-3 else 0
        return Cutoff(
            self.buffer + 1,
            self.window + (1.5 if self.snapshots else 0.5),
            self.pair_window,
            self.dropped / 3,
            self.lost / 2,
            snapshots,
            self.residual,
            1.0,
            16 if snapshots else self.push_draws,
        ).grown(times - 1)


class Cutoffs(NamedTuple):
    """Densities need more than energies, since what a basis loses enters them at first order."""

    for_energies: Cutoff
    for_densities: Cutoff


@dataclass(frozen=True, eq=False)
class Training:
    """Everything that one nucleus's emulator depends on."""

    region: Region
    wanted: Wanted
    cutoff: Cutoff


class Basis(NamedTuple):
    """One J's block and its basis `vectors`, with shape (dimension, size).

    The part of x_ai that they lack is outer @ dropped[a], for each wanted level a. Those have the
    shapes (dimension, outer) and (levels, outer, parameters).
    """

    block: ReducedBlock
    vectors: Floats
    outer: Floats
    dropped: Floats


def require_room_to_train(interaction: Interaction, wanted: Wanted) -> None:
    wanted.require_room(interaction, _response_bytes(interaction, wanted))


def memory_to_train(interaction: Interaction, wanted: Wanted) -> int:
    return wanted.memory(interaction.space) + _response_bytes(interaction, wanted)


def _response_bytes(interaction: Interaction, wanted: Wanted) -> int:
    """A level has a float32 response for about every other parameter, in up to three copies."""
    space, (host, parity, counts) = interaction.space, wanted
    amplitudes = sum(count_states(space, host, j, parity) * n for j, n in counts.items())
    return 6 * len(interaction.values) * amplitudes + 1000 * dimension(space, host, parity=parity)


def train(training: Training) -> dict[int, Basis]:
    """The basis of each 2J."""
    centre, counts = training.region.centre, training.wanted.counts
    cutoff = training.cutoff
    require_room_to_train(centre, training.wanted)
    states = solve(centre, _with_buffer(training), tolerance=cutoff.residual)
    states.require_physical(counts)
    low = states.with_lawson
    energies = {j: unperturbed_energies(low[j], n) for j, n in counts.items()}
    weights = {j: _weights(low[j], n, cutoff) for j, n in counts.items()}
    outer = outer_spaces(
        training.region, states, energies, weights, cutoff.lost, _snapshots(training, states)
    )
    kept = {j: _compress(outer[j], low[j][n - 1], n, cutoff) for j, n in counts.items()}
    projected = _project(centre, states, outer, kept)
    bases = {
        j: _basis(states, j, n, outer[j], kept[j][0], *projected[j], weights[j], cutoff)
        for j, n in counts.items()
    }
    if centre.space.lawson:
        for j, slopes in lawson_slopes(centre, states, _MIXING).items():
            block = _without_lawson(bases[j].block, states.energies[j], slopes)
            bases[j] = bases[j]._replace(block=block)
    blocks = {two_j: basis.block for two_j, basis in bases.items()}
    exact = partial(_levels_at, training, states, bases)
    blocks = pushed(
        blocks, training.region, exact, cutoff.push_draws, has_snapshots=bool(cutoff.snapshots)
    )
    return {two_j: basis._replace(block=blocks[two_j]) for two_j, basis in bases.items()}


def _without_lawson(block: ReducedBlock, energies: Floats, slopes: Floats) -> ReducedBlock:
    """With the levels at these energies, and these further slopes. The states above them move with
    the last level, so that a spurious one stays out of the way."""
    level = np.minimum(np.arange(block.size), block.levels - 1)
    rows, columns = upper_triangle(block.size)
    operators = block.operators.copy()
    operators[rows == columns] += slopes[level]
    moved = block.energies + energies[level] - block.energies[level]
    return replace(block, energies=moved, operators=operators)


def _levels_at(
    training: Training,
    states: Eigenstates,
    bases: Mapping[int, Basis],
    values: Floats,
    guesses: Mapping[int, Floats],
) -> dict[int, Floats]:
    """Exact energies, from guesses of the eigenvectors within the bases."""
    start = {j: own.vectors @ guesses[j].astype(np.float32) for j, own in bases.items()}
    return _solve_at(training, values, replace(states, with_buffer=start)).energies


def _with_buffer(training: Training) -> Wanted:
    centre, (host, parity, counts) = training.region.centre, training.wanted
    two_t = centre.lowest_two_t(host)
    more = {
        j: min(levels + training.cutoff.buffer, count_states(centre.space, host, j, parity, two_t))
        for j, levels in counts.items()
    }
    return Wanted(host, parity, more)


def _weights(low: Floats, levels: int, cutoff: Cutoff) -> Floats:
    """How much each low state's response counts: 1 for a level, and for a buffer state roughly its
    amplitude in the last level, or 0 if it is far."""
    gaps = low - unperturbed_energies(low, levels)
    return np.where(gaps < cutoff.window, 1 / np.hypot(1, gaps / _MIXING), 0)


def _snapshots(training: Training, states: Eigenstates) -> Vectors:
    """Exact eigenvectors at seeded draws, scaled so that their sum of squares is a mean."""
    count = training.cutoff.snapshots
    found = {two_j: [vectors[:, :0]] for two_j, vectors in states.vectors.items()}
    for values in training.region.draw(count, np.random.default_rng(count)):
        for two_j, vectors in _solve_at(training, values, states).vectors.items():
            low = states.vectors[two_j]
            found[two_j].append((vectors - low @ (low.T @ vectors)) / np.float32(count**0.5))
    return {two_j: np.hstack(parts) for two_j, parts in found.items()}


def _solve_at(training: Training, values: Floats, near: Eigenstates) -> Eigenstates:
    interaction = training.region.centre.with_values(values)
    return solve(interaction, training.wanted, tolerance=ENERGY_RESIDUAL, near=near)


def _compress(outer: Outer, top: float, levels: int, cutoff: Cutoff) -> tuple[Floats, int]:
    """The outer vectors that the basis keeps, as orthonormal columns in the outer space with the
    weightiest first, and how many of them lead."""
    fourth = fourth_order(outer.second_order / levels)
    # What is far below the fourth order, which only snapshots mend, is not worth a vector.
    allowed = levels * max(cutoff.dropped, fourth / (20 + cutoff.snapshots / 4))
    strengths, directions = weightiest_directions(outer.columns, outer.energies - top)
    beyond = np.cumsum(strengths)
    span = np.linalg.qr(directions[:, beyond > allowed][:, ::-1])[0]
    # Where the second order is large, so is the fourth, which hides what trailing vectors lose.
    unit = allowed if cutoff.snapshots else max(allowed, outer.second_order / 20)
    return span, int(np.count_nonzero(beyond > cutoff.trailing * unit))


def _project(
    centre: Interaction,
    states: Eigenstates,
    outer: Mapping[int, Outer],
    kept: Mapping[int, tuple[Floats, int]],
) -> dict[int, tuple[Floats, Floats]]:
    """For each 2J, Oᵢ among the low states and the kept vectors, and ⟨q|Oᵢ|a⟩ for the whole outer
    space, with the axes (i, q, a)."""
    low, operators = states.vectors, centre.operators(states.basis.nucleus.mass)
    bras = {
        j: np.vstack([low[j].T, kept[j][0].T.astype(np.float32) @ outer[j].vectors.T]).T
        for j in low
    }
    widths = {j: low[j].shape[1] + max(kept[j][1], 1) for j in low}
    matrices = {j: np.zeros((len(operators), *(own.shape[1],) * 2)) for j, own in bras.items()}
    coupling = {j: np.zeros((len(operators), len(outer[j].energies), low[j].shape[1])) for j in low}
    kets = {j: own[:, : widths[j]] for j, own in bras.items()}

    def projected() -> Iterator[tuple[int, Vectors]]:
        for i, products in states.basis.apply_each(kets, operators):
            for j, own in products.items():
                matrices[j][i, :, : widths[j]] = bras[j].T @ own
            yield i, products

    # The outer vectors are many, so they are read once for a group of operators.
    for numbers, rows in in_groups(projected(), low, LANES):
        for j, own in rows.items():
            overlaps = own.reshape(-1, own.shape[2]) @ outer[j].vectors
            coupling[j][numbers] = np.moveaxis(overlaps.reshape(*own.shape[:2], -1), 0, -1)
    for j, own in matrices.items():
        width = widths[j]
        own[:, :width, width:] = own[:, width:, :width].swapaxes(1, 2)
        if len(trailing := np.arange(width, own.shape[1])):
            mean = own.diagonal(0, 1, 2)[:, low[j].shape[1] : width].mean(axis=1)
            own[:, trailing, trailing] = mean[:, None]
    return {j: (matrices[j], coupling[j]) for j in low}


def _basis(
    states: Eigenstates,
    two_j: int,
    levels: int,
    outer: Outer,
    span: Floats,
    operators: Floats,
    coupling: Floats,
    weights: Floats,
    cutoff: Cutoff,
) -> Basis:
    """Turn the kept vectors so that H(λ₀) is diagonal, and add what the rest gives."""
    low = states.with_lawson[two_j]
    unperturbed = unperturbed_energies(low, levels)
    kept, mixing = np.linalg.eigh(span.T * outer.energies @ span)
    span, turn = span @ mixing, linalg.block_diag(np.eye(len(low)), mixing)
    packed = (turn.T @ operators @ turn)[:, *upper_triangle(len(turn))].T

    a, b = np.triu_indices(len(low))
    pairs = np.column_stack([a, b])[(weights[a] > 0) & (low[b] - low[a] < cutoff.pair_window)]
    spaces = ((coupling, outer.energies), (span.T @ coupling, kept))
    of_whole, of_kept = (second_order(own, above, unperturbed, pairs) for own, above in spaces)
    whole, inside = (
        -own[..., :levels] / np.maximum(above[:, None] - unperturbed[:levels], MIN_GAP)
        for own, above in spaces
    )
    packed = np.ascontiguousarray(packed, np.float32)
    level_form = of_whole[(pairs[:, 0] == pairs[:, 1]) & (pairs[:, 0] < levels)].mean(axis=0)
    block = ReducedBlock(
        np.r_[low, kept], packed, pairs, of_whole - of_kept, level_form, 0.0, levels, len(low)
    )
    vectors = np.hstack([states.vectors[two_j], outer.vectors @ span.astype(np.float32)])
    return Basis(block, vectors, outer.vectors, (whole - span @ inside).T.astype(np.float32))
