"""From the adopted levels of one nucleus to its rows of a level table. Energies are in MeV."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import hypot, inf
from typing import NamedTuple

import numpy as np

from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import masses
from bayes_sd.formats.ensdf import AdoptedLevel
from bayes_sd.formats.ground_masses import from_mass_excess, from_name
from bayes_sd.formats.ranking import ANALOGUE, BEYOND, NOT_FIRM, Reason, ranks
from bayes_sd.likelihood.levels import Level
from bayes_sd.observables.request import ISLAND_OF_INVERSION
from bayes_sd.quantities.coulomb import unbound_excess
from bayes_sd.shellmodel.counting import count_states, dimension, space_of_analogues
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import SD

WHOLE_NUCLEUS = "nucleus left out"
_HIGH_TWO_J = 10
"""Such spins come from fusion reactions, whose gamma rays run down the yrast line. So a level that
has no spin at all is not the first of one."""
_UNSURE = Reason(NOT_FIRM, "J or the parity is unknown or tentative")
_OF_ANOTHER = Reason(ANALOGUE, "it is the analogue of a level of another nucleus")


class Rules(NamedTuple):
    """The options of `import_levels`."""

    max_rank: int
    max_excitation: float
    max_dimension: int
    window: float
    tentative: bool


@dataclass(frozen=True, eq=False)
class Scheme:
    """The adopted levels of a nucleus, from the lowest up."""

    nucleus: Nucleus
    levels: Sequence[AdoptedLevel]
    interaction: Interaction
    rules: Rules

    def states(self) -> Iterator[State]:
        """Of each J and parity, one more than can be ranked, and the first of the next isospin."""
        if self._obstacle:
            return
        space, nucleus, two_t = self.interaction.space, self.nucleus, self._two_t
        for (two_j, parity), count in Counter(self._candidates.values()).items():
            # A level may be ranked past one state that has none.
            most = min(count + 1, self.rules.max_rank) + 1
            for rank in range(min(most, self._count(two_j, parity))):
                yield space.state(nucleus, two_j, two_t, rank + 1, parity)
            if two_t is not None and count_states(space, nucleus, two_j, parity, two_t + 2):
                analogue = space.state(nucleus, two_j, two_t + 2, 1, parity)
                if space_of_analogues(space, nucleus, analogue.host) == space:
                    yield analogue

    def labelled(self, model: Mapping[State, float]) -> tuple[list[Level], dict[int, Reason]]:
        """The rows of the table, and by position why each other level is left out."""
        found: dict[int, State | Reason] = {}
        if not self._obstacle:
            found = {k: self._flaw(level) or _UNSURE for k, level in enumerate(self.levels)}
            found |= self._ranked({s: model[s] for s in self.states()})
        kept = [(self.levels[k], state) for k, state in found.items() if isinstance(state, State)]
        if kept and (rows := self._rows(kept)):
            return rows, {k: why for k, why in found.items() if isinstance(why, Reason)}
        why = self._obstacle or "neither a mass nor a spacing can be taken"
        return [], dict.fromkeys(range(len(self.levels)), Reason(WHOLE_NUCLEUS, why))

    def _ranked(self, model: Mapping[State, float]) -> dict[int, State | Reason]:
        own: dict[tuple[int, int], list[State]] = {}
        analogues = {(s.two_j, s.parity): model[s] for s in model if s.two_t != self._two_t}
        for state in model:
            if state.two_t == self._two_t:
                own.setdefault((state.two_j, state.parity), []).append(state)
        # The lowest level has rank 1, and sets the zero. But the ground state of an odd-odd
        # nucleus with N = Z can have T = 1, and ENSDF does not always say so.
        found: dict[int, State | Reason] = {}
        for k, key in self._candidates.items():
            zero = model[own[key][0]] - self.levels[k].energy
            if self.levels[k].two_t is not None or analogues.get(key, inf) > model[own[key][0]]:
                break
            found[k] = _OF_ANOTHER
        for key, states in own.items():
            series = {
                k: level
                for k, level in enumerate(self.levels)
                if level.could_be(*key)
                and not self._is_analogue(level)
                and found.get(k) != _OF_ANOTHER
            }
            verdicts = ranks(
                list(series.values()),
                np.array([model[state] - zero for state in states]),
                self.rules.window,
                is_whole=len(states) == self._count(*key) <= self.rules.max_rank,
                first_analogue=analogues.get(key, inf) - zero,
                yrast=self._yrast(*key),
                tentative=self.rules.tentative,
            )
            for k, verdict in zip(series, verdicts, strict=True):
                if verdict and k in self._candidates:
                    found[k] = states[verdict - 1] if isinstance(verdict, int) else verdict
        return found

    def _yrast(self, two_j: int, parity: int) -> AdoptedLevel | None:
        """The lowest level that is said to have at least this J, if that is a high spin."""
        reaching = (level for level in self.levels if level.reaches(two_j, parity))
        return next(reaching, None) if two_j >= _HIGH_TWO_J else None

    def _rows(self, kept: Sequence[tuple[AdoptedLevel, State]]) -> list[Level]:
        """They count from the lowest, which is absolute if a mass can be turned into one."""
        (lowest, state), *others = kept
        rows = [
            Level(
                s,
                "excitation",
                *np.round([lv.energy - lowest.energy, hypot(lv.error, lowest.error)], 6).tolist(),
            )
            for lv, s in others
        ]
        interaction, mass = self.interaction, masses().get(self.nucleus)
        with suppress(InputError):
            if lowest.energy == 0:
                return [Level(state, "absolute", *from_name(state, interaction)), *rows]
            if mass and mass.is_measured:
                excess = unbound_excess(self.nucleus) - mass.energy + lowest.energy
                own = from_mass_excess(
                    state, excess, hypot(mass.error, lowest.error), interaction, "ENSDF"
                )
                return [Level(state, "absolute", *own), *rows]
        return [Level(state, "excitation", 0.0, 0.0), *rows] if rows else []

    @property
    def _two_t(self) -> int | None:
        return self.interaction.lowest_two_t(self.nucleus)

    @cached_property
    def _candidates(self) -> dict[int, tuple[int, int]]:
        """By position, 2J and the parity of the levels that may get a rank."""
        return {
            k: key
            for k, level in enumerate(self.levels)
            if (key := level.assignment(self.rules.tentative)) and not self._flaw(level)
        }

    @cached_property
    def _obstacle(self) -> str:
        """What keeps the whole nucleus out, if anything does."""
        space = self.interaction.space
        if dimension(space, self.nucleus) > self.rules.max_dimension:
            return f"the dimension is above {self.rules.max_dimension:,} (--max-dimension)"
        if space == SD and self.nucleus in ISLAND_OF_INVERSION:
            return "the ground state is an intruder"
        below = self.levels[: min(self._candidates, default=None)]
        if not self._candidates or not all(lv.assignment(self.rules.tentative) for lv in below):
            return "the lowest level that the space could have is not firmly assigned"
        return ""

    def _count(self, two_j: int, parity: int) -> int:
        return count_states(self.interaction.space, self.nucleus, two_j, parity, self._two_t)

    def _is_analogue(self, level: AdoptedLevel) -> bool:
        return self._two_t is not None and (level.two_t or 0) > self._two_t

    def _flaw(self, level: AdoptedLevel) -> Reason | None:
        """What keeps a level out, whatever the interaction's energies are."""
        if not (key := level.assignment(self.rules.tentative)):
            return Reason(NOT_FIRM, level.doubt) if level.doubt else _UNSURE
        if self._is_analogue(level):
            return _OF_ANOTHER
        if not self._count(*key):
            return Reason("outside the space", "the space has no state of this J and parity")
        if level.energy > self.rules.max_excitation:
            return Reason(BEYOND, f"it is above {self.rules.max_excitation:g} MeV")
        return None
