"""Valence spaces: the orbits of protons and neutrons above an inert core, and their truncation."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple, Self

from bayes_sd.errors import InputError
from bayes_sd.shellmodel.nucleus import Nucleus, State

ORBITAL_LETTERS = "spdfghijk"
MAX_SUBSTATES = 62
"""For each kind of nucleon: its Slater determinant is the bits of one signed 64-bit integer."""
PROTON, NEUTRON = KINDS = 0, 1
DEFAULT_LAWSON = 10.0
"""MeV, as in KSHELL."""


@dataclass(frozen=True)
class Orbit:
    """An oscillator orbit. Its radial function is positive at the origin, and j = l + s in that
    order of coupling. `nodes` counts from 0."""

    nodes: int
    ell: int
    two_j: int

    def __post_init__(self) -> None:
        known = self.nodes >= 0 and 0 <= self.ell < len(ORBITAL_LETTERS)
        if not known or self.two_j < 1 or abs(self.two_j - 2 * self.ell) != 1:
            raise InputError(f"No orbit has n = {self.nodes}, l = {self.ell}, j = {self.two_j}/2.")

    @property
    def parity(self) -> int:
        return (-1) ** self.ell

    @property
    def quanta(self) -> int:
        return 2 * self.nodes + self.ell

    def __str__(self) -> str:
        return f"{ORBITAL_LETTERS[self.ell]}{self.two_j}/2"


Orbits = tuple[Orbit, ...]


@cache
def substates(orbits: Orbits) -> Sequence[tuple[int, int]]:
    """(orbit index, 2m) of each single-particle state. Position k is bit k of a determinant."""
    return [
        (index, two_m)
        for index, orbit in enumerate(orbits)
        for two_m in range(-orbit.two_j, orbit.two_j + 1, 2)
    ]


class Limit(NamedTuple):
    """At most so many nucleons in these orbits, protons and neutrons together.

    An orbit is `f5/2`, or `0f5/2` with its nodes. `p:f5/2` counts only protons, `n:f5/2` neutrons.
    """

    orbits: tuple[str, ...]
    most: int

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read `p3/2,f5/2,p1/2=2`."""
        match = re.fullmatch(r"([^=]+)=\s*(\d+)\s*", text.lower())
        names = re.split(r"[\s,]+", match[1].strip(" ,")) if match else []
        if not match or not all(names):
            raise InputError(
                f'"{text}" is no limit. Write the orbits and the most nucleons that they may hold, '
                "like p3/2,f5/2,p1/2=2."
            )
        return cls(tuple(sorted(set(names))), int(match[2]))

    def __str__(self) -> str:
        return f"{','.join(self.orbits)}={self.most}"


class Truncation(NamedTuple):
    """Which configurations a space keeps.

    Attributes:
        hw: the most oscillator quanta above a nucleus's lowest filling, if that is limited.
        lawson: β of `centre_of_mass`, in MeV. None leaves it to the space.
    """

    limits: tuple[Limit, ...] = ()
    hw: int | None = None
    lawson: float | None = None

    def __str__(self) -> str:
        options = [("limit", limit) for limit in self.limits]
        given = (*options, ("hw", self.hw), ("lawson", self.lawson))
        return " ".join(f"--{name} {value}" for name, value in given if value is not None)


@dataclass(frozen=True)
class ValenceSpace:
    """The orbits that valence protons and neutrons may occupy above the `core`."""

    proton_orbits: Orbits
    neutron_orbits: Orbits
    core: Nucleus
    name: str = field(default="valence", compare=False)
    truncation: Truncation = field(default_factory=Truncation)

    @classmethod
    def symmetric(cls, orbits: Orbits, core: int, name: str = "valence") -> Self:
        """The same orbits for both kinds, above `core` protons and as many neutrons."""
        return cls(orbits, orbits, Nucleus(core, core), name)

    def __post_init__(self) -> None:
        if not self.orbits:
            raise InputError("A valence space needs orbits.")
        if self.core.protons % 2 or self.core.neutrons % 2:
            raise InputError(
                f"A core of {self.core.protons} protons and {self.core.neutrons} neutrons is no "
                "set of full orbits. Both numbers must be even."
            )
        for orbits in self.by_kind:
            if len(set(names := list(map(str, orbits)))) < len(names):
                raise InputError(
                    f"A valence space needs orbits that differ in l or j, not {names}."
                )
        if (most := max(self.capacities)) > MAX_SUBSTATES:
            raise InputError(
                f"The orbits hold {most} nucleons of one kind; the limit is {MAX_SUBSTATES}."
            )
        limits, hw, lawson = self.truncation
        if not (hw or 0) >= 0 or not 0 <= (lawson or 0) <= 100:
            raise InputError(
                f"{self.truncation}: hw counts quanta from 0, and lawson is from 0 to 100 MeV."
            )
        known = {name for kind in KINDS for o in self.by_kind[kind] for name in _names(kind, o)}
        for name in {name for limit in limits for name in limit.orbits} - known:
            raise InputError(
                f"The limit names {name}, which is not in the {self.name} space. Its orbits are "
                f"{', '.join(f'{o.nodes}{o}' for o in self.orbits)}."
            )

    def truncated(
        self, limits: str | Iterable[str] = (), hw: int | None = None, lawson: float | None = None
    ) -> Self:
        """With this truncation in place of its own. A limit is written `p3/2,f5/2,p1/2=2`."""
        texts = [limits] if isinstance(limits, str) else limits
        rules = tuple(sorted(set(map(Limit.from_text, texts))))
        return replace(self, truncation=Truncation(rules, hw, lawson))

    @cached_property
    def whole(self) -> Self:
        """Without its truncation."""
        return self if self.truncation == Truncation() else self.truncated()

    @property
    def by_kind(self) -> tuple[Orbits, Orbits]:
        return self.proton_orbits, self.neutron_orbits

    @cached_property
    def orbits(self) -> Orbits:
        """Those of the protons, and then those that only neutrons have."""
        return tuple(dict.fromkeys((*self.proton_orbits, *self.neutron_orbits)))

    @cached_property
    def capacities(self) -> tuple[int, int]:
        """How many protons and how many neutrons fill the space."""
        return len(substates(self.proton_orbits)), len(substates(self.neutron_orbits))

    @cached_property
    def weights(self) -> tuple[tuple[tuple[int, ...], ...], ...]:
        """What a nucleon counts toward each limit, and then toward hw: [kind][rule][orbit]."""
        limits, hw, _ = self.truncation
        return tuple(
            tuple(
                tuple(int(not _names(kind, o).isdisjoint(limit.orbits)) for o in orbits)
                for limit in limits
            )
            + ((tuple(o.quanta for o in orbits),) if hw is not None else ())
            for kind, orbits in enumerate(self.by_kind)
        )

    @property
    def is_symmetric(self) -> bool:
        """Whether it treats protons and neutrons alike, as isospin needs."""
        is_alike = self.proton_orbits == self.neutron_orbits and self.core == self.core.mirror
        return is_alike and self.weights[PROTON] == self.weights[NEUTRON]

    @property
    def has_two_parities(self) -> bool:
        return any(len({orbit.parity for orbit in orbits}) > 1 for orbits in self.by_kind)

    @cached_property
    def spans_major_shells(self) -> bool:
        """Whether one quantum of centre-of-mass motion can move a nucleon within the space."""
        return any(
            a.quanta - b.quanta == abs(a.ell - b.ell) == 1 and abs(a.two_j - b.two_j) <= 2
            for orbits in self.by_kind
            for a, b in product(orbits, repeat=2)
        )

    @property
    def lawson(self) -> float:
        """β of the Lawson term, in MeV."""
        given = self.truncation.lawson
        return DEFAULT_LAWSON * self.spans_major_shells if given is None else given

    def __str__(self) -> str:
        return f"{self.name} space{f' with {self.truncation}' * bool(str(self.truncation))}"

    def __contains__(self, nucleus: Nucleus) -> bool:
        pairs = zip(self._beyond_core(nucleus), self.capacities, strict=True)
        return all(0 <= count <= most for count, most in pairs)

    def valence(self, nucleus: Nucleus) -> tuple[int, int]:
        """The numbers of valence protons and neutrons."""
        if nucleus not in self:
            (z, n), (protons, neutrons) = astuple(self.core), self.capacities
            raise InputError(
                f"{nucleus} (Z = {nucleus.protons}, N = {nucleus.neutrons}) is outside the "
                f"{self.name} space, where Z runs from {z} to {z + protons} and N from {n} to "
                f"{n + neutrons}."
            )
        return self._beyond_core(nucleus)

    def state(
        self, nucleus: Nucleus, two_j: int, two_t: int | None, rank: int, parity: int | None = None
    ) -> State:
        """The parity may be left out where the space has only one for each nucleus."""
        if parity is None and self.has_two_parities:
            raise InputError(
                f"The {self.name} space has both parities, so a state of {nucleus} needs its sign, "
                "like 2+ or 3-."
            )
        parity = parity or self.normal_parity(nucleus)
        return State(nucleus, two_j, two_t, rank, parity, self.has_two_parities)

    def lowest_quanta(self, nucleus: Nucleus) -> int:
        """The oscillator quanta of the valence nucleons in the lowest filling."""
        pairs = zip(self._sorted_quanta, self.valence(nucleus), strict=True)
        return sum(sum(quanta[:count]) for quanta, count in pairs)

    @cached_property
    def _sorted_quanta(self) -> list[list[int]]:
        return [sorted(own[index].quanta for index, _ in substates(own)) for own in self.by_kind]

    def normal_parity(self, nucleus: Nucleus) -> int:
        """That of the lowest filling, +1 or −1. The core's is taken as +1."""
        return (-1) ** self.lowest_quanta(nucleus)

    def _beyond_core(self, nucleus: Nucleus) -> tuple[int, int]:
        return nucleus.protons - self.core.protons, nucleus.neutrons - self.core.neutrons


def _names(kind: int, orbit: Orbit) -> set[str]:
    """The ways in which a `Limit` may name it."""
    return {f"{who}{nodes}{orbit}" for who in ("", "pn"[kind] + ":") for nodes in ("", orbit.nodes)}


P = ValenceSpace.symmetric((Orbit(0, 1, 1), Orbit(0, 1, 3)), 2, "p")
SD = ValenceSpace.symmetric((Orbit(0, 2, 3), Orbit(0, 2, 5), Orbit(1, 0, 1)), 8, "sd")
PF = ValenceSpace.symmetric(
    (Orbit(0, 3, 7), Orbit(1, 1, 3), Orbit(0, 3, 5), Orbit(1, 1, 1)), 20, "pf"
)
SPACES = {space.name: space for space in (P, SD, PF)}
