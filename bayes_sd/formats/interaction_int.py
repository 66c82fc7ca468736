"""The `.int` files of OXBASH, NuShellX and BIGSTICK, with isospin or with protons and neutrons.

They number their orbits without naming them. Orbits of one parity all differ in j, so the J values
of the rows test an assumed order.
"""

import re
import warnings
from collections.abc import Iterator
from itertools import permutations, takewhile
from pathlib import Path

import numpy as np

from bayes_sd.errors import InputError
from bayes_sd.formats.matrix_elements import (
    Contents,
    Form,
    Row,
    check_count,
    gather,
    mass_scaling,
    omitted,
    parse_rows,
    require_mev,
)
from bayes_sd.formats.orbits import SPACE_OPTION, build_space, describe, parse_orbit
from bayes_sd.formats.proton_neutron import isospin_form
from bayes_sd.formats.text import (
    Record,
    error_at,
    format_number,
    fortran_records,
    located,
    parse_integer,
    parse_number,
    read_lines,
)
from bayes_sd.shellmodel.interaction import NO_SCALING, Interaction, MassScaling
from bayes_sd.shellmodel.space import PF, SD, P, ValenceSpace
from bayes_sd.shellmodel.terms import two_body_terms

_SPACE_COMMENT = re.compile(r"! space: core ([0-9]{1,3}), orbits (.+)")
_FORM_COMMENT = re.compile(r"[!#](xpn|upn)\b", re.IGNORECASE)
_BIGSTICK_COMMANDS = ("iso", "def", "end", "opt", "xpn", "upn", "mfd")
_MAX_ORBITS_TO_PERMUTE = 5
_HEADER = "count spe_1 .. spe_n [Acore A0 power]"


def read_int(path: Path, option: ValenceSpace | None) -> Contents:
    lines = read_lines(path)
    records = fortran_records(lines)
    if not records:
        raise InputError(f"The file holds only comments. Expected `{_HEADER}`, then rows.")
    header = records[:1] + list(takewhile(lambda record: not _is_row(record), records[1:]))
    count, numbers = _read_header(path, header)
    rows = parse_rows(path, lines, records[len(header) :], "a b c d J T V")
    check_count(path, header[0].line, abs(count), len(rows))

    stated = _stated_space(path, lines)
    space = stated or option or _usual_space(rows)
    with located(path, header[0].line):
        size = _count_energies(len(space.orbits), len(numbers), rows)
        scaling = _read_scaling(numbers[size:], space)
        energies = [require_mev(number) for number in numbers[:size]]
    form = Form(space, size > len(space.orbits))
    _check_order(path, form, rows, assumed=not (stated or option))
    contents = Contents(form, energies, rows, scaling)
    if form.proton_neutron:
        return _normalised(path, lines, contents)
    if missing := omitted(form, rows):
        warnings.warn(
            f"{path}: {len(missing)} of the {len(form.terms)} two-body elements of the "
            f"{space.name} space are not listed, and are taken as 0.",
            stacklevel=2,
        )
    return contents


def warn_of_bigstick_command(path: Path) -> None:
    if path.name.startswith(_BIGSTICK_COMMANDS):
        warnings.warn(
            f"{path}: BIGSTICK takes a name that starts with '{path.name[:3]}' for a command. "
            "Rename the file before running it.",
            stacklevel=3,
        )


def int_lines(interaction: Interaction) -> list[str]:
    """The isospin form. With its negative count, BIGSTICK scales it without asking."""
    space, (mass, power) = interaction.space, interaction.scaling
    terms, values = two_body_terms(space), interaction.values.tolist()
    energies = values[: len(space.orbits)]
    fields = (space.core.mass, mass, power) if power else (0, 0, 0)
    lines = [
        f"! space: {describe(space)}",
        f"! {_HEADER}, then a b c d J T V; MeV",
        "  ".join(map(str, (-len(terms), *energies, *fields))),
    ]
    lines += [
        f"{a + 1:3d}{b + 1:3d}{c + 1:3d}{d + 1:3d}{j:5d}{t:3d}   {format_number(value, 4):>8}"
        for (a, b, c, d, j, t), value in zip(terms, values[len(energies) :], strict=True)
    ]
    return lines


def _is_row(record: Record) -> bool:
    """Tell the first row from the rest of a header that wraps."""
    return len(record.words) >= 4 and all(re.fullmatch("[1-9][0-9]?", w) for w in record.words[:4])


def _read_header(path: Path, header: list[Record]) -> tuple[int, list[float]]:
    with located(path, header[0].line):
        count = parse_integer(header[0].words[0], f"The count in `{_HEADER}`")
    numbers = []
    for record in header:
        with located(path, record.line):
            # Words may follow the numbers, but not stand in for one.
            words = takewhile(lambda word: not re.match("[A-Za-z(]", word), record.words[1:])
            numbers += [parse_number(word, "A header value") for word in (record.words[0], *words)]
    return count, numbers[1:]


def _stated_space(path: Path, lines: list[str]) -> ValenceSpace | None:
    for number, line in enumerate(lines, 1):
        if match := _SPACE_COMMENT.match(line):
            with located(path, number):
                orbits = [parse_orbit(label) for label in match[2].split()]
                return build_space(orbits, orbits, [int(match[1])], path)
    return None


def _highest_orbit(rows: list[Row]) -> int:
    return max((max(row.term[:4]) + 1 for row in rows), default=0)


def _usual_space(rows: list[Row]) -> ValenceSpace:
    highest = _highest_orbit(rows)
    # Four orbits are the pf shell, or the p shell's protons and neutrons.
    if highest == 4 and all(
        term.j <= 3 and not Form(P, True).changes_charge(term) for _, term, _ in rows
    ):
        return P
    if space := {2: P, 3: SD, 4: PF, 6: SD, 8: PF}.get(highest):
        return space
    raise InputError(
        f"The rows number their orbits up to {highest}, which is not the p, sd or pf shell. "
        f"Correct them, or name the orbits with {SPACE_OPTION}."
    )


def _count_energies(n: int, numbers: int, rows: list[Row]) -> int:
    """How many of the header's numbers are single-particle energies: n, or 2n."""
    highest = _highest_orbit(rows)
    size = n if highest <= n else 2 * n
    if highest <= size and numbers in (size, size + 3):
        return size
    raise InputError(
        f"The header has {numbers} numbers after the count and the rows use {highest} orbits, "
        f"which does not fit a space of {n} orbits. Expected `{_HEADER}`. Correct the file, or "
        f"name its orbits with {SPACE_OPTION}."
    )


def _read_scaling(fields: list[float], space: ValenceSpace) -> MassScaling | None:
    if not fields:
        return None
    core_mass, mass, power = fields
    scaling = mass_scaling(mass, power) if mass else NO_SCALING
    if core_mass != space.core.mass and (core_mass or scaling.power):
        raise InputError(
            f"The header has a core of mass {core_mass:g}, but that of the {space.name} space is "
            f"{space.core.mass}. Correct it, or name the right orbits with {SPACE_OPTION}."
        )
    return scaling


def _misfits(form: Form, order: tuple[int, ...], rows: list[Row]) -> Iterator[Row]:
    """The rows that cannot exist if the file's k-th orbit is `space.orbits[order[k]]`."""
    index = [*order, *(position + len(order) for position in order)]
    for row in rows:
        term = row.renumbered(index).term
        if row.value and not form.locate(term) and not form.changes_charge(term):
            yield row


def _check_order(path: Path, form: Form, rows: list[Row], *, assumed: bool) -> None:
    def names(order: tuple[int, ...]) -> str:
        return ", ".join(str(form.space.orbits[position]) for position in order)

    own = tuple(range(len(form.space.orbits)))
    orders = permutations(own) if len(own) <= _MAX_ORBITS_TO_PERMUTE else [own]
    fitting = [order for order in orders if not any(_misfits(form, order, rows))]
    remedy = f"Give the file's orbit order as a .sps file with {SPACE_OPTION}."
    if row := next(_misfits(form, own, rows), None):
        cause = form.no_such_element(row.term)
        hint = f"The rows fit the order {names(fitting[0])}." if fitting else "Is the row mistyped?"
        raise error_at(
            path, row.line, f"{cause} Orbits were taken as {names(own)}. {hint} {remedy}"
        )
    # A zero row that cannot exist is no error, but zero rows can tell two orders apart.
    listed = [row._replace(value=1.0) for row in rows]
    if not any(_misfits(form, own, listed)):
        fitting = [order for order in fitting if not any(_misfits(form, order, listed))]
    if assumed and len(fitting) > 1:
        raise InputError(f"The rows fit both {names(own)} and {names(fitting[1])}. {remedy}")


def _normalised(path: Path, lines: list[str], xpn: Contents) -> Contents:
    """Unless a comment names the convention, it is the one in which the rows conserve isospin."""
    form, orbits = xpn.form, xpn.form.orbits
    rows = []
    for row in xpn.rows:
        (k, a), (m, b), (q, c), (r, d) = (orbits[index] for index in row.term[:4])
        if k > m or q > r:
            raise error_at(path, row.line, "A pair lists its neutron first. Put the proton first.")
        norm = ((1 + (a == b)) * (1 + (c == d))) ** 0.5 / 2 if k < m else 1.0
        rows.append(row._replace(value=norm * row.value))
    readings = {"xpn": xpn, "upn": xpn._replace(rows=rows)}
    values = {name: gather(path, reading, form.space) for name, reading in readings.items()}
    named = [match[1].lower() for line in lines if (match := _FORM_COMMENT.match(line))]
    conserving = [name for name in values if isospin_form(form.space, values[name]) is not None]
    first, *others = named or conserving or readings
    if not all(np.allclose(values[first], values[other]) for other in others):
        raise InputError(
            "The proton-neutron rows could be normalised or not. Start the file with the line "
            "`!xpn` if they are, or `!upn` if they are not, as in NuShellX."
        )
    return readings[first]
