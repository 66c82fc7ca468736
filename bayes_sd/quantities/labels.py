"""States as users name them, and which (J, T, rank) each name means."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Record
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.counting import count_states, require_state
from bayes_sd.shellmodel.eigen.limits import memory_needed
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_spin
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.tasks import Runner

_GROUND_CANDIDATES, _GROUND_WINDOW = 6, 0.5
"""A table's lowest level is the ground state only if the model has it among so many states and
within so many MeV of its own. Otherwise the table merely lacks the ground state."""
_STATES_ABOVE = 2
"""Found beyond the last labelled state of a J, to see which might overtake it."""


@dataclass(frozen=True)
class StateLabel:
    """The `rank`-th state of this J: over all T, or within `two_t` if that is given."""

    nucleus: Nucleus
    two_j: int
    rank: int
    two_t: int | None = None
    parity: int | None = None

    def require_exists(self, space: ValenceSpace) -> None:
        nucleus = self.nucleus
        if self.parity not in (None, space.normal_parity(nucleus)):
            raise InputError(
                f"{self} does not exist: in the {space.name} space all states of {nucleus} have "
                f"{'positive' if space.normal_parity(nucleus) > 0 else 'negative'} parity."
            )
        if self.two_t is not None or (self.two_j + nucleus.mass) % 2:
            require_state(space, space.state(nucleus, self.two_j, self.two_t or 0, self.rank))
        count = count_states(space, nucleus, self.two_j, space.normal_parity(nucleus))
        if not 1 <= self.rank <= count:
            raise InputError(
                f"{self} does not exist: in the {space.name} space {nucleus} has {count or 'no'} "
                f"state{'s' * (count != 1)} with J = {format_spin(self.two_j)}, and ranks count "
                "from 1."
            )

    @property
    def text(self) -> str:
        sign = {None: "", 1: "+", -1: "-"}[self.parity]
        isospin = "" if self.two_t is None else f"(T={format_spin(self.two_t)})"
        return f"{format_spin(self.two_j)}{sign}_{self.rank}{isospin}"

    def __str__(self) -> str:
        return f"{self.nucleus} {self.text}"


@dataclass(frozen=True)
class Ground:
    """The measured ground state where it is known, and otherwise the model's lowest state."""

    nucleus: Nucleus

    def require_exists(self, space: ValenceSpace) -> None:
        space.valence(self.nucleus)


Label = StateLabel | Ground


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
    searched: dict[Label, tuple[Nucleus, int | None]] = {}
    counts: dict[tuple[Nucleus, int | None], int] = {}
    key: tuple[Nucleus, int | None]
    for label in labels:
        nucleus = label.nucleus
        if isinstance(label, StateLabel) and label.two_t is not None:
            states[label] = interaction.space.state(nucleus, label.two_j, label.two_t, label.rank)
        elif isinstance(label, StateLabel):
            key = searched[label] = (nucleus, label.two_j)
            counts[key] = max(counts.get(key, 0), label.rank + _STATES_ABOVE)
        else:
            searched[label] = (nucleus, None)
            counts[nucleus, None] = _GROUND_CANDIDATES if nucleus in ground_states else 1

    searches = [
        _Search(interaction, nucleus, None if two_j is None else (two_j,), count)
        for (nucleus, two_j), count in counts.items()
    ]
    spectra = dict(
        zip(counts, runner.remembered(_spectrum, searches, "Finding states"), strict=True)
    )
    neighbours = {}
    for label, key in searched.items():
        found = [
            interaction.space.state(label.nucleus, *row) for row in spectra[key]["states"].tolist()
        ]
        place = label.rank - 1 if isinstance(label, StateLabel) else 0
        gaps = spectra[key]["energies"] - spectra[key]["energies"][place]
        states[label] = found[place]
        if not isinstance(label, StateLabel) and (measured := ground_states.get(label.nucleus)):
            require_state(interaction.space, measured)
            if measured in found and gaps[found.index(measured)] < _GROUND_WINDOW:
                states[label] = measured
                continue
        neighbours[label] = dict(zip(found, gaps.tolist(), strict=True))
        del neighbours[label][found[place]]
    return Resolution(states, neighbours)


def levels_below(
    state: State, spins: Sequence[int], margin: float, interaction: Interaction, runner: Runner
) -> dict[State, float]:
    """The other states with these 2J, up to `margin` MeV above this one, whose own 2J must be among
    them. Each comes with how many MeV it lies below."""
    space, nucleus, count = interaction.space, state.nucleus, 2 + len(spins) * state.rank
    while True:
        search = _Search(interaction, nucleus, tuple(spins), count)
        (found,) = runner.remembered(_spectrum, [search], "Finding lower states")
        states = [space.state(nucleus, *row) for row in found["states"].tolist()]
        if state in states:
            gaps = found["energies"][states.index(state)] - found["energies"]
            if gaps[-1] < -margin or len(states) < count:
                pairs = zip(states, gaps.tolist(), strict=True)
                return {other: gap for other, gap in pairs if other != state and gap >= -margin}
        count *= 2


@dataclass(frozen=True, eq=False)
class _Search:
    interaction: Interaction
    nucleus: Nucleus
    spins: tuple[int, ...] | None
    count: int

    @property
    def memory(self) -> int:
        return memory_needed(self.interaction.space, self.nucleus, self.count)


def _spectrum(search: _Search) -> Record:
    interaction, nucleus = search.interaction, search.nucleus
    levels = lowest_levels(interaction, nucleus, search.count, spins=search.spins)
    return {
        "states": np.array([(state.two_j, state.two_t, state.rank) for state, _ in levels]),
        "energies": np.array([energy for _, energy in levels]),
    }
