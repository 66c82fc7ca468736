"""Rows of matrix elements, in any order and phase, gathered into an interaction's parameters."""

import warnings
from collections.abc import Hashable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.formats.text import Record, error_at, located, parse_integer, parse_number, place
from bayes_sd.shellmodel.interaction import NO_SCALING, MassScaling
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import TwoBodyTerm, two_body_terms

MAX_ELEMENT_MEV = 1000.0
MAX_SCALING_POWER = 2.0
_SAME_VALUE_MEV = 1e-6

Key = TypeVar("Key", bound=Hashable)


class Row(NamedTuple):
    """A two-body element as listed, with orbits counted from 0. Without isospin, `t` is 1."""

    line: int
    term: TwoBodyTerm
    value: float


class Contents(NamedTuple):
    """What an interaction file holds. `scaling` is None where it states none."""

    space: ValenceSpace
    values: Floats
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


def swap_phase(space: ValenceSpace, a: int, b: int, j: int, t: int) -> int:
    """|ba; JT⟩ = phase × |ab; JT⟩."""
    return (-1) ** ((space.orbits[a].two_j + space.orbits[b].two_j) // 2 + j + t)


@cache
def parameter_map(space: ValenceSpace) -> dict[TwoBodyTerm, tuple[int, int]]:
    """For every way to write an element that exists, its parameter's position and its phase."""
    spellings = {}
    for position, (a, b, c, d, j, t) in enumerate(two_body_terms(space), len(space.orbits)):
        for bra, bra_phase in (((b, a), swap_phase(space, a, b, j, t)), ((a, b), 1)):
            for ket, ket_phase in (((d, c), swap_phase(space, c, d, j, t)), ((c, d), 1)):
                spellings[TwoBodyTerm(*bra, *ket, j, t)] = position, bra_phase * ket_phase
                spellings[TwoBodyTerm(*ket, *bra, j, t)] = position, bra_phase * ket_phase
    return spellings


def no_such_element(space: ValenceSpace, term: TwoBodyTerm, *, with_t: bool = True) -> str:
    a, b, c, d = (space.orbits[index % len(space.orbits)] for index in term[:4])
    isospin = f", T = {term.t}" if with_t else ""
    return f"The pairs ({a} {b}) and ({c} {d}) cannot both have J = {term.j}{isospin}."


def without_repeats(path: Path, rows: Iterable[tuple[Key, Row]]) -> dict[Key, Row]:
    """The first row of each key. Values must already share one phase convention."""
    first: dict[Key, Row] = {}
    for key, row in rows:
        earlier = first.setdefault(key, row)
        if abs(earlier.value - row.value) > _SAME_VALUE_MEV:
            raise error_at(
                path,
                row.line,
                f"This duplicate contradicts line {earlier.line}: in the same phase they give "
                f"{row.value:.7g} and {earlier.value:.7g} for one element. Delete the wrong row.",
            )
    return first


def isospin_values(
    path: Path, space: ValenceSpace, energies: list[float], rows: list[Row]
) -> tuple[Floats, list[int]]:
    """The parameters from JT rows, and the positions of those that no row gives."""
    spellings = parameter_map(space)
    keyed = []
    for row in rows:
        if row.term in spellings:
            position, phase = spellings[row.term]
            keyed.append((position, row._replace(value=phase * row.value)))
        elif row.value:
            raise error_at(path, row.line, f"{no_such_element(space, row.term)} Correct the row.")
    listed = without_repeats(path, keyed)
    if repeats := [row.line for position, row in keyed if listed[position] is not row]:
        warnings.warn(
            f"{place(path, repeats[0])}: This row repeats an earlier element. Repeats count once "
            "here, but BIGSTICK would add them.",
            stacklevel=2,
        )
    values = np.array(energies + [0.0] * len(two_body_terms(space)))
    for position, row in listed.items():
        values[position] = row.value
    return values, [at for at in range(len(energies), len(values)) if at not in listed]
