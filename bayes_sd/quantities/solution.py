"""Energies and matrix elements over many draws, found by the labels that users write."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.quantities.labels import Label
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transfer import Transfer
from bayes_sd.shellmodel.transitions.densities import density_weights
from bayes_sd.shellmodel.transitions.targets import Isobars, Link, Solved

_ROUNDING = 1e-6
"""Of single-precision densities, relative to the largest."""


class Transition(NamedTuple):
    """An operator between two states in either direction, or within one state."""

    operator: str
    states: frozenset[State]


@dataclass(frozen=True, eq=False)
class Solution:
    """Energies and matrix elements by label, each with shape (draws,).

    `shifts` are added to the energies of the states that have one, and `amplitude_shifts` to the
    magnitudes of their matrix elements. `errors` are those that composite observables drew for
    themselves, and those of masses, by their `Ground`. `points` are the parameters λ of each draw,
    shape (draws, parameters). `exact_rows` are the draws in which a group was solved exactly, and
    not emulated.
    """

    space: ValenceSpace
    states: Mapping[Label, State]
    solved: Mapping[Isobars, Solved]
    points: Floats
    shifts: Mapping[State, Floats] = field(default_factory=dict)
    amplitude_shifts: Mapping[Transition, Floats] = field(default_factory=dict)
    errors: Mapping[Hashable, Floats] = field(default_factory=dict)
    exact_rows: Mapping[Isobars, Sequence[int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.points)

    def energy(self, label: Label) -> Floats:
        solved, column = self._column(label)
        return solved.energies[:, column] + self.shifts.get(self.states[label], 0.0)

    def overlap(self, label: Label) -> Floats:
        solved, column = self._column(label)
        return solved.overlaps[:, column]

    def densities(self, initial: Label, final: Label, rank: float) -> Floats:
        """In the solver's isospin form, shape (draws, 2, orbits, orbits)."""
        group = self.group(initial)
        link = Link(self.states[initial].hosted, self.states[final].hosted, rank)
        return self.solved[group].densities[:, group.links.index(link)]

    def element(self, operator: OneBodyOperator | Transfer, initial: Label, final: Label) -> Floats:
        """⟨final‖O‖initial⟩. It is exactly 0 if only rounding is left of it in every draw."""
        first, last = self.states[initial], self.states[final]
        densities = self.densities(initial, final, operator.rank)
        weights = density_weights(self.space, operator, first, last)
        values = densities.reshape(len(densities), -1) @ weights.ravel()
        # Judged on the amplitude, as a real strength can be far smaller than this rounding.
        size = np.abs(densities[0]).max()
        if isinstance(operator, OneBodyOperator):
            parts = (operator.proton, operator.neutron, operator.exchange)
            size *= sum(np.abs(part).sum() for part in parts if part is not None)
        return values if np.abs(values).max() > _ROUNDING * size else np.zeros_like(values)

    def taken(self, rows: Integers) -> "Solution":
        """These draws alone."""
        solved = {g: Solved(*(array[rows] for array in own)) for g, own in self.solved.items()}
        return replace(self, solved=solved, points=self.points[rows], exact_rows={})

    def group(self, label: Label) -> Isobars:
        return self._groups[self.states[label].host]

    @cached_property
    def _groups(self) -> dict[Nucleus, Isobars]:
        return {host: group for group in self.solved for host in group.hosts}

    def _column(self, label: Label) -> tuple[Solved, int]:
        group = self.group(label)
        return self.solved[group], group.states.index(self.states[label].hosted)
