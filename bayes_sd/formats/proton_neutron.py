"""Between isospin parameters and proton-neutron matrix elements.

Of n orbits, protons have indices 0 to n − 1, and neutrons n to 2n − 1. Between normalised pairs,

    V_pp = V_nn = V(T=1),    V_pn(ab, cd) = √((1 + δ_ab)(1 + δ_cd)) [V(T=0) + V(T=1)] / 2.
"""

import math
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.formats.matrix_elements import (
    Row,
    no_such_element,
    parameter_map,
    swap_phase,
    without_repeats,
)
from bayes_sd.formats.text import error_at
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import TwoBodyTerm, parameter_names

ISOSPIN_TOLERANCE_MEV = 2e-4
"""Room for files that are rounded to four decimals."""
_REMEDY = "Only isospin-symmetric interactions can be used: give one without Coulomb terms."

Element = tuple[int, int, int, int, int]
"""(a, b, c, d, J), with a ≤ b, c ≤ d and (a, b) ≤ (c, d)."""


@cache
def expansions(space: ValenceSpace) -> dict[Element, dict[int, float]]:
    """Each proton-neutron element as a sum of parameters: {position: coefficient}."""
    n = len(space.orbits)
    sums: dict[Element, dict[int, float]] = defaultdict(dict)
    for (a, b, c, d, j, t), (position, phase) in parameter_map(space).items():
        if (a, b) > (c, d):
            continue
        sums[a, b + n, c, d + n, j][position] = phase * _pn_norm(a, b, c, d)
        if t == 1 and a <= b and c <= d:
            sums[a, b, c, d, j][position] = phase
            sums[a + n, b + n, c + n, d + n, j][position] = phase
    return dict(sorted(sums.items()))


def to_proton_neutron(space: ValenceSpace, values: Floats) -> dict[Element, float]:
    return {
        element: sum(weight * float(values[position]) for position, weight in parts.items())
        for element, parts in expansions(space).items()
    }


def conserves_charge(term: TwoBodyTerm, orbits: int) -> bool:
    return term.a // orbits + term.b // orbits == term.c // orbits + term.d // orbits


def ordered(space: ValenceSpace, term: TwoBodyTerm) -> tuple[Element, int]:
    """The `Element` that a row gives, and the phase that putting it in order brings."""
    n = len(space.orbits)
    phase = 1
    pairs = []
    for first, second in (term[:2], term[2:4]):
        if first > second:
            phase *= swap_phase(space, first % n, second % n, term.j, 1)
        pairs.append((min(first, second), max(first, second)))
    return (*min(pairs), *max(pairs), term.j), phase


def from_proton_neutron(
    path: Path, space: ValenceSpace, energies: list[float], rows: list[Row], *, normalised: bool
) -> Floats:
    """The parameters, if the 2n energies and the rows conserve isospin.

    Unless `normalised`, a pn row holds V(T=0) + V(T=1), without the factor before the bracket.
    """
    n = len(space.orbits)
    for orbit, proton, neutron in zip(space.orbits, energies, energies[n:], strict=False):
        if abs(proton - neutron) > ISOSPIN_TOLERANCE_MEV:
            raise error_at(
                path,
                None,
                f"The single-particle energies break isospin: {orbit} has {proton:g} for protons "
                f"and {neutron:g} for neutrons. {_REMEDY}",
            )
    listed, lines = _gather(path, space, rows, normalised)
    values = _project(space, listed)
    values[:n] = energies[:n]
    symmetric = to_proton_neutron(space, values)
    misfit = {element: abs(listed.get(element, 0.0) - symmetric[element]) for element in symmetric}
    worst = max(misfit, key=lambda element: (round(misfit[element], 7), element in lines))
    if misfit[worst] > ISOSPIN_TOLERANCE_MEV:
        orbits = " ".join(f"{'pn'[index // n]}:{space.orbits[index % n]}" for index in worst[:4])
        found = f"{listed[worst]:.5f}" if worst in listed else "not listed"
        raise error_at(
            path,
            lines.get(worst),
            f"The interaction breaks isospin: the normalised element ({orbits}; J = {worst[4]}) "
            f"is {found}, where its isospin partners imply {symmetric[worst]:.5f}. {_REMEDY}",
        )
    return values


def isospin_misfit(path: Path, space: ValenceSpace, rows: list[Row], *, normalised: bool) -> float:
    """The largest distance, in MeV, of an element from the value that isospin implies."""
    listed, _ = _gather(path, space, rows, normalised)
    symmetric = to_proton_neutron(space, _project(space, listed))
    return max(abs(listed.get(element, 0.0) - value) for element, value in symmetric.items())


def _pn_norm(a: int, b: int, c: int, d: int) -> float:
    return math.sqrt((1 + (a == b)) * (1 + (c == d))) / 2


def _gather(
    path: Path, space: ValenceSpace, rows: list[Row], normalised: bool
) -> tuple[dict[Element, float], dict[Element, int]]:
    """The normalised value of each listed element, and its line."""
    n = len(space.orbits)
    keyed = []
    for row in rows:
        if not conserves_charge(row.term, n):
            raise error_at(path, row.line, "The row changes charge. Correct its orbit numbers.")
        element, phase = ordered(space, row.term)
        if element in expansions(space):
            # A pn element may come in two rows, one for each T, which add up.
            part = row.term.t if element[0] < n <= element[1] else 1
            keyed.append(((element, part), row._replace(value=phase * row.value)))
        elif row.value:
            cause = no_such_element(space, row.term, with_t=False)
            raise error_at(path, row.line, f"{cause} Correct the row.")
    listed: dict[Element, float] = {}
    lines = {}
    for (element, _), row in without_repeats(path, keyed).items():
        a, b, c, d, _ = element
        norm = _pn_norm(a, b - n, c, d - n) if a < n <= b and not normalised else 1.0
        listed[element] = listed.get(element, 0.0) + norm * row.value
        lines[element] = row.line
    return listed, lines


def _project(space: ValenceSpace, listed: dict[Element, float]) -> Floats:
    """T = 1 parameters from the pp elements, then T = 0 by least squares from the pn ones."""
    n = len(space.orbits)
    values = np.zeros(len(parameter_names(space)))
    isovector = set()
    for element, parts in expansions(space).items():
        if element[1] < n:
            ((position, phase),) = parts.items()
            values[position] = phase * listed.get(element, 0.0)
            isovector.add(position)
    overlaps, norms = np.zeros((2, len(values)))
    for element, parts in expansions(space).items():
        rest = listed.get(element, 0.0) - sum(w * values[at] for at, w in parts.items())
        for position in parts.keys() - isovector:
            overlaps[position] += parts[position] * rest
            norms[position] += parts[position] ** 2
    # Rounding removes the last-bit noise that the square roots leave.
    return values + np.round(overlaps / np.where(norms, norms, 1.0), 12)
