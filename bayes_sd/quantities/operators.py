"""The electromagnetic, weak and scalar operators, as sums of constants times fixed tensors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from math import pi, sqrt
from operator import itemgetter
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace

Parts = Mapping[str, OneBodyOperator]
WHOLE = "whole"
"""The name of the one part of an operator that has no constants."""
MULTIPOLES = {
    "M1": "mu_N^2",
    "E2": "e^2 fm^4",
    "E1": "e^2 fm^2",
    "M2": "mu_N^2 fm^2",
    "E3": "e^2 fm^6",
}
"""With the unit of B. O(EL) = Σ e r^L Y_L, and O(ML) = Σ (g_s s + 2 g_l l/(L + 1)) · ∇(r^L Y_L)."""
_G_FACTORS = {"gl_p": 1.0, "gl_n": 0.0, "gs_p": 5.586, "gs_n": -3.826}


def _unity(constants: ConstantValues) -> float:
    return 1.0


def _length_to(power: int, constants: ConstantValues) -> float | Floats:
    return constants["b"] ** power


@dataclass(frozen=True, eq=False)
class Operator:
    """O = overall × Σ constant × tensor, over the `parts` that it has in a valence space.

    Attributes:
        constants: the names that it uses, with their bare values.
        acts_within, acts_between: whether it connects states of one nucleus, and of neighbouring
            isobars.
        errs_like: a calibrated operator whose theory error it takes, and its weight in that one.
    """

    name: str
    rank: int
    parts: Callable[[ValenceSpace], Parts]
    constants: Mapping[str, float] = field(default_factory=dict)
    overall: Callable[[ConstantValues], float | Floats] = _unity
    acts_within: bool = True
    acts_between: bool = False
    errs_like: tuple[str, float] | None = None

    def parities(self, space: ValenceSpace) -> set[int]:
        """The factors by which it can change a state's parity. None, if it vanishes there."""
        return {sign for tensor in self.parts(space).values() for sign in tensor.parities(space)}

    @classmethod
    def from_tensor(cls, tensor: OneBodyOperator) -> Self:
        within = tensor.proton is not None or tensor.neutron is not None
        between = tensor.exchange is not None
        if not within and not between:
            raise InputError("The operator is empty. Give its proton, neutron or exchange part.")
        return cls(
            "this operator",
            tensor.rank,
            lambda _: {WHOLE: tensor},
            acts_within=within,
            acts_between=between,
        )


def multipole(name: str, nucleus: Nucleus) -> Operator:
    """One of the `MULTIPOLES`."""
    rank = int(name[1])
    if name == "M1":
        return magnetic_dipole()
    length = {"b": onebody.oscillator_length(nucleus.mass)}
    if name == "M2":
        bare = _G_FACTORS | length
        return Operator(name, rank, _m2_parts, bare, partial(_length_to, 1))
    # Charges that leave the centre of mass at rest.
    recoil = {"e1_p": nucleus.neutrons / nucleus.mass, "e1_n": -nucleus.protons / nucleus.mass}
    bare = (recoil if name == "E1" else {"e_p": 1.36, "e_n": 0.45}) | length
    return Operator(name, rank, partial(_electric_parts, rank), bare, partial(_length_to, rank))


def magnetic_dipole() -> Operator:
    """O(M1) = √(3/4π) Σ (g_l l + g_s s + g_t √(8π) [Y₂ s]¹), in μ_N."""
    return Operator("M1", 1, _dipole_parts, _G_FACTORS | {"gt_p": 0.0, "gt_n": 0.0})


def gamow_teller(g_a: float = 1.0, quenching: float = 1.0) -> Operator:
    """O(GT) = g_A Σ (q σ + δ_l l + δ_t √(8π) [Y₂ σ]¹) t±.

    Bare, and with g_A q = 1, its sum rule is S₋ − S₊ = 3(N − Z).
    """
    bare = {"g_A": g_a, "quenching": quenching, "delta_l": 0.0, "delta_t": 0.0}
    return Operator("GT", 1, _weak_parts, bare, itemgetter("g_A"), False, True)


def spin_orbit() -> Operator:
    """Σ l·s over the valence protons and neutrons, in ħ²."""

    def parts(space: ValenceSpace) -> Parts:
        elements = onebody.spin_orbit(space)
        return {WHOLE: OneBodyOperator(0, elements, elements)}

    return Operator("l·s", 0, parts)


def number(orbit: str, *, protons: bool) -> Operator:
    """How many protons, or else neutrons, are in the orbit named like `d5/2` or `0d5/2`."""

    def parts(space: ValenceSpace) -> Parts:
        elements = onebody.scalar(
            space, np.eye(len(space.orbits))[find_orbit(space, orbit, protons)]
        )
        return {WHOLE: OneBodyOperator(0, *((elements, None) if protons else (None, elements)))}

    return Operator("an occupation", 0, parts)


def spin(*, protons: bool) -> Operator:
    """Σ s over the protons, or else the neutrons, in ħ.

    With μ = g_l J + (g_s − g_l) S, it has the theory error of a magnetic moment over |g_s − g_l|.
    """

    def parts(space: ValenceSpace) -> Parts:
        return {
            WHOLE: OneBodyOperator(1, **{"proton" if protons else "neutron": onebody.spin(space)})
        }

    bare, kind = magnetic_dipole().constants, "p" if protons else "n"
    weight = sqrt(3 / (4 * pi)) * abs(bare[f"gs_{kind}"] - bare[f"gl_{kind}"])
    return Operator(f"the spin S_{kind}", 1, parts, errs_like=("M1", weight))


def find_orbit(space: ValenceSpace, name: str, is_proton: bool) -> int:
    """The place in `space.orbits` of the proton or neutron orbit named like `d5/2` or `0d5/2`."""
    own = space.by_kind[not is_proton]
    found = [o for o in own if name in (str(o), f"{o.nodes}{o}")]
    if not found:
        kind = "protons" if is_proton else "neutrons"
        choices = ", ".join(f"{o.nodes}{o}" for o in own)
        raise InputError(
            f"The {space.name} space has no orbit {name} for {kind}. "
            + (f"Choose from {choices}." if own else f"All its {kind} are in the core.")
        )
    return space.orbits.index(found[0])


def weisskopf(name: str, mass: int) -> float:
    """B_W(EL) = (1/4π) (3/(L + 3))² R^2L and B_W(ML) = (10/π) (3/(L + 3))² R^(2L−2), in the units
    of `MULTIPOLES`, with R = 1.2 A^(1/3) fm."""
    rank, radius = int(name[1]), 1.2 * mass ** (1 / 3)
    electric = (3 / (rank + 3)) ** 2 * radius ** (2 * rank) / (4 * pi)
    return electric if name[0] == "E" else 40 * electric / radius**2


@cache
def _electric_parts(rank: int, space: ValenceSpace) -> Parts:
    return _for_both_kinds("e1" if rank == 1 else "e", rank, onebody.multipole(space, rank))


@cache
def _m2_parts(space: ValenceSpace) -> Parts:
    return {
        **_for_both_kinds("gl", 2, onebody.magnetic_multipole(space, 2, is_spin=False)),
        **_for_both_kinds("gs", 2, onebody.magnetic_multipole(space, 2, is_spin=True)),
    }


@cache
def _dipole_parts(space: ValenceSpace) -> Parts:
    norm = sqrt(3 / (4 * pi))
    return {
        **_for_both_kinds("gl", 1, norm * onebody.orbital_momentum(space)),
        **_for_both_kinds("gs", 1, norm * onebody.spin(space)),
        **_for_both_kinds("gt", 1, norm * onebody.spin_tensor(space)),
    }


@cache
def _weak_parts(space: ValenceSpace) -> Parts:
    return {
        "quenching": OneBodyOperator(1, exchange=2 * onebody.spin(space)),
        "delta_l": OneBodyOperator(1, exchange=onebody.orbital_momentum(space)),
        "delta_t": OneBodyOperator(1, exchange=2 * onebody.spin_tensor(space)),
    }


def _for_both_kinds(constant: str, rank: int, elements: Floats) -> Parts:
    return {
        f"{constant}_p": OneBodyOperator(rank, proton=elements),
        f"{constant}_n": OneBodyOperator(rank, neutron=elements),
    }
