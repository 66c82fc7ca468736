"""What observables need of the wave functions, and how it is held for many draws."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats, Integers, Record
from bayes_sd.observables.labels import Label
from bayes_sd.shellmodel.densities import Stretched, isospin_densities, reduced_element
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace

Block = tuple[Nucleus, int]
"""A host nucleus and a 2J."""
Channel = tuple[Block, Block, int]
"""The initial block, the final block, and the rank of the densities between them."""
_ROUNDING = 1e-6
"""Of single-precision densities, relative to the largest."""


def block_of(state: State) -> Block:
    return state.host, state.two_j


class Link(NamedTuple):
    """A transition density of this rank between two hosted states."""

    initial: State
    final: State
    rank: int

    @property
    def channel(self) -> Channel:
        return block_of(self.initial), block_of(self.final), self.rank


class Transition(NamedTuple):
    """An operator between two states in either direction, or within one state."""

    operator: str
    states: frozenset[State]


@dataclass(frozen=True)
class Group:
    """Hosted states whose wave functions must be at hand together, as links join their nuclei."""

    states: tuple[State, ...]
    links: tuple[Link, ...]

    @property
    def channels(self) -> list[Channel]:
        return sorted({link.channel for link in self.links})


def form_groups(states: Iterable[State], links: Iterable[Link]) -> list[Group]:
    """Split the work into the smallest groups that keep each nucleus and each link whole."""
    states, links = sorted(set(states)), sorted(set(links))
    joined = {state.nucleus: frozenset([state.nucleus]) for state in states}
    for link in links:
        merged = joined[link.initial.nucleus] | joined[link.final.nucleus]
        joined.update(dict.fromkeys(merged, merged))
    return [
        Group(
            tuple(state for state in states if state.nucleus in nuclei),
            tuple(link for link in links if link.initial.nucleus in nuclei),
        )
        for nuclei in dict.fromkeys(joined.values())
    ]


def channel_densities(
    space: ValenceSpace, vectors: Mapping[Block, Floats], channels: Sequence[Channel]
) -> list[Floats]:
    """The `isospin_densities` between the coupled vectors of each channel's two blocks."""
    blocks = {block for channel in channels for block in channel[:2]}
    stretched = {block: Stretched.from_coupled(space, *block, vectors[block]) for block in blocks}
    return [isospin_densities(stretched[i], stretched[f], rank) for i, f, rank in channels]


class Samples(NamedTuple):
    """A group's results in each draw.

    Attributes:
        energies: MeV, shape (draws, states).
        overlaps: |⟨ψ(centre)|ψ(draw)⟩|², shape (draws, states).
        densities: `isospin_densities`, shape (draws, links, 2, orbits, orbits). The sign of one
            between different states is arbitrary in each draw.
    """

    energies: Floats
    overlaps: Floats
    densities: Floats

    @classmethod
    def zeros(cls, space: ValenceSpace, group: Group, draws: int) -> Self:
        by_state, orbits = (draws, len(group.states)), len(space.orbits)
        densities = np.zeros((draws, len(group.links), 2, orbits, orbits))
        return cls(np.zeros(by_state), np.zeros(by_state), densities)

    @classmethod
    def from_records(cls, records: Sequence[Record]) -> Self:
        """Join consecutive sets of draws."""
        return cls(*(np.concatenate([record[name] for record in records]) for name in cls._fields))

    def with_rows(self, rows: Integers, other: "Samples") -> "Samples":
        """A copy in which `other` stands for these draws."""
        result = Samples(*(array.copy() for array in self))
        for array, replacement in zip(result, other, strict=True):
            array[rows] = replacement
        return result


@dataclass(frozen=True, eq=False)
class Solution:
    """Energies and matrix elements by label, each with shape (draws,).

    `shifts` are added to the energies of the states that have one, and `amplitude_shifts` to the
    magnitudes of their matrix elements.
    """

    space: ValenceSpace
    states: Mapping[Label, State]
    samples: Mapping[Group, Samples]
    shifts: Mapping[State, Floats] = field(default_factory=dict)
    amplitude_shifts: Mapping[Transition, Floats] = field(default_factory=dict)

    def energy(self, label: Label) -> Floats:
        samples, column = self._column(label)
        return samples.energies[:, column] + self.shifts.get(self.states[label], 0.0)

    def overlap(self, label: Label) -> Floats:
        samples, column = self._column(label)
        return samples.overlaps[:, column]

    def element(self, operator: OneBodyOperator, initial: Label, final: Label) -> Floats:
        """⟨final‖O‖initial⟩. It is exactly 0 if only rounding is left of it in every draw."""
        first, last = self.states[initial], self.states[final]
        group = self.group(initial)
        column = group.links.index(Link(first.hosted, last.hosted, operator.rank))
        densities = self.samples[group].densities[:, column]
        values = reduced_element(operator, first, last, densities)
        # Judged on the amplitude, as a real strength can be far smaller than this rounding.
        parts = (operator.proton, operator.neutron, operator.exchange)
        size = np.abs(densities).max() * sum(np.abs(p).sum() for p in parts if p is not None)
        return values if np.abs(values).max() > _ROUNDING * size else np.zeros_like(values)

    def taken(self, rows: Integers) -> "Solution":
        """These draws alone."""
        samples = {g: Samples(*(array[rows] for array in own)) for g, own in self.samples.items()}
        return replace(self, samples=samples)

    def group(self, label: Label) -> Group:
        return next(group for group in self.samples if self.states[label].hosted in group.states)

    def _column(self, label: Label) -> tuple[Samples, int]:
        group = self.group(label)
        return self.samples[group], group.states.index(self.states[label].hosted)
