"""Second derivatives of the levels from exact solves a finite step ε away: the paper's Eq. 13.

    ∂²E/∂λᵢ∂λⱼ ≈ [∂E/∂λᵢ(λ + ε eⱼ) − ∂E/∂λᵢ(λ − ε eⱼ)] / 2ε = ⟨ψ₊ + ψ₋|sᵢOᵢ|ψ₊ − ψ₋⟩ / 2ε.

The last form is exact, since Oᵢ is real and symmetric, and needs half the products. A level is
followed by its rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.shellmodel.eigen.energies import by_block, solves_for
from bayes_sd.shellmodel.eigen.solver import Block, Eigenstates, Wanted, solve
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.tasks import Runner

RESIDUAL_PER_STEP = 0.03
"""The solver's residual over ε. At ε = 0.1 MeV it gives the curvatures of 22Na to 0.7%, where
0.1 gives 3%. A start that already passes is not improved, so the error grows quickly."""


@dataclass(frozen=True, eq=False)
class _Task:
    interaction: Interaction
    wanted: Wanted
    step: float
    tolerance: float

    @property
    def memory(self) -> int:
        return self.wanted.memory(self.interaction.space)


def finite_curvatures(
    interaction: Interaction,
    states: Sequence[State],
    step: float,
    runner: Runner,
    residual_per_step: float = RESIDUAL_PER_STEP,
) -> Floats:
    """In 1/MeV, shape (states, parameters, parameters), for a `step` in MeV.

    A finite step leaves the matrices slightly asymmetric, so their symmetric part is returned.
    """
    needed = solves_for(interaction, states)
    tasks = [_Task(interaction, wanted, step, residual_per_step * step) for wanted in needed]
    label = f"Stepping each parameter by ±{step:g} MeV"
    records = by_block(needed, runner.remembered(_differences, tasks, label))
    matrices = np.array([records[Block.of(s)][s.rank - 1] for s in states])
    return (matrices + matrices.transpose(0, 2, 1)) / 2


def _differences(task: _Task) -> Record:
    interaction, size = task.interaction, len(task.interaction.values)
    centre = solve(interaction, task.wanted)
    # The vectors of all steps stand side by side, so that every lane of a product is used.
    sums = {j: np.empty((len(v), size, v.shape[1]), np.float32) for j, v in centre.vectors.items()}
    changes = {j: np.empty_like(columns) for j, columns in sums.items()}
    for k, shift in enumerate(task.step * np.eye(size)):
        above, below = _either_side(task, centre, shift)
        for j, plus in above.vectors.items():
            minus = _aligned(below.vectors[j], plus)
            sums[j][:, k], changes[j][:, k] = plus + minus, plus - minus

    operators = interaction.operators(task.wanted.host.mass)
    columns = {j: change.reshape(len(change), -1) for j, change in changes.items()}
    partners = {j: total.reshape(len(total), -1) for j, total in sums.items()}
    return {
        str(j): (own @ operators.T).reshape(size, -1, size).transpose(1, 2, 0) / (2 * task.step)
        for j, own in centre.basis.terms_between(partners, columns).items()
    }


def _either_side(task: _Task, centre: Eigenstates, shift: Floats) -> tuple[Eigenstates, ...]:
    def solved(values: Floats, near: Eigenstates) -> Eigenstates:
        interaction = task.interaction.with_values(values)
        return solve(interaction, task.wanted, tolerance=task.tolerance, near=near)

    above = solved(task.interaction.values + shift, centre)
    # To first order, the space of the states below is that above, reflected in the centre's.
    reflected: dict[int, Floats] = {
        j: 2 * own @ (own.T @ above.with_buffer[j]) - above.with_buffer[j]
        for j, own in centre.with_buffer.items()
    }
    return above, solved(task.interaction.values - shift, replace(centre, with_buffer=reflected))


def _aligned(vectors: Floats, like: Floats) -> Floats:
    """With signs that make the differences small, and so precise in float32."""
    return np.where(np.einsum("da,da->a", vectors, like) < 0, -vectors, vectors)
