"""First-order response vectors: the directions in which wave functions move as λ changes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.eigen.solver import Eigenstates, penalised
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.jscheme.coupled import Vectors
from bayes_sd.shellmodel.simd import LANES

_MAX_ITERATIONS = 60


class Equations(NamedTuple):
    """(H − E) x = b for each column b of `sources`, orthogonal to the `low` states.

    Each column has its own of the `energies`, which lies below every state that is not in `low`.
    `diagonal` is roughly that of H.
    """

    low: Floats
    diagonal: Floats
    energies: Floats
    sources: Floats


class _ConjugateGradients:
    """For some of the columns, whose solutions take the place of their sources."""

    def __init__(self, equations: Equations, part: slice, tolerance: float) -> None:
        self._low, self._tolerance = equations.low, tolerance
        self._solutions = equations.sources[:, part]
        self._energies = equations.energies[part].astype(np.float32)
        self._places = np.arange(len(self._energies))
        # Each vector is a row here, so that NumPy's inner loops are long.
        self._inverse = preconditioner(equations.diagonal, self._energies)
        self._residual = self._solutions.T.copy()
        self._solutions[:] = 0
        self.direction, self._norm = self._precondition()

    def step(self, product: Floats) -> None:
        """Advance, given H times `direction`."""
        product -= self._energies[:, None] * self.direction
        length = self._norm / np.maximum(np.vecdot(self.direction, product), 1e-30)
        self._solutions.T[self._places] += length[:, None] * self.direction
        self._residual -= length[:, None] * product
        going = length * self._norm > self._tolerance
        if not going.all():
            self._places, self._energies = self._places[going], self._energies[going]
            self._residual, self._inverse = self._residual[going], self._inverse[going]
            self.direction, self._norm = self.direction[going], self._norm[going]
        improved, norm = self._precondition()
        self.direction *= (norm / self._norm)[:, None]
        self.direction += improved
        self._norm = norm

    def _precondition(self) -> tuple[Floats, Floats]:
        improved = self._residual * self._inverse
        improved -= improved @ self._low @ self._low.T
        return improved, np.vecdot(improved, self._residual)


def shifted_hamiltonian(
    interaction: Interaction, states: Eigenstates, zero: float
) -> tuple[Callable[[Vectors], Vectors], dict[int, Floats]]:
    """The product with H − zero, and roughly its diagonal, for the H that `states` belong to."""
    basis = states.basis
    coefficients, offset = penalised(interaction, basis.nucleus, states.penalty)
    diagonal = basis.approximate_diagonal(coefficients)
    multiply = partial(basis.apply, basis.operator(coefficients, zero + offset))
    return multiply, {two_j: own - zero - offset for two_j, own in diagonal.items()}


def preconditioner(diagonal: Floats, energies: Floats) -> Floats:
    """Roughly 1/(H − E), shape (energies, dimension)."""
    return 1 / np.maximum(np.subtract(diagonal, energies[:, None], dtype=np.float32), 2)


def solve_responses(
    equations: Mapping[int, Equations], multiply: Callable[[Vectors], Vectors], tolerance: float
) -> None:
    """Replace each source b by its solution x, for all J in step.

    A column is finished once a step adds less than `tolerance` to b·x, its second-order energy in
    MeV. One that stops early only makes a poorer basis, which is measured.
    """
    for first in range(0, max(len(own.energies) for own in equations.values()), LANES):
        part = slice(first, first + LANES)
        solvers = {j: _ConjugateGradients(own, part, tolerance) for j, own in equations.items()}
        for _ in range(_MAX_ITERATIONS):
            pending = {j: own.direction.T for j, own in solvers.items() if len(own.direction)}
            if not pending:
                break
            for two_j, product in multiply(pending).items():
                solvers[two_j].step(product.T)
