"""Nuclei, and the quantum numbers that name their states."""

import re
from dataclasses import dataclass, field, replace
from typing import Self

from bayes_sd.errors import InputError

_SYMBOLS = """
    n H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se
    Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy
    Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U
"""
ELEMENTS = tuple(_SYMBOLS.split())
_PROTONS = {symbol.lower(): protons for protons, symbol in enumerate(ELEMENTS) if protons}


def format_spin(doubled: int) -> str:
    """Write a doubled angular momentum as `2` or `5/2`."""
    return f"{doubled}/2" if doubled % 2 else str(doubled // 2)


def format_parity(parity: int) -> str:
    return "+" if parity > 0 else "-"


@dataclass(frozen=True, order=True)
class Nucleus:
    """Full proton and neutron numbers, core included."""

    protons: int
    neutrons: int

    @classmethod
    def from_name(cls, name: str) -> Self:
        """Read `24Mg`, `Mg24` or `mg-24`."""
        text = name.strip().lower()
        match = re.fullmatch(r"(?P<mass>\d{1,3})[- ]?(?P<symbol>[a-z]+)", text) or re.fullmatch(
            r"(?P<symbol>[a-z]+)[- ]?(?P<mass>\d{1,3})", text
        )
        if not match or match["symbol"] not in _PROTONS:
            raise InputError(f"'{name}' is not a nucleus. Write it like 24Mg, Mg24 or mg-24.")
        protons, mass = _PROTONS[match["symbol"]], int(match["mass"])
        if mass < protons:
            raise InputError(f"'{name}' is not a nucleus: it has more protons than nucleons.")
        return cls(protons, mass - protons)

    @property
    def mass(self) -> int:
        return self.protons + self.neutrons

    @property
    def mirror(self) -> "Nucleus":
        return Nucleus(self.neutrons, self.protons)

    def isobar(self, neutron_excess: int) -> "Nucleus":
        """The nucleus of this mass number with the given N − Z."""
        return Nucleus((self.mass - neutron_excess) // 2, (self.mass + neutron_excess) // 2)

    @property
    def lowest_two_t(self) -> int:
        """Twice the lowest isospin, |N − Z|."""
        return abs(self.neutrons - self.protons)

    def __str__(self) -> str:
        return f"{self.mass}{ELEMENTS[self.protons]}"


@dataclass(frozen=True, order=True)
class State:
    """The `rank`-th state, counted from 1, among those of a nucleus with this J, T and
    parity, which is +1 or −1.

    `two_t` is None where the interaction breaks isospin. The label of a `signed` state shows its
    parity, as it must in a space that has both.
    """

    nucleus: Nucleus
    two_j: int
    two_t: int | None
    rank: int
    parity: int
    signed: bool = field(default=False, compare=False)

    @property
    def host(self) -> Nucleus:
        """The nucleus that it is solved in. With isospin, that is the isobar with N − Z = 2T, which
        has this state, at the same energy, at its lowest T."""
        return self.nucleus if self.two_t is None else self.nucleus.isobar(self.two_t)

    @property
    def hosted(self) -> "State":
        """The member of this state's isospin multiplet that is solved for."""
        return replace(self, nucleus=self.host)

    @property
    def label(self) -> str:
        isospin = "" if self.two_t is None else f"(T={format_spin(self.two_t)})"
        sign = format_parity(self.parity) * self.signed
        return f"{format_spin(self.two_j)}{sign}_{self.rank}{isospin}"

    def __str__(self) -> str:
        return f"{self.nucleus} {self.label}"
