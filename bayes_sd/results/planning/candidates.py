"""The measurements that a fit can take, and those that the low levels of some nuclei offer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, product

from bayes_sd.calibration.masses import Masses
from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.observables.intruders import may_be_displaced
from bayes_sd.observables.request import Request
from bayes_sd.quantities.grounds import ground_states
from bayes_sd.quantities.kinds import MatrixElement
from bayes_sd.quantities.labels import Label, StateLabel, lowest_of
from bayes_sd.quantities.measured import KINDS
from bayes_sd.quantities.names import parse_observable
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.tasks import Runner

REACH, LEVELS, MOMENTS = 2, 6, 2
"""Nucleons from the observable's nuclei; levels in each nucleus; and levels with moments."""
_ALWAYS_SOLVED, _LARGER = 100_000, 2
"""A neighbour is solved up to this dimension, or this many times the observable's own."""
_NEUTRON_LESS_HYDROGEN = 0.782  # MeV


@dataclass(frozen=True)
class NewLevel:
    """A state's energy above `zero` or, if those are the same, its nucleus's mass.

    `zero` is what the table counts from. That is the `ground` state, unless the table lacks it.
    """

    state: State
    zero: State
    ground: State

    @property
    def states(self) -> tuple[State, ...]:
        return (self.state,)

    @property
    def is_mass(self) -> bool:
        return self.state == self.zero

    @property
    def kind(self) -> str:
        return "E" if self.is_mass else "Ex"

    @property
    def reference_row(self) -> Level:
        return Level(self.zero, "excitation", 0.0, 0.0)

    def row(self, energy: float, error: float) -> Level:
        return Level(self.state, "absolute" if self.is_mass else "excitation", energy, error)

    def added_to(self, table: LevelTable, energy: float, error: float) -> LevelTable:
        """New states come last. A mass takes the place of its nucleus's reference row."""
        rows = {row.state: row for row in table.levels}
        rows.setdefault(self.zero, self.reference_row)
        return LevelTable(tuple((rows | {self.state: self.row(energy, error)}).values()))

    def is_in(self, table: LevelTable) -> bool:
        """Mirror and analogue levels share their theory error, so they count as one."""
        if self.is_mass:
            weighed = {
                n for n, has in zip(table.nuclei, table.has_binding_energy, strict=True) if has
            }
            nucleus, has_isospin = self.state.nucleus, self.state.two_t is not None
            return nucleus in weighed or (has_isospin and nucleus.mirror in weighed)
        return any(state.hosted == self.state.hosted for state in table.states)


@dataclass(frozen=True)
class NewStrength:
    """A BE2, BM1 or BGT between two `states`, or the mu or Q of one."""

    kind: str
    states: tuple[State, ...]

    @property
    def name(self) -> str:
        return f"{self.kind}({' -> '.join(f'{s.nucleus}, {s.label}' for s in self.states)})"

    @property
    def element(self) -> MatrixElement:
        element = parse_observable(self.name)
        assert isinstance(element, MatrixElement)
        return element

    @property
    def resolved(self) -> dict[Label, State]:
        return {self.element.initial: self.states[0], self.element.final: self.states[-1]}

    @classmethod
    def from_element(
        cls, element: MatrixElement, states: Mapping[Label, State]
    ) -> "NewStrength | None":
        """None if no fit or calibration takes it."""
        ends = tuple(dict.fromkeys(states[label] for label in element.labels))
        kind = KINDS.get((element.operator.name, len(ends) == 1))
        if kind is None or not element.has_amplitude:
            return None
        return cls(kind.replace("(", "").replace(")", ""), ends)


@dataclass(frozen=True, eq=False)
class Chart:
    """The low levels of some nuclei, lowest first, and what the fit's `table` has of them."""

    space: ValenceSpace
    table: LevelTable
    spectra: Mapping[Nucleus, Sequence[State]]
    zeros: Mapping[Nucleus, State]
    grounds: Mapping[Nucleus, State]

    @classmethod
    def solve(
        cls, nuclei: Sequence[Nucleus], request: Request, table: LevelTable, runner: Runner
    ) -> "Chart":
        """Levels count from the table's reference level, or else from the ground state."""
        known = Counter(state.host for state in table.states)
        space, hosts = request.centre.space, {n: host_of(n, request.centre) for n in nuclei}
        counts = {host: known[host] + LEVELS for host in sorted(hosts.values())}
        found = lowest_of(counts, None, request.centre, runner)
        spectra = {n: [replace(state, nucleus=n) for state in found[hosts[n]]] for n in nuclei}
        grounds = ground_states(nuclei, request.centre, request.ground_states, runner)
        zeros = grounds | {table.states[row].nucleus: table.states[row] for row in table.references}
        return cls(space, table, spectra, zeros, grounds)

    def level(self, state: State) -> NewLevel:
        return NewLevel(state, self.zeros[state.nucleus], self.grounds[state.nucleus])

    def levels(self, nucleus: Nucleus) -> list[NewLevel]:
        """The mass, and the lowest levels of the lowest T, that the table lacks."""
        states = [self.zeros[nucleus], *self._undisplaced(nucleus)]
        own = (
            self.level(s) for s in dict.fromkeys(states) if s.two_t in (None, nucleus.lowest_two_t)
        )
        lacking = [level for level in own if not level.is_in(self.table)]
        return lacking[: LEVELS + any(level.is_mass for level in lacking)]

    def strengths(self, nucleus: Nucleus, fed: Sequence[Nucleus]) -> Iterator[NewStrength]:
        """Among the lowest levels, and from the ground state to those of the `fed` nuclei."""
        low = self._undisplaced(nucleus)[:LEVELS]
        gammas = product(("BE2", "BM1"), (pair[::-1] for pair in combinations(low, 2)))
        moments = product(("mu", "Q"), zip(low[:MOMENTS]))
        finals = (state for daughter in fed for state in self._undisplaced(daughter)[:LEVELS])
        decays = (("BGT", (self.zeros[nucleus], final)) for final in finals)
        for kind, states in (*gammas, *moments, *decays):
            with suppress(InputError):  # A selection rule forbids it.
                strength = NewStrength(kind, states)
                strength.element.require_allowed(self.space)
                strength.element.links(strength.resolved)
                yield strength

    def name(self, candidate: NewLevel | NewStrength) -> str:
        """As `predict` reads it, with T only where it may be needed."""
        first, *last = map(self._label, candidate.states)
        nuclei = [state.nucleus for state in candidate.states]
        final = "".join(f" -> {f'{nuclei[1]}, ' * (nuclei[1] != nuclei[0])}{text}" for text in last)
        return f"{candidate.kind}({nuclei[0]}, {first}{final})"

    @property
    def has_displaced(self) -> bool:
        return any(self._undisplaced(n) != list(own) for n, own in self.spectra.items())

    def _undisplaced(self, nucleus: Nucleus) -> list[State]:
        """A fit could not take a measured level that may be an intruder."""
        spectrum = self.spectra[nucleus]
        return [s for s in spectrum if not may_be_displaced(self.space, s, self.table)]

    def _label(self, state: State) -> str:
        spectrum = self.spectra.get(state.nucleus, ())
        alike = [s for s in spectrum if (s.two_j, s.parity) == (state.two_j, state.parity)]
        is_plain = alike[state.rank - 1 : state.rank] == [state]
        return StateLabel.from_state(replace(state, two_t=None) if is_plain else state).text


def host_of(nucleus: Nucleus, interaction: Interaction) -> Nucleus:
    """Itself or, with isospin, its mirror if that has N > Z."""
    return nucleus.isobar(nucleus.lowest_two_t) if interaction.conserves_isospin else nucleus


def neighbours(nuclei: Sequence[Nucleus], interaction: Interaction) -> list[Nucleus]:
    """The hosts of those within `REACH`, but for any that would cost far more to solve."""
    space = interaction.space
    limit = max([_ALWAYS_SOLVED, *(_LARGER * dimension(space, nucleus) for nucleus in nuclei)])
    steps = [
        (z, n) for z, n in product(range(-REACH, REACH + 1), repeat=2) if abs(z) + abs(n) <= REACH
    ]
    near = {
        host_of(Nucleus(a.protons + z, a.neutrons + n), interaction)
        for a in nuclei
        for z, n in steps
    }
    return sorted(
        n for n in near if n in space and n != space.core and 0 < dimension(space, n) <= limit
    )


def daughters(nucleus: Nucleus, masses: Masses) -> list[Nucleus]:
    """Those to which the mass table lets it beta decay."""
    sides = {step: Nucleus(nucleus.protons + step, nucleus.neutrons - step) for step in (1, -1)}
    return [
        daughter
        for step, daughter in sides.items()
        if {nucleus, daughter} <= masses.keys()
        and masses[daughter].energy - masses[nucleus].energy + step * _NEUTRON_LESS_HYDROGEN > 0
    ]
