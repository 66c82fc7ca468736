"""Rows of matrix elements, in any order and phase, gathered into an interaction's parameters.

Rows number the orbits from 0. In the proton-neutron form the neutrons' follow the protons'.
"""

import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.formats.text import Record, error_at, located, parse_integer, parse_number, place
from bayes_sd.shellmodel.interaction import NO_SCALING, MassScaling
from bayes_sd.shellmodel.space import KINDS, Orbit, ValenceSpace
from bayes_sd.shellmodel.terms import TwoBodyTerm, proton_neutron_terms, two_body_terms

MAX_ELEMENT_MEV = 1000.0
MAX_SCALING_POWER = 2.0
_SAME_VALUE_MEV = 1e-6


class Form(NamedTuple):
    """The isospin or the proton-neutron form in a space, which sets how orbits are numbered."""

    space: ValenceSpace
    proton_neutron: bool

    @property
    def orbits(self) -> list[tuple[int, Orbit]]:
        """(kind, orbit) for each number. The isospin form has only the protons'."""
        kinds = KINDS[: 1 + self.proton_neutron]
        return [(kind, orbit) for kind in kinds for orbit in self.space.by_kind[kind]]

    @property
    def terms(self) -> list[TwoBodyTerm]:
        """The two-body terms, in the order of the parameters."""
        if not self.proton_neutron:
            return list(two_body_terms(self.space))
        first = 0, len(self.space.proton_orbits)
        return [
            TwoBodyTerm(a + first[k], b + first[m], c + first[k], d + first[m], j, 1)
            for (k, m), a, b, c, d, j in proton_neutron_terms(self.space)
        ]

    def locate(self, term: TwoBodyTerm) -> tuple[int, int] | None:
        """The position of a row's parameter and the row's phase, if that element exists."""
        return _spellings(self).get(term._replace(t=1) if self.proton_neutron else term)

    def is_pn(self, term: TwoBodyTerm) -> bool:
        """Whether it acts between a proton and a neutron."""
        return min(term[:2]) < len(self.space.proton_orbits) <= max(term[:2])

    def changes_charge(self, term: TwoBodyTerm) -> bool:
        a, b, c, d = (index >= len(self.space.proton_orbits) for index in term[:4])
        return a + b != c + d

    def no_such_element(self, term: TwoBodyTerm) -> str:
        if self.changes_charge(term):
            return "The row changes charge."
        a, b, c, d = (self.orbits[index][1] for index in term[:4])
        isospin = "" if self.proton_neutron else f", T = {term.t}"
        return f"The pairs ({a} {b}) and ({c} {d}) cannot both have J = {term.j}{isospin}."


class Row(NamedTuple):
    """A two-body element as listed. `t` is 1 where the file has no T."""

    line: int
    term: TwoBodyTerm
    value: float

    def renumbered(self, index: list[int]) -> "Row":
        a, b, c, d, j, t = self.term
        return self._replace(term=TwoBodyTerm(index[a], index[b], index[c], index[d], j, t))


class Contents(NamedTuple):
    """What an interaction file holds, in its own order of orbits and between normalised pairs.

    `scaling` is None where it states none.
    """

    form: Form
    energies: list[float]
    rows: list[Row]
    scaling: MassScaling | None


def mass_scaling(reference_mass: float, power: float) -> MassScaling:
    if power == 0:
        return NO_SCALING
    if not (1 <= reference_mass <= 300 and abs(power) <= MAX_SCALING_POWER):
        raise InputError(
            f"The mass scaling (A0/A)^power has A0 = {reference_mass:g} and power = {power:g}. "
            f"A0 must be from 1 to 300, and the power at most {MAX_SCALING_POWER:g} in size."
        )
    return MassScaling(reference_mass, power)


def require_mev(value: float) -> float:
    if abs(value) > MAX_ELEMENT_MEV:
        raise InputError(f"{value:g} is over the limit of {MAX_ELEMENT_MEV:g}. Give values in MeV.")
    return value


def parse_rows(path: Path, lines: list[str], records: list[Record], layout: str) -> list[Row]:
    """Read rows laid out as `a b c d J T V` or `a b c d J V`. Further words are ignored."""
    *labels, _ = layout.split()
    rows = []
    for record in records:
        with located(path, record.line):
            *words, value = record.first(len(labels) + 1, layout)
            a, b, c, d, j, *t = map(parse_integer, words, labels)
            if min(a, b, c, d) < 1 or j < 0 or t not in ([], [0], [1]):
                raise InputError(
                    f"Expected `{layout}` with orbits counted from 1, and J and T not doubled."
                )
            term = TwoBodyTerm(a - 1, b - 1, c - 1, d - 1, j, t[0] if t else 1)
            rows.append(Row(record.line, term, require_mev(parse_number(value, "V"))))
    if records and records[-1].line == len(lines):
        require_whole_last_number(path, len(lines), [r.words[len(labels)] for r in records])
    return rows


def require_whole_last_number(path: Path, line: int, numbers: list[str]) -> None:
    """Refuse a file without a final line end whose last number is shorter than all the others."""
    *earlier, last = (len(number.replace(",", ".").partition(".")[2]) for number in numbers)
    if earlier and last < min(earlier):
        raise error_at(
            path,
            line,
            f"The file seems cut off inside the number {numbers[-1]}. Copy it again or, if that "
            "number is whole, end the line.",
        )


def check_count(path: Path, line: int, declared: int, found: int) -> None:
    counts = f"The file declares {declared} two-body rows but holds {found}."
    if found < declared:
        raise error_at(
            path, line, f"{counts} Copy it again if it is cut off, or correct the count."
        )
    if found > declared:
        warnings.warn(
            f"{place(path, line)}: {counts} All are read; other programs may drop the last ones.",
            stacklevel=2,
        )


def gather(path: Path, contents: Contents, space: ValenceSpace) -> Floats:
    """The parameters in `space`, which has the file's orbits in any order. Omitted ones are 0."""
    form = contents.form._replace(space=space)
    index = [form.orbits.index(orbit) for orbit in contents.form.orbits]
    first: dict[tuple[int, int], Row] = {}
    repeats = []
    for row in (row.renumbered(index) for row in contents.rows):
        if not (found := form.locate(row.term)):
            if row.value:
                cause = form.no_such_element(row.term)
                raise error_at(path, row.line, f"{cause} Correct the row.")
            continue
        # A pn element may come in two rows, one for each T, which add up.
        key = found[0], row.term.t if form.is_pn(row.term) else 1
        value = found[1] * row.value
        earlier = first.setdefault(key, row._replace(value=value))
        if abs(earlier.value - value) > _SAME_VALUE_MEV:
            raise error_at(
                path,
                row.line,
                f"This duplicate contradicts line {earlier.line}: in the same phase they give "
                f"{value:.7g} and {earlier.value:.7g} for one element. Delete the wrong row.",
            )
        repeats += [row.line] * (earlier.line != row.line)
    if repeats and not form.proton_neutron:
        warnings.warn(
            f"{place(path, repeats[0])}: This row repeats an earlier element. Repeats count once "
            "here, but BIGSTICK would add them.",
            stacklevel=2,
        )
    values = np.zeros(len(index) + len(form.terms))
    values[index] = contents.energies
    for (position, _), row in first.items():
        values[position] = values[position] + row.value if values[position] else row.value
    return values


def omitted(form: Form, rows: list[Row]) -> list[int]:
    """The positions of the two-body parameters that no row gives."""
    listed = {found[0] for row in rows if (found := form.locate(row.term))}
    return [at for at, _ in enumerate(form.terms, len(form.orbits)) if at not in listed]


@cache
def _spellings(form: Form) -> dict[TwoBodyTerm, tuple[int, int]]:
    two_j = [orbit.two_j for _, orbit in form.orbits]
    spellings = {}
    for position, (a, b, c, d, j, t) in enumerate(form.terms, len(two_j)):
        swap_ab, swap_cd = (
            (-1) ** ((two_j[x] + two_j[y]) // 2 + j + t) for x, y in ((a, b), (c, d))
        )
        for bra, bra_phase in (((b, a), swap_ab), ((a, b), 1)):
            for ket, ket_phase in (((d, c), swap_cd), ((c, d), 1)):
                spellings[TwoBodyTerm(*bra, *ket, j, t)] = position, bra_phase * ket_phase
                spellings[TwoBodyTerm(*ket, *bra, j, t)] = position, bra_phase * ket_phase
    return spellings
