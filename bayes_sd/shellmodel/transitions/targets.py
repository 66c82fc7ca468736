"""What is wanted of the wave functions: energies of states, and amplitudes between them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats, Integers, Record
from bayes_sd.shellmodel.eigen.solver import Block
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transfer import Transfer
from bayes_sd.shellmodel.transitions.densities import density_weights

Channel = tuple[Block, Block, float]
"""The initial block, the final block, and the rank of the densities between them."""


class Link(NamedTuple):
    """The transition density of this rank between two hosted states: one-body if the rank is whole,
    and that of a `Transfer` if it is half-integer."""

    initial: State
    final: State
    rank: float

    @property
    def channel(self) -> Channel:
        return Block.of(self.initial), Block.of(self.final), self.rank


def isospin_allows(first: State, last: State) -> bool:
    """Whether a one-body operator can connect them: it changes T by at most 1."""
    return abs((first.two_t or 0) - (last.two_t or 0)) <= 2


class Amplitude(NamedTuple):
    """⟨final‖operator‖initial⟩."""

    initial: State
    final: State
    operator: OneBodyOperator | Transfer

    @property
    def link(self) -> Link:
        return Link(self.initial.hosted, self.final.hosted, self.operator.rank)


@dataclass(frozen=True)
class Isobars:
    """Hosted states whose wave functions must be at hand together, as links join their nuclei.
    Only a transfer joins nuclei that differ in mass."""

    states: tuple[State, ...]
    links: tuple[Link, ...]

    @property
    def channels(self) -> list[Channel]:
        return sorted({link.channel for link in self.links})

    @property
    def hosts(self) -> set[Nucleus]:
        return {state.nucleus for state in self.states}


def isobar_groups(states: Iterable[State], links: Iterable[Link]) -> list[Isobars]:
    """Split the work into the smallest groups that keep each nucleus and each link whole."""
    links = sorted(set(links))
    states = sorted({s.hosted for s in states} | {s for link in links for s in link[:2]})
    joined = {state.nucleus: frozenset([state.nucleus]) for state in states}
    for link in links:
        merged = joined[link.initial.nucleus] | joined[link.final.nucleus]
        joined.update(dict.fromkeys(merged, merged))
    return [
        Isobars(
            tuple(state for state in states if state.nucleus in nuclei),
            tuple(link for link in links if link.initial.nucleus in nuclei),
        )
        for nuclei in dict.fromkeys(joined.values())
    ]


class Solved(NamedTuple):
    """The results for some `Isobars` in each draw.

    Attributes:
        energies: MeV, shape (draws, states).
        overlaps: |⟨ψ(centre)|ψ(draw)⟩|², shape (draws, states).
        densities: as `DensityOperator` gives them, shape (draws, links, 2, orbits, orbits). The
            sign of one between different states is arbitrary in each draw.
    """

    energies: Floats
    overlaps: Floats
    densities: Floats

    @classmethod
    def zeros(cls, space: ValenceSpace, group: Isobars, draws: int) -> Self:
        by_state, orbits = (draws, len(group.states)), len(space.orbits)
        densities = np.zeros((draws, len(group.links), 2, orbits, orbits))
        return cls(np.zeros(by_state), np.zeros(by_state), densities)

    @classmethod
    def from_records(cls, records: Sequence[Record]) -> Self:
        """Join consecutive sets of draws."""
        return cls(*(np.concatenate([record[name] for record in records]) for name in cls._fields))

    def with_rows(self, rows: Integers, other: "Solved") -> "Solved":
        """A copy in which `other` stands for these draws."""
        result = Solved(*(array.copy() for array in self))
        for array, replacement in zip(result, other, strict=True):
            array[rows] = replacement
        return result


@dataclass(frozen=True, eq=False)
class Targets:
    """A vector of *outputs*: the energies of `states` in MeV, and then the `amplitudes`.

    The densities of `further_links` are solved for too, for operators that are applied later.
    """

    space: ValenceSpace
    states: Sequence[State]
    amplitudes: Sequence[Amplitude] = ()
    further_links: Sequence[Link] = ()

    def __post_init__(self) -> None:
        for initial, final, operator in self.amplitudes:
            if isinstance(operator, Transfer):
                operator.require_connects(self.space, initial, final)

    def __len__(self) -> int:
        return len(self.states) + len(self.amplitudes)

    @cached_property
    def groups(self) -> list[Isobars]:
        return isobar_groups(self.states, [*(a.link for a in self.amplitudes), *self.further_links])

    @cached_property
    def hosts(self) -> list[Nucleus]:
        """The nucleus that each output is solved in; for an amplitude, its initial one."""
        return [s.host for s in self.states] + [a.initial.host for a in self.amplitudes]

    def outputs(self, solved: Mapping[Isobars, Solved]) -> Floats:
        """Shape (draws, outputs). It is linear, so derivatives may stand in for the draws."""
        parts = [solved[group] for group in self.groups]
        energies = np.hstack([part.energies for part in parts])[:, self._state_columns]
        if not self.amplitudes:
            return energies
        densities = np.hstack([part.densities for part in parts])
        amplitudes = np.einsum("dktab,ktab->dk", densities[:, self._link_columns], self.weights)
        return np.hstack([energies, amplitudes])

    @cached_property
    def weights(self) -> Floats:
        """Each amplitude is the sum of these times its link's density."""
        orbits = len(self.space.orbits)
        weights = [
            density_weights(self.space, a.operator, a.initial, a.final) for a in self.amplitudes
        ]
        return np.reshape(weights, (-1, 2, orbits, orbits))

    @cached_property
    def _state_columns(self) -> list[int]:
        column = {s: k for k, s in enumerate(s for g in self.groups for s in g.states)}
        return [column[state.hosted] for state in self.states]

    @cached_property
    def _link_columns(self) -> list[int]:
        column = {link: k for k, link in enumerate(x for g in self.groups for x in g.links)}
        return [column[amplitude.link] for amplitude in self.amplitudes]
