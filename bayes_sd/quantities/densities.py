"""Elements of reduced one-body densities, for users to fold with their own operators:

    ρ_ab = ⟨f‖[a†_a ⊗ ã_b]^K‖i⟩ / √(2K + 1), so that ⟨f‖O_K‖i⟩ = Σ_ab ⟨a‖o_K‖b⟩ ρ_ab.

Between two states the overall sign is arbitrary. It is fixed once, at the centre, and each draw
takes the sign that brings it closest to the centre's density.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.quantities.composite import Composite
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.kinds import MatrixElement
from bayes_sd.quantities.labels import Label, StateLabel
from bayes_sd.quantities.operators import WHOLE, Operator, find_orbit
from bayes_sd.quantities.setting import Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.quantities.syntax import NUCLEON, ORBIT, Form, parse_state, parse_transition
from bayes_sd.quantities.units import DIMENSIONLESS
from bayes_sd.shellmodel.angular import triangle
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.exact import solve_exactly
from bayes_sd.shellmodel.transitions.targets import Link, isobar_groups


@dataclass(frozen=True, eq=False)
class DensityElement(Composite):
    """ρ_ab for a proton, or else a neutron, that enters the first of the `orbits` from the second.

    Between isobars it was of the other kind before. `central` is the centre's whole density, in
    the solver's form, where there is a sign to fix.
    """

    initial: StateLabel
    final: StateLabel
    rank: int
    is_proton: bool
    orbits: tuple[str, str]
    central: Floats | None = None

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.initial, self.final

    def require_allowed(self, space: ValenceSpace) -> None:
        self._element.require_allowed(space)
        if self.is_proton not in _entering(self.initial, self.final):
            raise InputError(
                f"{self.name} is forbidden: on the way to {self.final.nucleus} it is a "
                f"{'neutron' if self.is_proton else 'proton'} that enters an orbit."
            )

    def completed(self, setting: Setting) -> Self:
        centre, (link,) = setting.centre, self.links(setting.states(self.labels))
        if link.initial == link.final:
            return self
        points = dict.fromkeys(isobar_groups([], [link]), centre.values[None])
        (solved,) = solve_exactly(centre, points, setting.runner, "Solving exactly").values()
        return replace(self, central=solved.densities[0, 0])

    def links(self, states: Mapping[Label, State]) -> list[Link]:
        return self._element.links(states)

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        values = self._element.amplitude(solution, {})
        if self.central is None:
            return values
        # Elements can be equal in size by symmetry, and rounding must not choose among them.
        sizes = np.abs(self.central)
        leading = self.central[sizes > 0.999 * sizes.max()][:1].sum()
        densities = solution.densities(self.initial, self.final, self.rank)
        return values * np.copysign(1, leading * np.tensordot(densities, self.central, 3))

    def lacks(self) -> list[str]:
        return ["a theory error"]

    @property
    def _element(self) -> MatrixElement:
        """Of the operator whose only reduced element is ⟨a‖o‖b⟩ = 1."""
        between = self.initial.nucleus != self.final.nucleus

        def parts(space: ValenceSpace) -> dict[str, OneBodyOperator]:
            kinds = zip(self.orbits, (self.is_proton, self.is_proton != between), strict=True)
            a, b = np.eye(len(space.orbits))[[find_orbit(space, *each) for each in kinds]]
            kind = "proton" if self.is_proton else "neutron"
            return {
                WHOLE: OneBodyOperator(
                    self.rank, **dict.fromkeys((kind, "exchange"), np.outer(a, b))
                )
            }

        operator = Operator("a one-body density", self.rank, parts, acts_between=between)
        return MatrixElement(self.name, self.unit, operator, self.initial, self.final)


def element_names(states: str, rank: int, space: ValenceSpace) -> dict[tuple[int, int, int], str]:
    """Of all elements that need not vanish, by kind of nucleon (protons first), a and b."""
    orbits, (initial, final) = list(enumerate(space.orbits)), _ends(states)
    change = initial.in_space(space).parity * final.in_space(space).parity
    between = initial.nucleus != final.nucleus
    return {
        (int(not is_proton), row, column): (
            f"rho({states}, K={rank}, {'p' if is_proton else 'n'} {a.nodes}{a} {b.nodes}{b})"
        )
        for is_proton in _entering(initial, final)
        for (row, a), (column, b) in product(orbits, repeat=2)
        if triangle(b.two_j, 2 * rank, a.two_j)
        and a.parity * b.parity == change
        and a in space.by_kind[not is_proton]
        and b in space.by_kind[is_proton == between]
    }


def _entering(initial: StateLabel, final: StateLabel) -> list[bool]:
    """For each kind of nucleon that can enter an orbit, whether it is the proton."""
    gained = final.nucleus.protons - initial.nucleus.protons
    return [gained > 0] if gained else [True, False]


def _ends(states: str) -> tuple[StateLabel, StateLabel]:
    return parse_transition(states) if "->" in states else (parse_state(states),) * 2


def _build(name: str, arguments: str) -> DensityElement:
    pattern = rf"(.*),\s*k\s*=\s*(\d{{1,2}})\s*,\s*{NUCLEON}[\s_]*{ORBIT}\s+{ORBIT}\s*"
    if not (match := re.fullmatch(pattern, arguments, re.IGNORECASE)):
        raise InputError("It must end with the rank, p or n, and the orbits entered and left.")
    rank, nucleon, a, b = (text.lower() for text in match.groups()[1:])
    return DensityElement(
        name, DIMENSIONLESS, *_ends(match[1]), int(rank), nucleon[0] == "p", (a, b)
    )


FORMS = {"rho": Form("20Ne, 2_1 -> 0_1, K=2, p d5/2 s1/2", _build)}
