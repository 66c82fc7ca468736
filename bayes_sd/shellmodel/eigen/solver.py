"""The lowest states of a nucleus with given J and parity, and their expectation values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.shellmodel.centre_of_mass import MAX_CONTAMINATION, centre_of_mass
from bayes_sd.shellmodel.eigen.davidson import (
    BUFFER_STATES,
    Goals,
    Search,
    begin_searches,
    converge,
)
from bayes_sd.shellmodel.eigen.limits import memory_needed, require_room
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis, Vectors
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_parity, format_spin
from bayes_sd.shellmodel.simd import LANES
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import isospin_squared, to_proton_neutron

ENERGY_RESIDUAL = 1e-2
"""In MeV. An energy's error is second order in the residual: this gives about 2e-5 MeV."""
VECTOR_RESIDUAL = 1e-3
"""For derivatives and transitions, whose error is first order. So is that of a Lawson term."""


class Block(NamedTuple):
    """The states that one Hamiltonian matrix holds. With isospin, the host's lowest T alone."""

    host: Nucleus
    parity: int
    two_j: int

    @classmethod
    def of(cls, state: State) -> "Block":
        return cls(state.host, state.parity, state.two_j)

    def __str__(self) -> str:
        return f"{self.host} {format_spin(self.two_j)}{format_parity(self.parity)}"


class Wanted(NamedTuple):
    """What one solve finds: the lowest counts[2J] states of each J, which must exist."""

    host: Nucleus
    parity: int
    counts: Mapping[int, int]

    @property
    def blocks(self) -> list[Block]:
        return [Block(self.host, self.parity, two_j) for two_j in self.counts]

    def memory(self, space: ValenceSpace) -> int:
        return memory_needed(space, self.host, max(self.counts.values()), self.parity)

    def require_room(self, interaction: Interaction, further_bytes: int = 0) -> None:
        require_room(interaction, self.host, max(self.counts.values()), self.parity, further_bytes)


@dataclass(frozen=True, eq=False)
class Eigenstates:
    """For each 2J, energies in MeV, their vectors, and their `contamination` ⟨N_cm⟩.

    They are the lowest eigenstates of the `penalised` H, in its order. `with_buffer` adds the
    roughly converged states above them, to start a solve nearby.
    """

    basis: CoupledBasis
    energies: dict[int, Floats]
    vectors: dict[int, Floats]
    contamination: dict[int, Floats]
    with_buffer: dict[int, Floats]
    penalty: float

    @property
    def with_lawson(self) -> dict[int, Floats]:
        """The eigenvalues of H + β A N_cm, in MeV. Unlike the `energies`, they always ascend."""
        strength = self.basis.space.lawson * self.basis.nucleus.mass
        return {j: own + strength * self.contamination[j] for j, own in self.energies.items()}

    def require_physical(self, counts: Mapping[int, int] | None = None) -> None:
        """Refuse a partly spurious state, among the lowest counts[2J] if those are given."""
        space = self.basis.space
        is_by_hw = space.truncation.hw is not None and not space.truncation.limits
        for two_j, own in self.contamination.items():
            for rank in np.flatnonzero(own[: (counts or {}).get(two_j)] > MAX_CONTAMINATION)[:1]:
                block = Block(self.basis.nucleus, self.basis.mscheme.parity, two_j)
                raise InputError(
                    f"State {rank + 1} of {block} has {own[rank]:.2f} quanta of centre-of-mass "
                    f"motion in the {space}, so it is partly spurious. Leave it out"
                    f"{'' if is_by_hw else ', or truncate by --hw alone'}."
                )


def penalised(interaction: Interaction, nucleus: Nucleus, penalty: float) -> tuple[Floats, float]:
    """The coefficients of H + the Lawson term + penalty × T², and the last at the lowest T.

    The penalty lifts every higher isospin out of the way and leaves the lowest as it is.
    """
    space, coefficients = interaction.space, interaction.elements(nucleus.mass)
    if space.lawson:
        coefficients = coefficients + space.lawson * centre_of_mass(space.whole)
    if penalty:
        coefficients = coefficients + penalty * (to_proton_neutron(space) @ isospin_squared(space))
    t = nucleus.lowest_two_t / 2
    return coefficients, penalty * t * (t + 1)


def solve(
    interaction: Interaction,
    wanted: Wanted,
    *,
    tolerance: float = VECTOR_RESIDUAL,
    near: Eigenstates | None = None,
) -> Eigenstates:
    """With isospin, the states have T = |N − Z|/2. `near` gives start vectors."""
    (nucleus, parity, counts), space = wanted, interaction.space
    if near is None:
        wanted.require_room(interaction)
        basis = CoupledBasis(space, nucleus, parity, counts)
        # Odd-odd N = Z nuclei alone have their next isospin at the ground state.
        odd_odd = nucleus.lowest_two_t == 0 and nucleus.protons % 2
        has_isospins = interaction.conserves_isospin and not basis.mscheme.is_of_one_kind
        penalty = has_isospins * (6.0 if odd_odd else 4.0) / (nucleus.lowest_two_t + 2)
    else:
        basis, penalty = near.basis, near.penalty
    for _ in range(8):
        start = {} if near is None else near.with_buffer
        coefficients, offset = penalised(interaction, nucleus, penalty)
        widths = {two_j: count + BUFFER_STATES for two_j, count in counts.items()}
        searches, shift = begin_searches(basis.approximate_diagonal(coefficients), widths, start)
        few = sum(widths.values()) <= 2 * LANES
        multiply = partial(basis.apply, basis.operator(coefficients, shift, few=few))
        converge(
            searches, multiply, partial(_goals, searches, counts), residual_for(space, tolerance)
        )
        pairs = {two_j: searches.pop(two_j).eigenpairs(width) for two_j, width in widths.items()}
        vectors = {j: pairs[j][1][:, :count] for j, count in counts.items()}
        if not penalty or _has_lowest_isospin(basis, vectors):
            break
        penalty *= 2.5
    else:
        raise ConvergenceError(f"The states of {nucleus} could not be separated by isospin.")
    quanta = {j: own.diagonal() for j, own in centre_of_mass_quanta(basis, vectors).items()}
    lawson = space.lawson * nucleus.mass
    energies = {j: pairs[j][0][:n] + shift - offset - lawson * quanta[j] for j, n in counts.items()}
    return Eigenstates(basis, energies, vectors, quanta, {j: pairs[j][1] for j in counts}, penalty)


def residual_for(space: ValenceSpace, tolerance: float) -> float:
    return min(tolerance, VECTOR_RESIDUAL / 2) if space.lawson else tolerance


def centre_of_mass_quanta(basis: CoupledBasis, vectors: Vectors) -> dict[int, Floats]:
    """⟨a|N_cm|b⟩ for each 2J. Without a Lawson term it is not looked at, and given as 0."""
    if not basis.space.lawson or not vectors:
        return {two_j: np.zeros((own.shape[1],) * 2) for two_j, own in vectors.items()}
    operator = basis.operator(centre_of_mass(basis.space.whole) / basis.nucleus.mass, few=True)
    products = basis.apply(operator, vectors)
    return {two_j: (own.T @ products[two_j]).astype(float) for two_j, own in vectors.items()}


def expectations(states: Eigenstates, operators: Floats) -> dict[int, Floats]:
    """⟨ψ|O|ψ⟩ of operators in the proton-neutron form. For each 2J, shape (states, operators)."""
    terms = states.basis.terms_between(states.vectors, states.vectors)
    return {two_j: own @ operators.T for two_j, own in terms.items()}


def project_operators(
    basis: CoupledBasis, operators: Floats, vectors: Vectors
) -> dict[int, Floats]:
    """⟨a|O|b⟩ between the vectors of each 2J, shape (operators, vectors, vectors)."""
    matrices = {j: np.zeros((len(operators), *(v.shape[1],) * 2)) for j, v in vectors.items()}
    for i, products in basis.apply_each(vectors, operators):
        for two_j, columns in vectors.items():
            matrices[two_j][i] = columns.T @ products[two_j]
    return {two_j: (own + own.swapaxes(1, 2)) / 2 for two_j, own in matrices.items()}


def _goals(searches: Mapping[int, Search], counts: Mapping[int, int]) -> Goals:
    return {j: (n, float(searches[j].energies[:n][-1])) for j, n in counts.items()}


def _has_lowest_isospin(basis: CoupledBasis, vectors: Vectors) -> bool:
    t = basis.nucleus.lowest_two_t / 2
    products = basis.apply(basis.t_squared, vectors)
    highest = max(
        np.einsum("ij,ij->j", vectors[j], products[j], dtype=float).max() for j in vectors
    )
    return bool(highest < t * (t + 1) + 1e-2)
