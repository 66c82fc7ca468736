"""The electromagnetic, weak and scalar operators, as sums of constants times fixed tensors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import pi, sqrt
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.observables.constants import ConstantValues, oscillator_length
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace

Terms = list[tuple[float | Floats, OneBodyOperator]]


@dataclass(frozen=True, eq=False)
class Operator:
    """O = Σ coefficient × tensor, over the `terms` for a valence space and a set of constants.

    Attributes:
        constants: the names that it uses, with its own default where `Constants` may have none.
        acts_within, acts_between: whether it connects states of one nucleus, and of neighbouring
            isobars.
    """

    name: str
    rank: int
    terms: Callable[[ValenceSpace, ConstantValues], Terms]
    constants: Mapping[str, float | None] = field(default_factory=dict)
    acts_within: bool = True
    acts_between: bool = False

    @classmethod
    def from_tensor(cls, tensor: OneBodyOperator) -> Self:
        within = tensor.proton is not None or tensor.neutron is not None
        between = tensor.exchange is not None
        if not within and not between:
            raise InputError("The operator is empty. Give its proton, neutron or exchange part.")
        return cls("this operator", tensor.rank, lambda *_: [(1.0, tensor)], {}, within, between)


def electric_quadrupole(mass: int) -> Operator:
    """O(E2) = Σ e r² Y₂, in e fm²."""

    def terms(space: ValenceSpace, constants: ConstantValues) -> Terms:
        shape, area = onebody.multipole(space, 2), constants["b"] ** 2
        return [
            (constants["e_p"] * area, OneBodyOperator(2, proton=shape)),
            (constants["e_n"] * area, OneBodyOperator(2, neutron=shape)),
        ]

    return Operator("E2", 2, terms, {"e_p": None, "e_n": None, "b": oscillator_length(mass)})


def magnetic_dipole() -> Operator:
    """O(M1) = √(3/4π) Σ (g_l l + g_s s), in μ_N."""

    def terms(space: ValenceSpace, constants: ConstantValues) -> Terms:
        norm = sqrt(3 / (4 * pi))
        orbital, spin = norm * onebody.orbital_momentum(space), norm * onebody.spin(space)
        return [
            (constants["gl_p"], OneBodyOperator(1, proton=orbital)),
            (constants["gl_n"], OneBodyOperator(1, neutron=orbital)),
            (constants["gs_p"], OneBodyOperator(1, proton=spin)),
            (constants["gs_n"], OneBodyOperator(1, neutron=spin)),
        ]

    return Operator("M1", 1, terms, dict.fromkeys(["gl_p", "gl_n", "gs_p", "gs_n"]))


def gamow_teller(default_g_a: float = 1.0) -> Operator:
    """O(GT) = g_A q Σ σ t±. With g_A q = 1 its sum rule is S₋ − S₊ = 3(N − Z)."""

    def terms(space: ValenceSpace, constants: ConstantValues) -> Terms:
        sigma = OneBodyOperator(1, exchange=2 * onebody.spin(space))
        return [(constants["g_A"] * constants["quenching"], sigma)]

    return Operator("GT", 1, terms, {"g_A": default_g_a, "quenching": None}, False, True)


def spin_orbit() -> Operator:
    """Σ l·s over protons and neutrons, in ħ². The closed core adds nothing."""

    def terms(space: ValenceSpace, constants: ConstantValues) -> Terms:
        elements = onebody.spin_orbit(space)
        return [(1.0, OneBodyOperator(0, elements, elements))]

    return Operator("l·s", 0, terms)


def number(orbit: str, *, protons: bool) -> Operator:
    """How many protons, or else neutrons, are in the orbit named like `d5/2` or `0d5/2`."""

    def terms(space: ValenceSpace, constants: ConstantValues) -> Terms:
        chosen = np.array([orbit in (str(o), f"{o.nodes}{o}") for o in space.orbits], float)
        if not chosen.any():
            raise InputError(
                f"The {space.name} space has no orbit {orbit}. Choose from "
                f"{', '.join(f'{o.nodes}{o}' for o in space.orbits)}."
            )
        elements = onebody.scalar(space, chosen)
        return [(1.0, OneBodyOperator(0, *((elements, None) if protons else (None, elements))))]

    return Operator("an occupation", 0, terms)


def weisskopf_e2(mass: int) -> float:
    """B_W(E2) = (1/4π) (3/5)² R⁴ in e² fm⁴, with R = 1.2 A^(1/3) fm."""
    return (3 / 5) ** 2 * (1.2 * mass ** (1 / 3)) ** 4 / (4 * pi)


WEISSKOPF_M1 = 10 / pi * (3 / 4) ** 2
"""B_W(M1), in μ_N²."""
