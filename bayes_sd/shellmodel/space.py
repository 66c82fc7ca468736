"""Valence spaces: the orbits above an inert core, the same for protons and neutrons."""

from dataclasses import dataclass, field
from functools import cached_property

from bayes_sd.errors import InputError
from bayes_sd.shellmodel.nucleus import Nucleus

ORBITAL_LETTERS = "spdfghijk"
MAX_SUBSTATES = 62
"""A Slater determinant is the bits of one signed 64-bit integer."""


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

    def __str__(self) -> str:
        return f"{ORBITAL_LETTERS[self.ell]}{self.two_j}/2"


@dataclass(frozen=True)
class ValenceSpace:
    """Orbits of one parity above a core with `core` protons and as many neutrons."""

    orbits: tuple[Orbit, ...]
    core: int
    name: str = field(default="valence", compare=False)

    def __post_init__(self) -> None:
        names = [str(orbit) for orbit in self.orbits]
        if len({orbit.ell % 2 for orbit in self.orbits}) > 1:
            raise InputError(
                f"The orbits {', '.join(names)} mix parities, which needs the centre-of-mass "
                "motion removed. Use orbits of one parity."
            )
        if not names or len(set(names)) < len(names):
            raise InputError(f"A valence space needs orbits that differ in l or j, not {names}.")
        if self.size > MAX_SUBSTATES:
            raise InputError(f"The orbits hold {self.size} protons; the limit is {MAX_SUBSTATES}.")

    @cached_property
    def substates(self) -> tuple[tuple[int, int], ...]:
        """(orbit index, 2m) of each single-particle state. Position k is bit k of a determinant."""
        return tuple(
            (index, two_m)
            for index, orbit in enumerate(self.orbits)
            for two_m in range(-orbit.two_j, orbit.two_j + 1, 2)
        )

    @property
    def size(self) -> int:
        """How many protons, or neutrons, fill the space."""
        return len(self.substates)

    def __contains__(self, nucleus: Nucleus) -> bool:
        return all(0 <= n - self.core <= self.size for n in (nucleus.protons, nucleus.neutrons))

    def valence(self, nucleus: Nucleus) -> tuple[int, int]:
        """The numbers of valence protons and neutrons."""
        if nucleus not in self:
            raise InputError(
                f"{nucleus} (Z = {nucleus.protons}, N = {nucleus.neutrons}) is outside the "
                f"{self.name} space, where Z and N run from {self.core} to {self.core + self.size}."
            )
        return nucleus.protons - self.core, nucleus.neutrons - self.core

    def parity(self, nucleus: Nucleus) -> int:
        """The parity, +1 or −1, of all the states of a nucleus in this space."""
        return (-1) ** (self.orbits[0].ell * sum(self.valence(nucleus)))


P = ValenceSpace((Orbit(0, 1, 1), Orbit(0, 1, 3)), 2, "p")
SD = ValenceSpace((Orbit(0, 2, 3), Orbit(0, 2, 5), Orbit(1, 0, 1)), 8, "sd")
PF = ValenceSpace((Orbit(0, 3, 7), Orbit(1, 1, 3), Orbit(0, 3, 5), Orbit(1, 1, 1)), 20, "pf")
SPACES = {space.name: space for space in (P, SD, PF)}
