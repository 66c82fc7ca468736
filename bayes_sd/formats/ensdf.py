"""The adopted levels in ENSDF files, whose records are lines of 80 fixed columns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from math import inf
from pathlib import Path
from typing import NamedTuple

from bayes_sd.errors import InputError
from bayes_sd.formats.text import error_at, is_number, located, place, quote, read_lines
from bayes_sd.shellmodel.nucleus import Nucleus

_MAX_FILE_BYTES = 50_000_000
"""A mass chain with all its reactions and decays takes several MB."""
_SPIN = r"\d+(?:/2)?"
_FIRM = re.compile(rf"({_SPIN})([+-])")
_CHOICE = re.compile(rf"(GE|GT|>|LE|LT|<|TO|:)?({_SPIN})([+-])?")
_ISOSPIN = re.compile(rf"ISPIN *= *({_SPIN}) *(\$|$|\(\d{{4}})")
"""It ends at the next quantity, the record's end or a reference. `(1)` and `0&1` are not firm."""
_SIGNS = {"+": 1, "-": -1}


class _Choice(NamedTuple):
    """A range of 2J, and its parity if that is stated."""

    least: float
    most: float
    parity: int | None


@dataclass(frozen=True)
class AdoptedLevel:
    """A level as the evaluators give it, in MeV.

    Attributes:
        spin: J and parity as they are written, such as `2+` or `(3/2,5/2)-`.
        doubt: why the level or its energy is not to be trusted, if so.
        two_t: twice the isospin, where that is firm.
    """

    energy: float
    error: float
    spin: str
    doubt: str = ""
    two_t: int | None = None

    def assignment(self, tentative: bool = False) -> tuple[int, int] | None:
        """2J and the parity, if it has one of each. Only `tentative` ones may be in brackets."""
        match = _FIRM.fullmatch(re.sub("[()]", "", self.spin) if tentative else self.spin)
        return (_doubled(match[1]), _SIGNS[match[2]]) if match and not self.doubt else None

    def could_be(self, two_j: int, parity: int) -> bool:
        """Whether it is among the choices, tentative ones included. With none given, all are."""
        return any(
            least <= two_j <= most and sign in (None, parity)
            for least, most, sign in _choices(self.spin)
        )

    def reaches(self, two_j: int, parity: int) -> bool:
        """Whether a spin that is stated for it, with this parity or none, is at least as high."""
        return any(
            two_j <= (most if most < inf else least) and sign in (None, parity)
            for least, most, sign in _choices(self.spin)
        )


def read_adopted_levels(paths: Iterable[Path]) -> dict[Nucleus, list[AdoptedLevel]]:
    """Each nucleus's levels, from the lowest up. Data sets of reactions and decays are skipped."""
    found: dict[Nucleus, list[AdoptedLevel]] = {}
    places: dict[Nucleus, str] = {}
    for path in paths:
        for line, nucleus, levels in _data_sets(path):
            if found.setdefault(nucleus, levels) != levels:
                raise error_at(
                    path,
                    line,
                    f"{places[nucleus]} has other adopted levels of {nucleus}. Give only one.",
                )
            places[nucleus] = place(path, line)
    return dict(sorted(found.items()))


def _data_sets(path: Path) -> list[tuple[int, Nucleus, list[AdoptedLevel]]]:
    sets: list[tuple[int, Nucleus, list[AdoptedLevel]]] = []
    levels: list[AdoptedLevel] | None = None
    for number, text in enumerate(read_lines(path, max_bytes=_MAX_FILE_BYTES), 1):
        record = text.upper().ljust(80)
        # Columns 6 to 9 are the continuation mark, the comment mark and the type of the record.
        with located(path, number):
            if record[5:9].isspace() and record[9:].strip():
                levels = [] if record[9:].startswith("ADOPTED LEVELS") else None
                if levels is not None:
                    sets.append((number, Nucleus.from_name(record[:5]), levels))
            elif levels is None:
                continue
            elif "\t" in record[:39]:
                raise InputError("ENSDF has fixed columns, and no tabs. Download the file again.")
            elif record[5:9] in ("  L ", "1 L "):
                levels.append(_level(record, levels[-1].energy if levels else 0.0))
            elif record[6:9] == " L " and levels and (isospin := _ISOSPIN.search(record)):
                levels[-1] = replace(levels[-1], two_t=_doubled(isospin[1]))
    if not any(levels for _, _, levels in sets):
        raise error_at(
            path,
            None,
            "It has no ADOPTED LEVELS data set with levels. Download that from NNDC in the ENSDF "
            "format, and keep the blanks that start its lines.",
        )
    return [(n, nucleus, sorted(own, key=lambda lv: lv.energy)) for n, nucleus, own in sets if own]


def _level(record: str, below: float) -> AdoptedLevel:
    """One that counts from an unknown level, like `120.5+X`, is put beside the one `below` it."""
    energy, error, spin = record[9:19].strip(), record[19:21].strip(), record[21:39].strip()
    if not is_number(energy):
        if not re.search("[A-Z]", energy):
            raise InputError(f"The level's energy, in columns 10 to 19, is {quote(energy)}.")
        return AdoptedLevel(below, 0.0, spin, f"its energy is {energy}")
    kev, doubt = Decimal(energy.replace("D", "E")), ""
    if record[79] in "?S":
        doubt = "the level is uncertain"
    elif error and not error.isdigit():
        doubt = "its energy is approximate, or a limit"
    # An error is in units of the last digit.
    size = Decimal(error if error.isdigit() else 0).scaleb(int(kev.as_tuple().exponent))
    return AdoptedLevel(float(kev / 1000), float(size / 1000), spin, doubt)


def _choices(spin: str) -> list[_Choice]:
    """A sign after a bracket, as in `(1,2)+`, holds for all the spins in it."""
    if re.search("NOT|J", spin):  # The number in `NOT 1-`, or in a band's `J+2`, is not its spin.
        return [_Choice(0, inf, None)]
    shared = re.fullmatch(r"[^+-]*?(?:[)\]]|^) *\(?([+-])\)?", spin)
    default = _SIGNS[shared[1]] if shared else None
    choices: list[_Choice] = []
    for relation, value, sign in _CHOICE.findall(re.sub(r"[ ()\[\]]", "", spin)):
        two_j, parity = _doubled(value), _SIGNS.get(sign, default)
        if relation in ("TO", ":") and choices:
            first = choices.pop()
            choices.append(_Choice(first.least, two_j, default or _common(first.parity, parity)))
        elif relation:
            least, most = (two_j, inf) if relation in ("GE", "GT", ">") else (0, two_j)
            choices.append(_Choice(least, most, parity))
        else:
            choices.append(_Choice(two_j, two_j, parity))
    return choices or [_Choice(0, inf, default)]


def _common(first: int | None, second: int | None) -> int | None:
    return first if first == second else None


def _doubled(text: str) -> int:
    return int(2 * Fraction(text))
