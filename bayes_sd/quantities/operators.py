"""The electromagnetic, weak and scalar operators, as sums of constants times fixed tensors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from math import pi, sqrt
from operator import itemgetter
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace

Parts = Mapping[str, OneBodyOperator]
WHOLE = "whole"
"""The name of the one part of an operator that has no constants."""


def _unity(constants: ConstantValues) -> float:
    return 1.0


def _oscillator_area(constants: ConstantValues) -> float | Floats:
    return constants["b"] ** 2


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


def electric_quadrupole(mass: int) -> Operator:
    """O(E2) = Σ e r² Y₂, in e fm²."""
    bare = {"e_p": 1.36, "e_n": 0.45, "b": onebody.oscillator_length(mass)}
    return Operator("E2", 2, _quadrupole_parts, bare, _oscillator_area)


def magnetic_dipole() -> Operator:
    """O(M1) = √(3/4π) Σ (g_l l + g_s s + g_t √(8π) [Y₂ s]¹), in μ_N."""
    bare = {"gl_p": 1.0, "gl_n": 0.0, "gs_p": 5.586, "gs_n": -3.826, "gt_p": 0.0, "gt_n": 0.0}
    return Operator("M1", 1, _dipole_parts, bare)


def gamow_teller(g_a: float = 1.0, quenching: float = 1.0) -> Operator:
    """O(GT) = g_A Σ (q σ + δ_l l + δ_t √(8π) [Y₂ σ]¹) t±.

    Bare, and with g_A q = 1, its sum rule is S₋ − S₊ = 3(N − Z).
    """
    bare = {"g_A": g_a, "quenching": quenching, "delta_l": 0.0, "delta_t": 0.0}
    return Operator("GT", 1, _weak_parts, bare, itemgetter("g_A"), False, True)


def spin_orbit() -> Operator:
    """Σ l·s over protons and neutrons, in ħ². The closed core adds nothing."""

    def parts(space: ValenceSpace) -> Parts:
        elements = onebody.spin_orbit(space)
        return {WHOLE: OneBodyOperator(0, elements, elements)}

    return Operator("l·s", 0, parts)


def number(orbit: str, *, protons: bool) -> Operator:
    """How many protons, or else neutrons, are in the orbit named like `d5/2` or `0d5/2`."""

    def parts(space: ValenceSpace) -> Parts:
        elements = onebody.scalar(space, np.eye(len(space.orbits))[find_orbit(space, orbit)])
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


def find_orbit(space: ValenceSpace, name: str) -> int:
    """The place in the space of the orbit named like `d5/2` or `0d5/2`."""
    found = [k for k, o in enumerate(space.orbits) if name in (str(o), f"{o.nodes}{o}")]
    if len(found) != 1:
        raise InputError(
            f"The {space.name} space has {'more than one' if found else 'no'} orbit {name}. "
            f"Choose from {', '.join(f'{o.nodes}{o}' for o in space.orbits)}."
        )
    return found[0]


def weisskopf_e2(mass: int) -> float:
    """B_W(E2) = (1/4π) (3/5)² R⁴ in e² fm⁴, with R = 1.2 A^(1/3) fm."""
    return (3 / 5) ** 2 * (1.2 * mass ** (1 / 3)) ** 4 / (4 * pi)


WEISSKOPF_M1 = 10 / pi * (3 / 4) ** 2
"""B_W(M1), in μ_N²."""


@cache
def _quadrupole_parts(space: ValenceSpace) -> Parts:
    return _for_both_kinds("e", 2, onebody.multipole(space, 2))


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
