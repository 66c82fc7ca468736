"""Proton separation energies and the Q values of beta decay, which need the Coulomb energy."""

from dataclasses import dataclass, replace
from functools import partial
from math import hypot
from typing import Self

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.quantities.composite import Composite
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.coulomb import (
    gives_masses,
    has_coulomb,
    mirror_shift,
    subtracted_coulomb,
    unbound_excess,
)
from bayes_sd.quantities.kinds import Energy
from bayes_sd.quantities.labels import Ground
from bayes_sd.quantities.setting import Measured, Setting, Tables
from bayes_sd.quantities.solution import Solution
from bayes_sd.quantities.syntax import Form
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD, ValenceSpace

_ARGON_37 = Nucleus(18, 19)
"""The one sd nucleus with N > Z that decays by electron capture alone."""
_HIGHEST_TESTED_EXCESS = 4
"""The largest Z − N among the measured masses."""


@dataclass(frozen=True, eq=False)
class MassDifference(Composite):
    """From two ground states' binding energies, those of `coulomb.py`, in MeV:

        Sp, S2p = B(nucleus) − B(other),    Qbeta = B(other) − B(nucleus) ± (m_n − m_H).

    `other` is what is left after the emission or the decay. With `own_coulomb` the interaction
    has the Coulomb energy, and none is added.
    """

    nucleus: Nucleus
    other: Nucleus
    tables: Tables | None = None
    own_coulomb: bool = False

    @property
    def is_decay(self) -> bool:
        return self.nucleus.mass == self.other.mass

    @property
    def ends(self) -> tuple[Nucleus, Nucleus]:
        """The nucleus whose energy is added, and the one whose energy is subtracted."""
        return (self.nucleus, self.other) if self.is_decay else (self.other, self.nucleus)

    @property
    def rest_mass(self) -> float:
        return self.is_decay * (unbound_excess(self.nucleus) - unbound_excess(self.other))

    @property
    def parts(self) -> tuple[Energy, ...]:
        """No states are named until it is completed, so that `require_allowed` gives the reason."""
        upper, lower = map(Ground, self.ends)
        return () if self.tables is None else (Energy(self.name, upper, lower),)

    def require_allowed(self, space: ValenceSpace) -> None:
        for nucleus in (self.nucleus, self.other):
            try:
                space.valence(nucleus)
            except InputError as error:
                raise InputError(
                    f"{self.name} needs the mass of {nucleus}, which the model cannot give. {error}"
                ) from None

    def completed(self, setting: Setting) -> Self:
        centre = setting.centre
        if not gives_masses(centre):
            raise InputError(
                f"{self.name} needs the Coulomb energy, which this interaction lacks. Ours, with "
                f"its error, is known only for the sd and pf shells, and not for the "
                f"{centre.space}. Take a difference of two E, and add your own."
            )
        return replace(self, tables=setting.tables, own_coulomb=has_coulomb(centre))

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        upper, lower = (
            0.0 if self.own_coulomb else _still_to_add(solution, nucleus) for nucleus in self.ends
        )
        nuclear = self.parts[0].values(solution, constants)
        return nuclear + upper - lower + self.rest_mass

    def measured(self) -> Measured | None:
        value, is_measured = self._tabulated()
        return value if is_measured else None

    def remarks(self, solution: Solution, constants: ConstantValues) -> list[str]:
        remarks, (value, is_measured) = [], self._tabulated()
        if self.is_decay:
            way = "beta-minus" if self.other.protons > self.nucleus.protons else "electron capture"
            remarks.append(f"{way} to {self.other}")
        if value and not is_measured:
            symbol = "Q" if self.is_decay else self.name.partition("(")[0]
            remarks.append(
                f"AME2020 extrapolates {symbol} = {value.value:.2f} ± {value.error:.2f} MeV"
            )
        if self.own_coulomb:
            remarks.append("with the interaction's own Coulomb energy")
        elif self.nucleus.protons - self.nucleus.neutrons > _HIGHEST_TESTED_EXCESS:
            remarks.append(f"Coulomb energy untested beyond Z − N = {_HIGHEST_TESTED_EXCESS}")
        return remarks

    def notes(self, solution: Solution, constants: ConstantValues) -> list[str]:
        notes = []
        if not self.own_coulomb:
            upper, lower = (_coulomb_energy(solution.space, n) for n in self.ends)
            notes.append(f"The Coulomb energy adds {upper - lower:+.2f} MeV to it.")
        if self.is_decay and self.other.protons < self.nucleus.protons:
            notes.append("This is Q_EC, between atoms. A positron has 1.022 MeV less.")
        return notes

    def _tabulated(self) -> tuple[Measured | None, bool]:
        """The mass table's value, and whether both its masses are measured."""
        upper, lower = (self.tables.masses.get(n) if self.tables else None for n in self.ends)
        if not (upper and lower):
            return None, False
        value = Measured(lower[0] - upper[0] + self.rest_mass, hypot(upper[1], lower[1]))
        return value, upper[2] and lower[2]


def _coulomb_energy(space: ValenceSpace, nucleus: Nucleus) -> float:
    return subtracted_coulomb(space, nucleus) + (space == SD) * mirror_shift(nucleus)


def _still_to_add(solution: Solution, nucleus: Nucleus) -> float:
    # Where a state with a T has a theory error, its mirror shift is part of that.
    state = solution.states[Ground(nucleus)]
    is_shifted = state in solution.shifts and state.two_t is not None
    return (subtracted_coulomb if is_shifted else _coulomb_energy)(solution.space, nucleus)


def _separation(protons: int, name: str, arguments: str) -> MassDifference:
    nucleus = Nucleus.from_name(arguments)
    return MassDifference(
        name, "MeV", nucleus, Nucleus(nucleus.protons - protons, nucleus.neutrons)
    )


def towards_stability(nucleus: Nucleus) -> Nucleus:
    """The neighbouring isobar towards N = Z or, above A = 40, the liquid drop's valley."""
    mass = nucleus.mass
    valley = mass / (2 if mass <= 40 else 1.98 + 0.0155 * mass ** (2 / 3))
    step = 1 if nucleus.protons < valley and nucleus != _ARGON_37 else -1
    return Nucleus(nucleus.protons + step, nucleus.neutrons - step)


def _q_value(name: str, arguments: str) -> MassDifference:
    nucleus = Nucleus.from_name(arguments)
    return MassDifference(name, "MeV", nucleus, towards_stability(nucleus))


FORMS = {
    "Sp": Form("23Al", partial(_separation, 1)),
    "S2p": Form("22Si", partial(_separation, 2)),
    "Qbeta": Form("24O", _q_value),
}
