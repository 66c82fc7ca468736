"""The `.int` files of OXBASH, NuShellX and BIGSTICK, with isospin or with protons and neutrons.

They number their orbits, and most do not name them. The J values of the rows test an assumed order.
Their pn rows are between normalised pairs (`xpn`) or, as in NuShellX, unnormalised ones (`upn`).
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import astuple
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
from bayes_sd.formats.orbits import (
    SPACE_OPTION,
    build_space,
    describe,
    parse_description,
    result_space,
)
from bayes_sd.formats.proton_neutron import isospin_form
from bayes_sd.formats.spaces import read_space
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
from bayes_sd.shellmodel.space import PF, SD, Orbit, P, ValenceSpace
from bayes_sd.shellmodel.terms import TwoBodyTerm

_SPACE_COMMENT = re.compile(r"! space: (core .+)")
_IMSRG_ORBIT = re.compile(r"!\s*([0-9]+)\s+([0-9]+)\s+([0-9]+)\s+([0-9]+)/2\s+(-?)1/2\s*")
_NEUTRON_COMMENT = re.compile(r"!.*[0-9]=N[0-9][A-Z][0-9]+/2")
"""How NuShell's proton-neutron files name a neutron's orbit: 4=N1D3/2."""
_NO_COUNTS = 0, 999
"""What NuShellX's and VS-IMSRG's files may have for the count, however many rows follow."""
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
    is_counted = abs(count) not in _NO_COUNTS or len(rows) == abs(count)
    if is_counted:
        check_count(path, header[0].line, abs(count), len(rows))

    named = [match[1].lower() for line in lines if (match := _FORM_COMMENT.match(line))]
    stated = _stated_space(path, lines, option)
    space = stated or option or _usual_space(rows)
    with located(path, header[0].line):
        has_kinds = bool(named) or any(map(_NEUTRON_COMMENT.match, lines))
        form, fields = _form_and_fields(space, numbers, rows, is_proton_neutron=has_kinds)
        scaling = _read_scaling(fields, space)
        energies = [require_mev(number) for number in numbers[: len(form.orbits)]]
    if space.proton_orbits == space.neutron_orbits:
        _check_order(path, form, rows, assumed=not (stated or option))
    if not is_counted or not form.proton_neutron:
        _check_omitted(path, form, rows, is_from_imsrg=any(map(_IMSRG_ORBIT.fullmatch, lines)))
    contents = Contents(form, energies, rows, scaling)
    if not form.proton_neutron:
        return contents
    is_nushellx = not is_counted or path.with_suffix(".sp").exists() or _splits_by_t(form, rows)
    return _normalised(path, contents, named, is_nushellx=is_nushellx)


def warn_of_bigstick_command(path: Path) -> None:
    if path.name.startswith(_BIGSTICK_COMMANDS):
        warnings.warn(
            f"{path}: BIGSTICK takes a name that starts with '{path.name[:3]}' for a command. "
            "Rename the file before running it.",
            stacklevel=3,
        )


def int_lines(interaction: Interaction) -> list[str]:
    """With its negative count, BIGSTICK scales it without asking.

    BIGSTICK cannot run unequal spaces, so those are written for NuShellX, as `upn`.
    """
    space, (mass, power) = interaction.space, interaction.scaling
    form, values = Form(space, interaction.proton_neutron), interaction.values.tolist()
    size, is_xpn = len(form.orbits), space.whole.is_symmetric
    unscaled = (0, 0, 0) if is_xpn else (space.core.mass, space.core.mass + 2, 0)
    fields = (space.core.mass, mass, power) if power else unscaled
    lines = ["!xpn" if is_xpn else "!upn"] * form.proton_neutron + [
        f"! space: {describe(space)}",
        f"! {_HEADER}, then a b c d J T V; MeV",
        "  ".join(map(str, (size - len(values), *values[:size], *fields))),
    ]
    for term, value in zip(form.terms, values[size:], strict=True):
        a, b, c, d, j, t = term
        # A pn row's T means nothing, but a pair in one orbit must be able to have it.
        t = (j + 1) % 2 if form.is_pn(term) else t
        number = format_number(value if is_xpn else value / _norm(form, term), 4)
        lines.append(f"{a + 1:3d}{b + 1:3d}{c + 1:3d}{d + 1:3d}{j:5d}{t:3d}   {number:>8}")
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


def _stated_space(path: Path, lines: list[str], option: ValenceSpace | None) -> ValenceSpace | None:
    """From our own comment, from a `.sp` file of the same stem, or from VS-IMSRG's comments."""
    protons: list[Orbit] = []
    neutrons: list[Orbit] = []
    for number, line in enumerate(lines, 1):
        with located(path, number):
            if match := _SPACE_COMMENT.match(line):
                return parse_description(match[1], path)
            if match := _IMSRG_ORBIT.fullmatch(line):
                (protons if match[5] else neutrons).append(Orbit(*map(int, match.group(2, 3, 4))))
    if path.with_suffix(".sp").exists():
        return read_space(path.with_suffix(".sp"))
    if not protons + neutrons:
        return None
    return build_space(protons, neutrons, astuple(option.core) if option else None, path)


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


def _form_and_fields(
    space: ValenceSpace, numbers: list[float], rows: list[Row], *, is_proton_neutron: bool
) -> tuple[Form, list[float]]:
    """The first form that fits the rows and the header, and the header's scaling fields."""
    highest = _highest_orbit(rows)
    needs_kinds = is_proton_neutron or set(space.proton_orbits) != set(space.neutron_orbits)
    has_t0 = any(row.term.t == 0 for row in rows)
    # A pair with T = 0 is not two protons.
    needs_isospin = has_t0 and highest <= len(space.proton_orbits)
    for form in (Form(space, False), Form(space, True))[needs_kinds : 2 - needs_isospin]:
        fields = numbers[len(form.orbits) :]
        # Some headers have spare zeros. With T = 1 alone, they may be a Coulomb part's neutrons.
        if form.proton_neutron or has_t0:
            while len(fields) not in (0, 3) and 0 in (fields[0], fields[-1]):
                fields.pop(0 if fields[-1] else -1)
        if highest <= len(form.orbits) <= len(numbers) and len(fields) in (0, 3):
            return form, fields
    raise InputError(
        f"The header has {len(numbers)} numbers after the count and the rows use {highest} orbits, "
        f"which does not fit the space with {describe(space)}. Expected `{_HEADER}`. Correct the "
        f"file, or name its orbits with {SPACE_OPTION}."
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


def _check_omitted(path: Path, form: Form, rows: list[Row], *, is_from_imsrg: bool) -> None:
    terms = form.terms
    missing = [terms[position - len(form.orbits)] for position in omitted(form, rows)]
    counts = f"{len(missing)} of the {len(terms)} two-body elements of the {form.space.name} space"
    # VS-IMSRG leaves out only values under 1 eV, and ends with a diagonal element.
    if is_from_imsrg and any(term[:2] == term[2:4] for term in missing):
        raise InputError(f"{counts} are not listed, so the file seems cut off. Copy it again.")
    if missing and not is_from_imsrg:
        hint = " If it acts on protons alone, start the file with the line `!upn`."
        has_t0 = form.proton_neutron or any(row.term.t == 0 for row in rows)
        warnings.warn(
            f"{path}: {counts} are not listed, and are taken as 0.{'' if has_t0 else hint}",
            stacklevel=3,
        )


def _norm(form: Form, term: TwoBodyTerm) -> float:
    """A normalised element over its `upn` value."""
    orbits = form.orbits
    a, b, c, d = (orbits[index][1] for index in term[:4])
    return ((1 + (a == b)) * (1 + (c == d))) ** 0.5 / 2 if form.is_pn(term) else 1.0


def _splits_by_t(form: Form, rows: list[Row]) -> bool:
    """Whether the pn rows come as NuShellX's do: one for each T, or for T = 1 alone."""
    terms, orbits = {row.term for row in rows if form.is_pn(row.term)}, form.orbits
    odd_or_even = {(j + t) % 2 for a, b, _, _, j, t in terms if orbits[a][1] == orbits[b][1]}
    is_isovector = odd_or_even == {1} and all(term.t for term in terms)
    return is_isovector or any(term._replace(t=1) in terms for term in terms if not term.t)


def _normalised(path: Path, xpn: Contents, named: list[str], *, is_nushellx: bool) -> Contents:
    """In the convention that is `named`, else that which conserves isospin, else NuShellX's."""
    form = xpn.form
    for line, (a, b, c, d, _, _), _ in xpn.rows:
        if a >= len(form.space.proton_orbits) > b or c >= len(form.space.proton_orbits) > d:
            raise error_at(path, line, "A pair lists its neutron first. Put the proton first.")
    rows = [row._replace(value=_norm(form, row.term) * row.value) for row in xpn.rows]
    readings = {"xpn": xpn, "upn": xpn._replace(rows=rows)}
    space = result_space(form.space, None)
    values = {name: gather(path, reading, space) for name, reading in readings.items()}
    conserving = [name for name in values if isospin_form(space, values[name]) is not None]
    first, *others = named or conserving or (["upn"] if is_nushellx else readings)
    if not all(np.allclose(values[first], values[other]) for other in others):
        raise InputError(
            "The proton-neutron rows could be normalised or not. Start the file with the line "
            "`!xpn` if they are, or `!upn` if they are not, as in NuShellX."
        )
    return readings[first]
