"""States as users name them, and which (J, parity, T, rank) each name means."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Record
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.counting import parities, require_state
from bayes_sd.shellmodel.eigen.limits import memory_needed
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_parity, format_spin
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.tasks import Runner

_GROUND_CANDIDATES, _GROUND_WINDOW = 6, 0.5
"""A table's lowest level is the ground state only if the model has it among so many states and
within so many MeV of its own. Otherwise the table merely lacks the ground state."""
_STATES_ABOVE = 2
"""Found beyond the last labelled state of a J, to see which might overtake it."""


@dataclass(frozen=True)
class StateLabel:
    """The `rank`-th state of this J and parity: over all T, or within `two_t` if that is given.

    The parity may be left out where the space has only one for each nucleus.
    """

    nucleus: Nucleus
    two_j: int
    rank: int
    two_t: int | None = None
    parity: int | None = None

    @classmethod
    def from_state(cls, state: State) -> Self:
        parity = state.parity if state.signed else None
        return cls(state.nucleus, state.two_j, state.rank, state.two_t, parity)

    def in_space(self, space: ValenceSpace) -> State:
        """With its parity filled in. Its T stays open if it is not given."""
        return space.state(self.nucleus, self.two_j, self.two_t, self.rank, self.parity)

    def require_exists(self, space: ValenceSpace) -> None:
        state, signs = self.in_space(space), parities(space, self.nucleus)
        if state.parity not in signs:
            raise InputError(
                f"{self} does not exist: in the {space} all states of {self.nucleus} have "
                f"{'positive' if signs[0] > 0 else 'negative'} parity."
            )
        require_state(space, state)

    @property
    def text(self) -> str:
        sign = format_parity(self.parity) if self.parity else ""
        isospin = "" if self.two_t is None else f"(T={format_spin(self.two_t)})"
        return f"{format_spin(self.two_j)}{sign}_{self.rank}{isospin}"

    def __str__(self) -> str:
        return f"{self.nucleus} {self.text}"


@dataclass(frozen=True)
class Ground:
    """The measured ground state where it is known, and otherwise the model's lowest state."""

    nucleus: Nucleus

    def require_exists(self, space: ValenceSpace) -> None:
        parities(space, self.nucleus)

    def __str__(self) -> str:
        return f"The ground state of {self.nucleus}"


Label = StateLabel | Ground


class Spins(NamedTuple):
    """Some values of 2J, with one parity or with either."""

    parity: int | None
    two_j: tuple[int, ...]


@dataclass(frozen=True)
class Resolution:
    """What labels mean for one interaction.

    Attributes:
        neighbours: for a label that counts over all T, the nearby states of its J, with how many
            MeV above it they lie.
    """

    states: Mapping[Label, State]
    neighbours: Mapping[Label, Mapping[State, float]]

    @cached_property
    def rivals(self) -> dict[Label, dict[State, float]]:
        """The `neighbours` of another T."""
        return {
            label: {s: gap for s, gap in near.items() if s.two_t != self.states[label].two_t}
            for label, near in self.neighbours.items()
        }


def resolve(
    labels: Iterable[Label],
    interaction: Interaction,
    ground_states: Mapping[Nucleus, State],
    runner: Runner,
) -> Resolution:
    """Solve for as much of the spectrum as it takes to give each label its T and its rank in T."""
    states: dict[Label, State] = {}
    searched: dict[Label, tuple[Nucleus, Spins | None]] = {}
    counts: dict[tuple[Nucleus, Spins | None], int] = {}
    key: tuple[Nucleus, Spins | None]
    for label in labels:
        nucleus = label.nucleus
        if isinstance(label, Ground):
            searched[label] = (nucleus, None)
            counts[nucleus, None] = _GROUND_CANDIDATES if nucleus in ground_states else 1
        elif label.two_t is None and not interaction.conserves_isospin:
            states[label] = label.in_space(interaction.space)
        elif label.two_t is None:
            parity = label.in_space(interaction.space).parity
            key = searched[label] = (nucleus, Spins(parity, (label.two_j,)))
            counts[key] = max(counts.get(key, 0), label.rank + _STATES_ABOVE)
        elif interaction.conserves_isospin:
            states[label] = label.in_space(interaction.space)
        else:
            raise InputError(
                f"{label} has a T, but this interaction breaks isospin, so its states have none. "
                "Leave out T, and count the rank among all states of that J and parity."
            )

    searches = [_Search(interaction, *key, count) for key, count in counts.items()]
    spectra = dict(
        zip(counts, runner.remembered(_spectrum, searches, "Finding states"), strict=True)
    )
    neighbours = {}
    for label, key in searched.items():
        found = _states(spectra[key], interaction.space, label.nucleus)
        place = label.rank - 1 if isinstance(label, StateLabel) else 0
        if place >= len(found):
            raise InputError(
                f"{label} does not exist: in the {interaction.space} only {len(found)} such states "
                "are free of spurious centre-of-mass motion."
            )
        gaps = spectra[key]["energies"] - spectra[key]["energies"][place]
        states[label] = found[place]
        require_state(interaction.space, found[place])  # Under --hw, an analogue may need another.
        if not isinstance(label, StateLabel) and (measured := ground_states.get(label.nucleus)):
            if not interaction.conserves_isospin:
                measured = replace(measured, two_t=None)
            require_state(interaction.space, measured)
            if measured in found and gaps[found.index(measured)] < _GROUND_WINDOW:
                states[label] = found[found.index(measured)]
                continue
        neighbours[label] = dict(zip(found, gaps.tolist(), strict=True))
        del neighbours[label][found[place]]
    return Resolution(states, neighbours)


def lowest_of(
    counts: Mapping[Nucleus, int], spins: Spins | None, interaction: Interaction, runner: Runner
) -> dict[Nucleus, dict[State, float]]:
    """So many of each nucleus's lowest states, with their energies."""
    searches = [_Search(interaction, nucleus, spins, count) for nucleus, count in counts.items()]
    found = zip(counts, runner.remembered(_spectrum, searches, "Finding states"), strict=True)
    return {
        n: dict(zip(_states(own, interaction.space, n), own["energies"].tolist(), strict=True))
        for n, own in found
    }


def levels_below(
    state: State, spins: Spins, margin: float, interaction: Interaction, runner: Runner
) -> dict[State, float]:
    """The other states with these spins, up to `margin` MeV above this one, whose own must be among
    them. Each comes with how many MeV it lies below."""
    count = 2 + len(spins.two_j) * state.rank
    while True:
        (found,) = lowest_of({state.nucleus: count}, spins, interaction, runner).values()
        is_all = len(found) < count
        if state in found and (is_all or max(found.values()) > found[state] + margin):
            gaps = {other: found[state] - energy for other, energy in found.items()}
            return {other: gap for other, gap in gaps.items() if other != state and gap >= -margin}
        if is_all:
            raise InputError(f"{state} has spurious centre-of-mass motion. Name a lower state.")
        count *= 2


@dataclass(frozen=True, eq=False)
class _Search:
    interaction: Interaction
    nucleus: Nucleus
    spins: Spins | None
    count: int

    @property
    def memory(self) -> int:
        return memory_needed(self.interaction.space, self.nucleus, self.count)


def _spectrum(search: _Search) -> Record:
    interaction, nucleus = search.interaction, search.nucleus
    parity, spins = search.spins or (None, None)
    levels = lowest_levels(interaction, nucleus, search.count, spins=spins, parity=parity)
    rows = [(s.two_j, -1 if s.two_t is None else s.two_t, s.rank, s.parity) for s, _ in levels]
    return {"states": np.array(rows), "energies": np.array([energy for _, energy in levels])}


def _states(spectrum: Record, space: ValenceSpace, nucleus: Nucleus) -> list[State]:
    return [
        space.state(nucleus, two_j, None if two_t < 0 else two_t, rank, parity)
        for two_j, two_t, rank, parity in spectrum["states"].tolist()
    ]
