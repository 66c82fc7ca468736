"""The outer space of `training`: the span of the low states' response vectors,

    (H(λ₀) − E_a) |x⟩ = Q δH |a⟩,

for those directions δH of the region that move state a most. They are the principal components of
⟨a|δH Q D⁻¹ Q δH′|a⟩, where D is roughly the diagonal of H − E_a.

Oᵢ|a⟩ is held for only as many parameters at a time as fit a fixed number of bytes. One pass over
them finds the directions, from a short random sketch of each, and a second sums their sources.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.block import MIN_GAP
from bayes_sd.emulator.region import Region
from bayes_sd.shellmodel.eigen.davidson import orthonormalise
from bayes_sd.shellmodel.eigen.response import (
    Equations,
    preconditioner,
    shifted_hamiltonian,
    solve_responses,
)
from bayes_sd.shellmodel.eigen.solver import Eigenstates
from bayes_sd.shellmodel.jscheme.coupled import Vectors
from bayes_sd.shellmodel.simd import LANES

_BYTES_AT_ONCE = 2**27
_MOST_LOST = 0.01
"""Of a level's second-order energy. In a narrow region that is less than the cutoff allows.
It has a floor, since the responses in a block of low states alone are only rounding."""
_SKETCH = 4096
"""A sketch this long keeps the overlaps of a few hundred vectors to about a tenth."""
BySpin = Mapping[int, Floats]
Groups = Iterator[tuple[list[int], BySpin]]


class Outer(NamedTuple):
    """Vectors |q⟩ in which H(λ₀) is diagonal, and their ε_q in MeV.

    `columns` are the weighted responses and the snapshots, as components along them.
    `second_order` is the responses' ⟨x|H − E|x⟩, in MeV.
    """

    vectors: Floats
    energies: Floats
    columns: Floats
    second_order: float


def outer_spaces(
    region: Region,
    states: Eigenstates,
    energies: BySpin,
    weights: BySpin,
    lost: float,
    snapshots: Vectors,
) -> dict[int, Outer]:
    """For each 2J, given the E_a and the weight of each low state. A state may lose a second-order
    energy of `lost` MeV."""
    low, eigenvalues = states.vectors, states.with_lawson
    zero = min(own[0] for own in eigenvalues.values())
    multiply, diagonal = shifted_hamiltonian(region.centre, states, zero)
    # Conjugate gradients need H − E > 0, also if the low states hold only part of a degenerate set.
    targets = {j: np.minimum(energies[j], eigenvalues[j][-1] - MIN_GAP) - zero for j in low}
    equations = _equations(region, states, diagonal, targets, weights, lost)
    solve_responses(equations, multiply, lost / 25)

    levels = {j: own.energies for j, own in equations.items()}
    spans, columns = {}, {}
    for two_j in low:
        found = np.vstack([equations.pop(two_j).sources.T, snapshots[two_j].T]).T
        spans[two_j] = orthonormalise(found, low[two_j])
        columns[two_j] = spans[two_j].T @ found
    spaces = {}
    for two_j, matrix in _projected(multiply, spans).items():
        above, mixing = np.linalg.eigh(matrix)
        own = mixing.T @ columns[two_j]
        energy = np.sum(own[:, : len(levels[two_j])] ** 2 * (above[:, None] - levels[two_j]))
        vectors = (mixing.T.astype(np.float32) @ spans.pop(two_j).T).T
        spaces[two_j] = Outer(vectors, above + zero, own, float(energy))
    return spaces


def _equations(
    region: Region,
    states: Eigenstates,
    diagonal: BySpin,
    energies: BySpin,
    weights: BySpin,
    lost: float,
) -> dict[int, Equations]:
    """With the strongest sources first, so that those solved together take as many steps."""
    moved = {j: np.flatnonzero(own) for j, own in weights.items()}
    driven = _driven(region, states, {j: states.vectors[j][:, own] for j, own in moved.items()})
    roots = {j: np.sqrt(preconditioner(diagonal[j], energies[j][own])) for j, own in moved.items()}
    sketches = {
        j: np.zeros((len(own), len(region.axes), min(len(diagonal[j]), _SKETCH)), np.float32)
        for j, own in moved.items()
    }
    for part, rows in driven():
        for two_j, own in rows.items():
            sketches[two_j][:, part] = _sketch(own, roots[two_j])

    mixing, places, equations = {}, {}, {}
    for j, which in moved.items():
        strengths, owners, largest = [], [], 0.0
        for k, sketch in enumerate(sketches.pop(j)):
            axes = weights[j][which[k]] * region.axes
            values, directions = np.linalg.eigh(axes.T @ (sketch @ sketch.T) @ axes)
            largest = max(largest, values.sum())
            kept = np.cumsum(values) > np.clip(_MOST_LOST * largest, lost / 50, lost / 2)
            mixing[j, k] = (axes @ directions[:, kept]).T.astype(np.float32)
            strengths += values[kept].tolist()
            owners += [k] * np.count_nonzero(kept)
        places[j] = np.array(owners, int)[np.argsort(strengths)[::-1]]
        sources = np.zeros((len(owners), len(diagonal[j])), np.float32).T
        equations[j] = Equations(
            states.vectors[j], diagonal[j], energies[j][which[places[j]]], sources
        )
    for part, rows in driven():
        for (j, k), matrix in mixing.items():
            equations[j].sources.T[places[j] == k] += matrix[::-1, part] @ rows[j][k]
    return equations


def in_groups(each: Iterator[tuple[int, Vectors]], like: Vectors, count: int) -> Groups:
    """From `apply_each`, `count` operators at a time: their numbers, and the products with those
    first columns that `like` has, with the axes (column, operator, dimension).

    The next group overwrites them.
    """
    rows = {j: np.empty((v.shape[1], count, len(v)), np.float32) for j, v in like.items()}
    while True:
        numbers = []
        for k, (i, products) in enumerate(islice(each, count)):
            numbers.append(i)
            for two_j, own in rows.items():
                own[:, k] = products[two_j].T[: len(own)]
        if not numbers:
            return
        yield numbers, {two_j: own[:, : len(numbers)] for two_j, own in rows.items()}


def _driven(region: Region, states: Eigenstates, vectors: Vectors) -> Callable[[], Groups]:
    """A function that goes through Q Oᵢ|a⟩, with the axes (a, some i, dimension)."""
    operators = region.centre.operators(states.basis.nucleus.mass)
    # A parameter that the region holds moves nothing.
    operators = operators * region.axes.any(axis=1, keepdims=True)
    count = max(_BYTES_AT_ONCE // sum(own.nbytes for own in vectors.values()), LANES)

    def groups() -> Groups:
        each = states.basis.apply_each(vectors, operators)
        for numbers, rows in in_groups(each, vectors, min(count, len(operators))):
            for two_j, low in states.vectors.items():
                for own in rows[two_j]:
                    own -= own @ low @ low.T
            yield numbers, rows

    return partial(iter, list(groups())) if count >= len(operators) else groups


def _sketch(rows: Floats, factors: Floats) -> Floats:
    """Of rows[a, i] × factors[a]: their elements get random signs, and are summed in few bins."""
    size = rows.shape[2]
    factors = factors * np.random.default_rng(size).choice(np.array([-1, 1], np.float32), size)
    sketch = np.zeros((*rows.shape[:2], min(size, _SKETCH)), np.float32)
    for first in range(0, size, _SKETCH):
        part = slice(first, first + _SKETCH)
        sketch[..., : size - first] += rows[..., part] * factors[:, None, part]
    return sketch


def _projected(multiply: Callable[[Vectors], Vectors], spans: Vectors) -> dict[int, Floats]:
    """The lower triangle of H in each span."""
    matrices: dict[int, Floats] = {j: np.zeros((v.shape[1],) * 2) for j, v in spans.items()}
    for first in range(0, max(map(len, matrices.values())), 4 * LANES):
        part = slice(first, first + 4 * LANES)
        for two_j, products in multiply({j: own[:, part] for j, own in spans.items()}).items():
            matrices[two_j][first:, part] = spans[two_j][:, first:].T @ products
    return matrices
