"""The strength function of a charge-exchange operator O, and how it moves with the interaction.

For each final J, the daughter's H(λ) is projected on a small basis: its lowest states, and the
Lanczos vectors Hⁿ O|i⟩. The eigenstates there, with their amplitudes ⟨f‖O‖i⟩, give any sum
Σ_f F(E_f) |⟨f‖O‖i⟩|² in which F is a polynomial of degree under twice the number of steps. The low
ones are true states, and each high one stands for many.

The derivative of such a sum by λ involves the same Lanczos vectors alone. So with the first-order
change of |i⟩, the one basis that is built at the centre is exact to first order in λ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.shellmodel.angular import triangle
from bayes_sd.shellmodel.counting import allowed_spins, count_states
from bayes_sd.shellmodel.eigen.davidson import orthonormalise
from bayes_sd.shellmodel.eigen.limits import memory_needed, require_room
from bayes_sd.shellmodel.eigen.response import Equations, solve_responses
from bayes_sd.shellmodel.eigen.solver import Block, Wanted, penalised, project_operators, solve
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis, Vectors
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.exchange import exchanged, in_own_nucleus
from bayes_sd.tasks import Runner

NAMED_STATES, LANCZOS_STEPS = 6, 42
"""For each J. The named states are solved for one by one, at the daughter's lowest isospin."""
_RESPONSE_TOLERANCE = 1e-5  # MeV⁻¹, as the sources are those of a unit change in each parameter


class Lines(NamedTuple):
    """The final states of one J in each draw: the named ones by rank, and then the others.

    Attributes:
        energies: from the core in MeV, shape (draws, lines).
        amplitudes: ⟨f‖o‖i⟩ of each operator, shape (operators, draws, lines).
        named: the states that the first lines are.
    """

    two_j: int
    energies: Floats
    amplitudes: Floats
    named: Sequence[State]


def final_spins(space: ValenceSpace, parent: State, daughter: Nucleus, rank: int) -> list[int]:
    return [
        j
        for j in allowed_spins(space, daughter, parent.parity)
        if triangle(parent.two_j, 2 * rank, j)
    ]


@dataclass(frozen=True, eq=False)
class StrengthFunction:
    """From `parent` to every state of `daughter`. The first operator starts the Lanczos vectors,
    so the others must be small corrections to it. Without `slopes` it holds at the centre alone."""

    centre: Interaction
    parent: State
    daughter: Nucleus
    operators: Sequence[OneBodyOperator]
    slopes: bool = True

    @property
    def memory(self) -> int:
        hosts = (self.parent.host, self.daughter)
        return max(memory_needed(self.centre.space, h, NAMED_STATES + LANCZOS_STEPS) for h in hosts)

    def lines(self, draws: Floats, runner: Runner, *, exact: bool) -> list[Lines]:
        """For draws of λ, shape (draws, parameters). If `exact`, each gets a basis of its own."""
        for nucleus in (self.parent.host, self.daughter):
            require_room(self.centre, nucleus, NAMED_STATES + LANCZOS_STEPS, self.parent.parity)
        if not final_spins(self.centre.space, self.parent, self.daughter, self.operators[0].rank):
            return []
        own = self._neutron_rich()
        if exact:
            tasks = [replace(own, centre=own.centre.with_values(d), slopes=False) for d in draws]
            steps = np.ones((1, 1))
        else:
            tasks, steps = [own], np.column_stack([np.ones(len(draws)), draws - own.centre.values])
        records = runner.remembered(_strength_function, tasks, "Finding strength functions")
        found, space = [], self.centre.space
        for two_j in final_spins(space, self.parent, self.daughter, self.operators[0].rank):
            named = self.named(two_j)
            parts = [_diagonalised(record, two_j, len(named), steps) for record in records]
            energies, amplitudes = (np.concatenate(p, axis=-2) for p in zip(*parts, strict=True))
            found.append(Lines(two_j, energies, amplitudes, named))
        return found

    def named(self, two_j: int) -> list[State]:
        space, parity = self.centre.space, self.parent.parity
        two_t = self.centre.lowest_two_t(self.daughter)
        count = min(NAMED_STATES, count_states(space, self.daughter, two_j, parity, two_t))
        return [space.state(self.daughter, two_j, two_t, k + 1, parity) for k in range(count)]

    def _neutron_rich(self) -> Self:
        """This or, with isospin, its mirror, which has the same lines."""
        nuclei = (self.parent.nucleus, self.daughter)
        is_rich = [n.neutrons for n in nuclei] >= [n.protons for n in nuclei]
        if is_rich or not self.centre.conserves_isospin:
            return self
        parent = replace(self.parent, nucleus=self.parent.nucleus.mirror)
        return replace(self, parent=parent, daughter=self.daughter.mirror)


def _diagonalised(record: Record, two_j: int, named: int, steps: Floats) -> tuple[Floats, Floats]:
    """The energies and amplitudes of `Lines`. Each row of `steps` is 1, and then λ − centre."""
    energies, vectors = np.linalg.eigh(np.tensordot(steps, record[f"{two_j}/matrices"], 1))
    norms = np.sqrt(np.sum(steps @ record["overlaps"] * steps, axis=1, keepdims=True))
    doorways = np.einsum("oak,dk->oda", record[f"{two_j}/doorways"], steps / norms)
    amplitudes = np.einsum("oda,daf->odf", doorways, vectors)
    # The basis starts with the named states. Their lines are those that lie most within them.
    weights = np.sum(vectors[:, :named] ** 2, axis=1)
    order = np.argsort(np.argsort(np.argsort(-weights)) >= named, kind="stable")
    # A basis that closes early is filled with empty lines, so that all draws have as many.
    filling = ((0, 0), (0, named + LANCZOS_STEPS - energies.shape[1]))
    return (
        np.pad(np.take_along_axis(energies, order, 1), filling, constant_values=np.inf),
        np.pad(np.take_along_axis(amplitudes, order[None], 2), ((0, 0), *filling)),
    )


def _strength_function(task: StrengthFunction) -> Record:
    """The first axis of `matrices`, the last of `doorways` and both of the parent's `overlaps` hold
    the value at the centre, and then its slope by each parameter."""
    centre, daughter, space = task.centre, task.daughter, task.centre.space
    parity = task.parent.parity
    columns = _parent_vectors(task)
    initial = in_own_nucleus(space, task.parent, columns)
    spins = final_spins(space, task.parent, daughter, task.operators[0].rank)
    doorways = {
        j: np.array(exchanged(initial, task.operators, Block(daughter, parity, j))) for j in spins
    }

    basis = CoupledBasis(space, daughter, parity, spins)
    counts = {j: count for j in spins if (count := len(task.named(j)))}
    low = solve(centre, Wanted(daughter, parity, counts)) if counts else None
    # Counting from a low state keeps the single-precision sums small.
    zero = min(float(own[0]) for own in low.energies.values()) if low else 0.0
    multiply = partial(basis.apply, basis.operator(penalised(centre, daughter, 0)[0], zero))
    named = {j: low.vectors[j] if low and j in counts else doorways[j][0, :, :0] for j in spins}
    vectors, products = _lanczos(multiply, named, {j: doorways[j][0, :, :1] for j in spins})
    slopes = (
        project_operators(basis, centre.operators(daughter.mass), vectors) if task.slopes else {}
    )
    record = {"overlaps": (columns.T @ columns).astype(float)}
    for j, own in vectors.items():
        matrix = (own.T @ products[j]).astype(float) + zero * np.eye(own.shape[1])
        record[f"{j}/matrices"] = np.array([(matrix + matrix.T) / 2, *slopes.get(j, ())])
        record[f"{j}/doorways"] = (own.T @ doorways[j]).astype(float)
    return record


def _lanczos(
    multiply: Callable[[Vectors], Vectors], named: Vectors, starts: Vectors
) -> tuple[Vectors, Vectors]:
    """For each 2J, the named states and then the Lanczos vectors, and H times them all."""
    sizes = {j: own.shape[1] for j, own in named.items()}
    vectors, products = (
        {
            j: np.empty((sizes[j] + LANCZOS_STEPS, len(own)), np.float32).T
            for j, own in named.items()
        }
        for _ in range(2)
    )
    for j, product in multiply(named).items():
        vectors[j][:, : sizes[j]], products[j][:, : sizes[j]] = named[j], product
    latest = starts
    for _ in range(LANCZOS_STEPS):
        for _ in range(2):  # After one pass, the rounding would grow from step to step.
            latest = {j: orthonormalise(v, vectors[j][:, : sizes[j]]) for j, v in latest.items()}
        if not (new := {j: column for j, column in latest.items() if column.size}):
            break
        latest = multiply(new)
        for j, column in new.items():
            vectors[j][:, sizes[j]], products[j][:, sizes[j]] = column[:, 0], latest[j][:, 0]
            sizes[j] += 1
    return (
        {j: vectors[j][:, :size] for j, size in sizes.items()},
        {j: products[j][:, :size] for j, size in sizes.items()},
    )


def _parent_vectors(task: StrengthFunction) -> Floats:
    """|i⟩ in its host and, for slopes, each ∂|i⟩/∂λ_k = −(H − E)⁻¹ ∂H/∂λ_k |i⟩."""
    centre, host, two_j = task.centre, task.parent.host, task.parent.two_j
    solved = solve(centre, Wanted(host, task.parent.parity, {two_j: task.parent.rank}))
    basis, low, energy = solved.basis, solved.vectors[two_j], solved.energies[two_j][-1]
    if not task.slopes:
        return low[:, -1:]
    sources = np.zeros((len(low), len(centre.values)), np.float32)
    for k, product in basis.apply_each({two_j: low[:, -1:]}, centre.operators(host.mass)):
        sources[:, k] = product[two_j][:, 0]

    coefficients, offset = penalised(centre, host, solved.penalty)
    shift = offset + energy
    multiply = partial(basis.apply, basis.operator(coefficients, shift))
    diagonal = basis.approximate_diagonal(coefficients)[two_j] - shift
    above = sources - low @ (low.T @ sources)
    # The penalty on higher isospins changes nothing, as the sources have the parent's.
    equations = Equations(low, diagonal, np.zeros(above.shape[1]), above)
    solve_responses({two_j: equations}, multiply, _RESPONSE_TOLERANCE)
    responses = orthonormalise(above, low)
    span = np.hstack([low[:, :-1], responses])
    if not span.size:
        return np.hstack([low[:, -1:], 0 * sources])
    mixing = np.linalg.solve(span.T @ multiply({two_j: span})[two_j], span.T @ sources)
    return np.hstack([low[:, -1:], -span @ mixing])
