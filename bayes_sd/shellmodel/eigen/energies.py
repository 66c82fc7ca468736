"""Exact energies and derivatives of any list of states, one task for each nucleus."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.counting import dimension, require_state
from bayes_sd.shellmodel.eigen.derivatives import derivatives
from bayes_sd.shellmodel.eigen.solver import (
    ENERGY_RESIDUAL,
    VECTOR_RESIDUAL,
    Block,
    Wanted,
    solve,
)
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.tasks import Runner

_DRAWS_PER_TASK = 24


def solves_for(interaction: Interaction, states: Iterable[State]) -> list[Wanted]:
    """What must be solved to reach these states, with the largest nucleus first."""
    needed: dict[tuple[Nucleus, int], dict[int, int]] = {}
    for state in states:
        if (state.two_t is not None) != interaction.conserves_isospin:
            raise InputError(
                f"{state} needs a T, as the interaction conserves isospin."
                if state.two_t is None
                else f"{state} can have no T, as the interaction breaks isospin."
            )
        require_state(interaction.space, state)
        counts = needed.setdefault((state.host, state.parity), {})
        counts[state.two_j] = max(state.rank, counts.get(state.two_j, 0))
    solves = [Wanted(*key, dict(sorted(counts.items()))) for key, counts in sorted(needed.items())]
    for wanted in solves:
        wanted.require_room(interaction)
    return sorted(solves, key=lambda wanted: -effort(interaction.space, wanted.host))


def by_block(solves: Sequence[Wanted], records: Sequence[Record]) -> dict[Block, Floats]:
    """From a record for each solve, which has an array for each 2J."""
    pairs = zip(solves, records, strict=True)
    return {block: record[str(block.two_j)] for wanted, record in pairs for block in wanted.blocks}


def effort(space: ValenceSpace, host: Nucleus) -> int:
    """Roughly proportional to the time of a task: the dimension, plus an overhead."""
    return dimension(space, host) + 1500


@dataclass(frozen=True, eq=False)
class _Task:
    interaction: Interaction
    wanted: Wanted
    tolerance: float
    draws: Floats | None = None

    @property
    def cost(self) -> int:
        return effort(self.interaction.space, self.wanted.host)

    @property
    def memory(self) -> int:
        return self.wanted.memory(self.interaction.space)


@dataclass(frozen=True, eq=False)
class ExactEnergies:
    """The energies of `states`, in MeV, as a function of the interaction's parameters λ."""

    interaction: Interaction
    states: Sequence[State]
    runner: Runner = field(default_factory=Runner)
    label: str = "Solving exactly"

    def energies(self, parameters: Floats) -> Floats:
        """Shape (draws, states), for parameters of shape (draws, parameters)."""
        needed = solves_for(self.interaction, self.states)
        parts = [
            parameters[k : k + _DRAWS_PER_TASK] for k in range(0, len(parameters), _DRAWS_PER_TASK)
        ]
        tasks = [
            _Task(self.interaction, wanted, ENERGY_RESIDUAL, part)
            for wanted in needed
            for part in parts
        ]
        records = self.runner.remembered(_energies, tasks, self.label)
        found = [by_block(needed, records[k :: len(parts)]) for k in range(len(parts))]
        return np.column_stack(
            [
                np.concatenate([own[Block.of(s)][:, s.rank - 1] for own in found])
                for s in self.states
            ]
        )

    def linearise(
        self, parameters: Floats, *, tolerance: float = VECTOR_RESIDUAL
    ) -> tuple[Floats, Floats]:
        """The energies, and their Jacobian of shape (states, parameters)."""
        interaction = self.interaction.with_values(parameters)
        needed = solves_for(interaction, self.states)
        tasks = [_Task(interaction, wanted, tolerance) for wanted in needed]
        found = by_block(needed, self.runner.remembered(_derivatives, tasks, self.label))
        rows = np.array([found[Block.of(s)][s.rank - 1] for s in self.states])
        return rows[:, 0], rows[:, 1:]

    def outputs(self, parameters: Floats) -> Floats:
        return self.energies(parameters)

    def pull_back(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The energies, and the function w ↦ ∇(w·E)."""
        energies, jacobian = self.linearise(parameters)
        return energies, jacobian.T.dot


def _energies(task: _Task) -> Record:
    assert task.draws is not None
    results, states = [], None
    for values in task.draws:
        interaction = task.interaction.with_values(values)
        states = solve(interaction, task.wanted, tolerance=task.tolerance, near=states)
        states.require_physical()
        results.append(states.energies)
    return {
        str(two_j): np.array([result[two_j] for result in results]) for two_j in task.wanted.counts
    }


def _derivatives(task: _Task) -> Record:
    states = solve(task.interaction, task.wanted, tolerance=task.tolerance)
    states.require_physical()
    slopes = derivatives(task.interaction, states)
    return {str(j): np.column_stack([states.energies[j], slopes[j]]) for j in task.wanted.counts}
