"""The constants in the operators, each with an optional Gaussian error."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from math import isfinite
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError

FREE_G_A = 1.2754
"""|g_A/g_V| of the free neutron."""
QUENCHING = 0.75
"""With that g_A, what measured sd-shell decays give for the operator σ alone."""

FROM_SD_SHELL = ("e_p", "e_n", "quenching")
"""The constants whose bare values, where they are not 1, were fitted in the sd shell."""

_CORRECTIONS = ("gt_p", "gt_n", "delta_l", "delta_t")

ConstantValues = Mapping[str, float | Floats]
"""A value, or one for each draw, of every constant that is set."""


@dataclass(frozen=True)
class Constant:
    """A value and its standard deviation."""

    value: float
    error: float = 0.0

    def __post_init__(self) -> None:
        if not (isfinite(self.value) and isfinite(self.error) and self.error >= 0):
            raise InputError(f"'{self}' needs a finite value, and a finite error of 0 or more.")

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read `1.36`, `1.36+-0.05` or `1.36±0.05`."""
        try:
            numbers = [
                float(part) for part in re.split(r"\+/?-|±", text.replace("−", "-"), maxsplit=1)
            ]
        except ValueError:
            raise InputError(f"'{text}' is not a value. Write 1.36 or 1.36+-0.05.") from None
        return cls(*numbers)

    def __str__(self) -> str:
        return f"{self.value:.5g} ± {self.error:.2g}" if self.error else f"{self.value:g}"


@dataclass(frozen=True)
class Constants:
    """The constants that you set. Errors are independent of each other and of the interaction, and
    shared by all observables. One that is None is bare in `evaluate`, and calibrated in `predict`.

    Attributes:
        e_p, e_n: effective charges of E2 and E3, in e.
        e1_p, e1_n: those of E1. None means the recoil charges, N/A and −Z/A.
        b: the oscillator length in fm. None means `oscillator_length` of each nucleus.
        gl_p, gl_n, gs_p, gs_n, gt_p, gt_n: orbital, spin and tensor g factors, in μ_N.
        g_A: None leaves it out of B(GT), and gives log ft the free neutron's.
        quenching, delta_l, delta_t: of the spin, orbital and tensor Gamow-Teller operators.
    """

    e_p: Constant | None = None
    e_n: Constant | None = None
    b: Constant | None = None
    gl_p: Constant | None = None
    gl_n: Constant | None = None
    gs_p: Constant | None = None
    gs_n: Constant | None = None
    g_A: Constant | None = None
    quenching: Constant | None = None
    gt_p: Constant | None = None
    gt_n: Constant | None = None
    delta_l: Constant | None = None
    delta_t: Constant | None = None
    e1_p: Constant | None = None
    e1_n: Constant | None = None

    def __post_init__(self) -> None:
        for name, constant in self._given().items():
            if not isinstance(constant, Constant):
                raise InputError(f"Give {name} as Constant(value, error), not as {constant!r}.")
            if name in ("b", "quenching") and constant.value <= 0:
                raise InputError(f"{name} must be positive, not {constant.value:g}.")

    @classmethod
    def from_assignments(cls, assignments: Iterable[str]) -> Self:
        """The defaults, changed by texts such as `e_p=1.5` and `quenching=0.76+-0.03`."""
        names = {field.name.lower(): field.name for field in fields(cls)}
        changes = {}
        for assignment in assignments:
            typed, equals, text = assignment.partition("=")
            name = names.get(typed.strip().lower().replace("-", "_"))
            if not equals or name is None:
                raise InputError(
                    f"'{assignment}' does not set a constant. Write NAME=VALUE or "
                    f"NAME=VALUE+-ERROR, where NAME is one of {', '.join(names.values())}."
                )
            if name in changes:
                raise InputError(f"{name} is set twice. Give it once.")
            changes[name] = Constant.from_text(text)
        return replace(cls(), **changes)

    @property
    def values(self) -> ConstantValues:
        return {name: constant.value for name, constant in self._given().items()}

    def draw(self, count: int, rng: np.random.Generator) -> ConstantValues:
        """`count` values of each. A constant's draws do not depend on which others are set."""
        names = [field.name for field in fields(self)]
        noise = dict(zip(names, rng.standard_normal((count, len(names))).T, strict=True))
        return {name: c.value + c.error * noise[name] for name, c in self._given().items()}

    def used(self, bare: Mapping[str, float]) -> dict[str, Constant]:
        """The named constants, with their `bare` values where they are not set. A correction that
        is not set is left out."""
        given = self._given()
        names = (name for name in bare if name in given or name not in _CORRECTIONS)
        return {name: given.get(name, Constant(bare[name])) for name in names}

    def _given(self) -> dict[str, Constant]:
        return {name: constant for name, constant in vars(self).items() if constant is not None}


DEFAULT_CONSTANTS = Constants()
