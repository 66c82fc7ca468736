"""Spectroscopic factors: C²S = |⟨A‖a†‖A − 1⟩|² / (2J_A + 1), as KSHELL prints them.

Their sum over all states of A − 1 is the orbit's occupation in A. Times (2J_A + 1)/(2J_{A−1} + 1),
their sum over all states of A is the number of holes that the orbit has in A − 1.

The theory error is added to the amplitude: √C²S = |√C²S(λ) + s t_ν|.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.quantities.composite import Composite
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.labels import Label, StateLabel
from bayes_sd.quantities.operators import find_orbit
from bayes_sd.quantities.setting import Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.quantities.syntax import Form, parse_transition, split_orbit
from bayes_sd.quantities.units import DIMENSIONLESS
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import SD, ValenceSpace
from bayes_sd.shellmodel.transfer import Transfer
from bayes_sd.shellmodel.transitions.targets import Link

ERROR_SCALE, _DEGREES_OF_FREEDOM = 0.051, 4
"""s and ν, as `analysis/spectroscopic_factors.py` infers s from sd-shell transfer reactions."""


@dataclass(frozen=True, eq=False)
class SpectroscopicFactor(Composite):
    """For a proton, or else a neutron, in the `orbit`, whose j is `rank` once it is completed.
    `meaning` is then the same however the states and the orbit were written."""

    heavy: StateLabel
    light: StateLabel
    is_proton: bool
    orbit: str
    rank: float = 0
    meaning: tuple[State, State, Transfer] | None = None
    limits = (0.0, inf)

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.heavy, self.light

    def require_allowed(self, space: ValenceSpace) -> None:
        heavy, nucleon = self.heavy.nucleus, "proton" if self.is_proton else "neutron"
        left = Nucleus(heavy.protons - self.is_proton, heavy.neutrons - (not self.is_proton))
        if self.light.nucleus != left:
            raise InputError(
                f"{self.name} is forbidden: {heavy} less a {nucleon} is {left}, not "
                f"{self.light.nucleus}. Name the heavier nucleus first, and then the lighter one."
            )
        self._transfer(space)

    def completed(self, setting: Setting) -> Self:
        space, states = setting.centre.space, setting.states(self.labels)
        transfer = self._transfer(space)
        transfer.require_connects(space, states[self.light], states[self.heavy])
        meaning = states[self.heavy], states[self.light], transfer
        return replace(self, rank=transfer.rank, meaning=meaning)

    def links(self, states: Mapping[Label, State]) -> list[Link]:
        return [Link(states[self.light].hosted, states[self.heavy].hosted, self.rank)]

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        amplitude = solution.element(self._transfer(solution.space), self.light, self.heavy)
        return (
            np.abs(amplitude) / (self.heavy.two_j + 1) ** 0.5 + solution.errors.get(self, 0)
        ) ** 2

    @classmethod
    def draw_errors(
        cls, asked: Sequence[Self], count: int, rng: np.random.Generator
    ) -> Mapping[Self, Floats]:
        noise = {each.meaning: rng.standard_t(_DEGREES_OF_FREEDOM, count) for each in asked}
        return {each: ERROR_SCALE * noise[each.meaning] for each in asked}

    def remarks(self, solution: Solution, constants: ConstantValues) -> list[str]:
        is_borrowed = self in solution.errors and solution.space.whole != SD
        return ["no reaction quenching", *["sd-shell theory error"] * is_borrowed]

    def notes(self, solution: Solution, constants: ConstantValues) -> list[str]:
        return [
            "C2S is the shell model's own, without the quenching that a reaction model needs and "
            "without a centre-of-mass correction.",
        ]

    def _transfer(self, space: ValenceSpace) -> Transfer:
        return Transfer(space.orbits[find_orbit(space, self.orbit, self.is_proton)], self.is_proton)


def _build(name: str, arguments: str) -> SpectroscopicFactor:
    states, is_proton, orbit = split_orbit(arguments)
    return SpectroscopicFactor(name, DIMENSIONLESS, *parse_transition(states), is_proton, orbit)


FORMS = {"C2S": Form("23Al, 5/2_1 -> 22Mg, 0_1, p d5/2", _build)}
