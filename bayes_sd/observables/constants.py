"""The constants in the operators, each with an optional Gaussian error."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from math import isfinite, sqrt
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError

HBAR_SQUARED_OVER_MASS = 197.3269804**2 / 938.9187
"""MeV fm², with the mean nucleon mass."""
FREE_G_A = 1.2754
"""|g_A/g_V| of the free neutron."""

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
        return f"{self.value:g} ± {self.error:g}" if self.error else f"{self.value:g}"


@dataclass(frozen=True)
class Constants:
    """Errors are independent of each other and of the interaction, and shared by all observables.

    Attributes:
        e_p, e_n: effective charges, in e.
        b: the oscillator length in fm. None means `oscillator_length` of each nucleus.
        gl_p, gl_n, gs_p, gs_n: orbital and spin g factors, in μ_N.
        g_A: None leaves it out of B(GT), and gives log ft the free neutron's.
        quenching: multiplies the Gamow-Teller operator.
    """

    e_p: Constant = Constant(1.36)
    e_n: Constant = Constant(0.45)
    b: Constant | None = None
    gl_p: Constant = Constant(1.0)
    gl_n: Constant = Constant(0.0)
    gs_p: Constant = Constant(5.586)
    gs_n: Constant = Constant(-3.826)
    g_A: Constant | None = None
    quenching: Constant = Constant(1.0)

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

    def used(self, defaults: Mapping[str, float | None]) -> dict[str, Constant]:
        """The named constants, with the observable's own `defaults` for those that are not set."""
        known = {name: Constant(value) for name, value in defaults.items() if value is not None}
        known |= self._given()
        return {name: known[name] for name in defaults}

    def _given(self) -> dict[str, Constant]:
        return {name: constant for name, constant in vars(self).items() if constant is not None}


DEFAULT_CONSTANTS = Constants()


def oscillator_length(mass: int) -> float:
    """b = √(ħ/mω) in fm, with ħω = 45 A^(−1/3) − 25 A^(−2/3) MeV."""
    return sqrt(HBAR_SQUARED_OVER_MASS / (45 * mass ** (-1 / 3) - 25 * mass ** (-2 / 3)))
